// Imports logs of every format, which are built here independently of the product's tables and exporter.
#include "unit.h"

#include "base/memory.h"
#include "profile/darshan/open_log.h"
#include "profile/open.h"

#include <stdio.h>
#include <sys/mman.h>
#include <zlib.h>
#ifdef HAVE_BZIP2
#include <bzlib.h>
#endif

constexpr int FILE_ID = 42;
constexpr int BUFFER_CAPACITY = 1 << 15;

struct test_byte_buffer {
    bool big_endian;
    size_t size;
    char data[BUFFER_CAPACITY];
};

// A log with one module, whose region contains `records` repeated `copy_count` times.
struct test_log_spec {
    const char *format;
    int slot, version;
    struct test_byte_buffer *records;
    int compression, copy_count;
    int64_t rank_count;
    bool partial;
};

static void append_integer(struct test_byte_buffer *buffer, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        buffer->data[buffer->size++] = (char)(value >> 8 * (buffer->big_endian ? size - 1 - i : i));
}

static void append_words(struct test_byte_buffer *buffer, const int64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        append_integer(buffer, words[i], 8);
}

#define APPEND_WORDS(bytes, ...) append_words(bytes, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void append_padded_text(struct test_byte_buffer *buffer, const char *text, size_t size)
{
    memcpy(memset(buffer->data + buffer->size, 0, size), text, MIN(strlen(text), size));
    buffer->size += size;
}

static int64_t get_double_bits(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static struct darshan_extent write_region(FILE *file, const struct test_byte_buffer *uncompressed, int compression,
                                          int copy_count)
{
    static char compressed[2 * BUFFER_CAPACITY];
    uLongf size = sizeof compressed;
    if (compression == DARSHAN_ZLIB)
        compress((Bytef *)compressed, &size, (const Bytef *)uncompressed->data, uncompressed->size);
    else if (compression == DARSHAN_RAW)
        memcpy(compressed, uncompressed->data, size = uncompressed->size);
#ifdef HAVE_BZIP2
    unsigned short_size = size;
    if (compression == DARSHAN_BZIP2)
        BZ2_bzBuffToBuffCompress(compressed, &short_size, (char *)uncompressed->data, uncompressed->size, 1, 0, 0);
    size = short_size;
#endif
    struct darshan_extent extent = {ftell(file), size * copy_count};
    while (copy_count--)
        fwrite(compressed, 1, size, file);
    return extent;
}

static FILE *build_log_file(struct test_log_spec spec)
{
    bool newest = !strcmp(spec.format, "3.41"), big_endian = spec.records->big_endian;
    int slot_count = newest ? 64 : 16;
    struct test_byte_buffer header = {big_endian}, job = {big_endian}, names = {big_endian};
    if (newest)
        APPEND_WORDS(&job, 1000, 500, 0, 509, 500000000, spec.rank_count ?: 4, 77);
    else
        APPEND_WORDS(&job, 1000, 500, 509, spec.rank_count ?: 4, 77);
    append_padded_text(&job, "lib_ver=3\n", 1024);
    append_padded_text(&job, "app\nlustre\t/scratch", 20);
    APPEND_WORDS(&names, FILE_ID);
    bool length_prefixed = !strcmp(spec.format, "3.00");
    if (length_prefixed)
        append_integer(&names, 10, 4);
    append_padded_text(&names, "/scratch/a", length_prefixed ? 10 : 11);

    FILE *file = fdopen(memfd_create("log", 0), "w");
    if (!file)
        abort();
    fseek(file, newest ? 1328 : 360, SEEK_SET);
    write_region(file, &job, spec.compression, 1);
    struct darshan_extent names_extent = write_region(file, &names, spec.compression, 1);
    struct darshan_extent module_extent = write_region(file, spec.records, spec.compression, spec.copy_count ?: 1);

    append_padded_text(&header, spec.format, 8);
    APPEND_WORDS(&header, 6567223);
    append_padded_text(&header, (char[]){(char)spec.compression, 0}, newest ? 8 : 4);
    append_integer(&header, (uint64_t)spec.partial << spec.slot, newest ? 8 : 4);
    APPEND_WORDS(&header, names_extent.offset, names_extent.length);
    for (int i = 0; i < slot_count; i++)
        APPEND_WORDS(&header, i == spec.slot ? module_extent.offset : 0, i == spec.slot ? module_extent.length : 0);
    for (int i = 0; i < slot_count; i++)
        append_integer(&header, i == spec.slot ? spec.version : 0, 4);
    fseek(file, 0, SEEK_SET);
    fwrite(header.data, 1, header.size, file);
    fflush(file);
    return file;
}

[[nodiscard]] static struct profile *open_log_as_profile(FILE *file, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fileno(file));
    return profile_open(path, err);
}

static struct profile *open_valid_log(FILE *file)
{
    struct error err;
    struct profile *profile = open_log_as_profile(file, &err);
    if (!profile)
        fail_msg("%s", err.message);
    return profile;
}

static void assert_log_rejected(struct test_log_spec spec, const char *expected_message)
{
    struct error err;
    FILE *file = build_log_file(spec);
    assert_null(open_log_as_profile(file, &err));
    assert_contains(err.message, expected_message);
    assert_int_equal(error_get_exit_status(&err), EXIT_USAGE);
    fclose(file);
}

// Each version's record size in bytes, and the word indexes (after id and rank) of one count and one time.
static const struct test_module_version {
    const char *format;
    int slot, version, size;
    enum profile_layer layer;
    enum profile_counter count;
    int count_index;
    enum profile_counter time;
    int time_index;
} versions[] = {
    {"3.00", 1, 1, 680, LAYER_POSIX, COUNTER_BYTES_WRITTEN, 14, COUNTER_META_NS, 76},
    {"3.10", 1, 2, 648, LAYER_POSIX, COUNTER_BYTES_WRITTEN, 10, COUNTER_META_NS, 72},
    {"3.10", 1, 3, 664, LAYER_POSIX, COUNTER_BYTES_WRITTEN, 10, COUNTER_SLOWEST_RANK_NS, 78},
    {"3.41", 1, 4, 704, LAYER_POSIX, COUNTER_BYTES_WRITTEN, 15, COUNTER_META_NS, 79},
    {"3.00", 2, 1, 544, LAYER_MPIIO, COUNTER_COLLECTIVE_WRITES, 5, COUNTER_WRITE_NS, 58},
    {"3.10", 2, 2, 544, LAYER_MPIIO, COUNTER_WRITES, 9, COUNTER_WRITE_NS, 58},
    {"3.21", 2, 3, 560, LAYER_MPIIO, COUNTER_BYTES_READ, 14, COUNTER_WRITE_NS, 60},
    {"3.10", 3, 1, 40, LAYER_HDF5, COUNTER_OPENS, 0, COUNTER_LAST_CLOSE_NS, 2},
    {"3.10", 3, 2, 56, LAYER_HDF5, COUNTER_OPENS, 0, COUNTER_LAST_CLOSE_NS, 4},
    {"3.20", 3, 3, 80, LAYER_HDF5, COUNTER_FLUSHES, 1, COUNTER_META_NS, 7},
    {"3.21", 4, 1, 904, LAYER_HDF5, COUNTER_BYTES_WRITTEN, 5, COUNTER_READ_NS, 102},
    {"3.41", 4, 2, 912, LAYER_HDF5, COUNTER_BYTES_WRITTEN, 6, COUNTER_READ_NS, 103},
    {"3.00", 4, 1, 48, LAYER_PNETCDF, COUNTER_OPENS, 0, COUNTER_LAST_CLOSE_NS, 3},
    {"3.21", 5, 2, 64, LAYER_PNETCDF, COUNTER_OPENS, 1, COUNTER_LAST_CLOSE_NS, 5},
    {"3.41", 5, 3, 152, LAYER_PNETCDF, COUNTER_SYNCS, 5, COUNTER_META_NS, 15},
    {"3.41", 6, 1, 1120, LAYER_PNETCDF, COUNTER_BYTES_WRITTEN, 9, COUNTER_READ_NS, 129},
    {"3.10", 7, 1, 240, LAYER_STDIO, COUNTER_BYTES_WRITTEN, 5, COUNTER_META_NS, 13},
    {"3.21", 8, 2, 248, LAYER_STDIO, COUNTER_BYTES_WRITTEN, 6, COUNTER_META_NS, 14},
    {"3.41", 9, 2, 248, LAYER_STDIO, COUNTER_BYTES_READ, 7, COUNTER_READ_NS, 16},
};

static void assert_version_imports(const struct test_module_version *version, bool big_endian, int compression)
{
    struct test_byte_buffer records = {big_endian};
    APPEND_WORDS(&records, FILE_ID, -1);
    for (int i = 0; i < version->size / 8 - 2; i++)
        APPEND_WORDS(&records, i == version->count_index ? 1234 : i == version->time_index ? get_double_bits(2.5) : 0);
    FILE *file = build_log_file((struct test_log_spec){version->format, version->slot, version->version, &records,
                                                       compression, 2, .partial = true});
    struct profile *profile = open_valid_log(file);
    assert_int_equal(profile->record_count, 2);
    assert_int_equal(profile->run_ns, strcmp(version->format, "3.41") ? 10000000000 : 9500000000);
    assert_true(profile->incomplete);
    assert_string_equal(profile->files[0].path, "/scratch/a");
    assert_string_equal(profile->mounts[profile->files[0].mount].type, "lustre");
    const struct profile_record *record = &profile->records[1];
    assert_int_equal(record->layer, version->layer);
    assert_int_equal(record->process_count, 4);
    assert_int_equal(record_get_counter(record, version->count), 1234);
    assert_int_equal(record_get_counter(record, version->time), 2500000000);
    assert_int_equal(record_get_counter(record, COUNTER_RANDOM_WRITES), ABSENT);
    profile_free(profile);
    fclose(file);
}

static void reads_every_version_in_both_byte_orders(void **)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        for (int big_endian = 0; big_endian < 2; big_endian++) {
            assert_version_imports(&versions[i], big_endian, DARSHAN_ZLIB);
            assert_version_imports(&versions[i], big_endian, DARSHAN_RAW);
#ifdef HAVE_BZIP2
            assert_version_imports(&versions[i], big_endian, DARSHAN_BZIP2);
#endif
        }
}

static void append_trace_header(struct test_byte_buffer *records, int64_t rank, int64_t writes, int64_t reads)
{
    APPEND_WORDS(records, FILE_ID, rank, 0);
    append_padded_text(records, "node7", 64);
    APPEND_WORDS(records, writes, reads);
}

static void store_last_operation(const struct profile_operation *operations, size_t count, void *context)
{
    *(struct profile_operation *)context = operations[count - 1];
}

static void reads_every_dxt_version(void **)
{
    static const struct {
        const char *format;
        int slot, version;
        bool threads;
        int64_t offset;
    } cases[] = {{"3.10", 8, 1, false, 300},
                 {"3.41", 10, 2, true, 300},
                 {"3.10", 9, 1, false, ABSENT},
                 {"3.21", 10, 2, false, 300},
                 {"3.41", 11, 3, true, 300}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct test_byte_buffer records = {i % 2};
        append_trace_header(&records, 3, 2, 1);
        for (int64_t segment = 1; segment <= 3; segment++)
            append_words(&records,
                         (int64_t[]){100 * segment, 50, get_double_bits(1), get_double_bits(1.5), 9000 + segment / 3},
                         4 + cases[i / 2].threads);
        FILE *file = build_log_file(
            (struct test_log_spec){cases[i / 2].format, cases[i / 2].slot, cases[i / 2].version, &records});
        struct profile *profile = open_valid_log(file);
        struct profile_operation last;
        struct error err;
        assert_true(profile_visit_trace(profile, store_last_operation, &last, &err));
        assert_int_equal(last.call, CALL_READ);
        assert_int_equal(last.offset, cases[i / 2].offset);
        assert_int_equal(last.thread, cases[i / 2].threads);
        assert_int_equal(last.end_ns, 1500000000);
        assert_string_equal(profile->processes[last.process].host, "node7");
        assert_int_equal(profile->timeline_count, 2);
        assert_int_equal(profile->timeline[0].bytes, 100);
        assert_int_equal(profile->timeline[0].random_count, last.offset == ABSENT ? ABSENT : 1);
        profile_free(profile);
        fclose(file);
    }
}

static void append_layout_component(struct test_byte_buffer *records, int64_t size, int64_t count)
{
    APPEND_WORDS(records, size, count, 0, 16, 0, -1, 0);
    append_padded_text(records, "pool", 16);
}

static void reads_every_lustre_layout_version(void **)
{
    for (int i = 0; i < 4; i++) {
        struct test_byte_buffer records = {i % 2};
        if (i < 2) {
            APPEND_WORDS(&records, FILE_ID, 0, 248, 1, 0, 4096, 2, 11, 12);
        } else {
            APPEND_WORDS(&records, FILE_ID, 0, 3, 4);
            append_layout_component(&records, 1024, 1);
            append_layout_component(&records, 4096, 2);
            append_layout_component(&records, -1, 99);
            APPEND_WORDS(&records, 10, 11, 12, 0);
        }
        FILE *file = build_log_file((struct test_log_spec){"3.41", 8, 1 + i / 2, &records, .copy_count = 2});
        struct profile *profile = open_valid_log(file);
        const struct profile_striping *striping = profile->files[0].striping;
        assert_int_equal(striping->stripe_size, 4096);
        assert_int_equal(striping->stripe_count, 2);
        assert_int_equal(striping->targets[1], 12);
        profile_free(profile);
        fclose(file);
    }
}

static void imports_heatmap_as_timeline(void **)
{
    struct test_byte_buffer records = {true};
    APPEND_WORDS(&records, (int64_t)UINT64_C(3668870418325792824), 2, get_double_bits(0.4), 2, 0, 0, 0, 0, 0, 777);
    FILE *file = build_log_file((struct test_log_spec){"3.21", 14, 1, &records});
    struct profile *profile = open_valid_log(file);
    assert_int_equal(profile->timeline_count, 1);
    const struct profile_activity *activity = profile->timeline;
    assert_true(activity->process == 2 && activity->layer == LAYER_MPIIO && activity->call == CALL_READ);
    assert_true(activity->start_ns == 400000000 && activity->bytes == 777 && activity->count == ABSENT);
    profile_free(profile);
    fclose(file);
}

static void notes_skipped_module_by_name(void **)
{
    struct test_byte_buffer records = {.size = 13};
    FILE *file = build_log_file((struct test_log_spec){"3.10", 5, 2, &records});
    struct profile *profile = open_valid_log(file);
    assert_false(profile->incomplete);
    assert_contains(profile->notes[0], "BG/Q");
    profile_free(profile);
    fclose(file);
}

static void rejects_invalid_counts_and_versions(void **)
{
    struct test_byte_buffer records = {.size = 704};
    assert_log_rejected((struct test_log_spec){"3.41", 1, 4, &records, .rank_count = INT64_C(1) << 40}, "ranks");
    assert_log_rejected((struct test_log_spec){"3.41", 1, 5, &records}, "POSIX module has version 5");
    assert_log_rejected((struct test_log_spec){"3.50", 1, 4, &records}, "newer");
    assert_log_rejected((struct test_log_spec){"2.06", 1, 4, &records}, "version 2");
    assert_log_rejected((struct test_log_spec){"3.41", 1, 3, &records}, "ends inside a record");

    records.size = 0;
    append_trace_header(&records, 4, 0, 0);
    assert_log_rejected((struct test_log_spec){"3.41", 10, 2, &records}, "rank 4 in a job of 4");
    records.size = 0;
    append_trace_header(&records, 0, INT64_MAX, 1);
    assert_log_rejected((struct test_log_spec){"3.41", 10, 2, &records}, "writes");
    records.size = 0;
    APPEND_WORDS(&records, FILE_ID, 0, get_double_bits(1), INT64_C(1) << 32, 0, 0);
    assert_log_rejected((struct test_log_spec){"3.41", 15, 1, &records}, "bins");
    records.size = 0;
    APPEND_WORDS(&records, FILE_ID, 0, 1, 1);
    append_layout_component(&records, 4096, 2);
    APPEND_WORDS(&records, 0);
    assert_log_rejected((struct test_log_spec){"3.41", 8, 2, &records}, "stripes");
}

static void enforces_memory_and_decompression_limits(void **)
{
    struct test_byte_buffer records = {.size = 32000};
    assert_log_rejected((struct test_log_spec){"3.41", 3, 1, &records, .copy_count = 6000}, "of memory, the limit");
    records.size = 0;
    APPEND_WORDS(&records, FILE_ID, 0, get_double_bits(1), 2000, 0, 0);
    memset(records.data + records.size, 0, 32000);
    records.size += 32000;
    assert_log_rejected((struct test_log_spec){"3.41", 15, 1, &records, .copy_count = 8000},
                        "decompressed size exceeds");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_version_in_both_byte_orders),
        cmocka_unit_test(reads_every_dxt_version),
        cmocka_unit_test(reads_every_lustre_layout_version),
        cmocka_unit_test(imports_heatmap_as_timeline),
        cmocka_unit_test(notes_skipped_module_by_name),
        cmocka_unit_test(rejects_invalid_counts_and_versions),
        cmocka_unit_test(enforces_memory_and_decompression_limits),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
