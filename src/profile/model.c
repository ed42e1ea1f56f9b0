#include "profile/model.h"

#include "base/hash_index.h"
#include "base/memory.h"

#include <string.h>
#include <uthash.h>

constexpr int STORE_CHUNK_SIZE = 60 << 10;

struct profile_store {
    size_t chunk_count;
    char **chunks;
    size_t used, size;               // of the last chunk
    struct hash_index files, mounts; // by path
};

static_assert(COUNTER_COUNT <= 128, "a record's masks have two words");

const char *layer_get_name(enum profile_layer layer)
{
    static const char *const names[LAYER_COUNT] = {"posix", "stdio", "mpiio", "hdf5", "pnetcdf", "cufile"};
    return names[layer];
}

const char *call_type_get_name(enum profile_call_type call)
{
    static const char *const names[CALL_TYPE_COUNT] = {"read",   "write",    "sync",     "open",  "close", "seek",
                                                       "stat",   "truncate", "allocate", "mkdir", "list",  "rename",
                                                       "unlink", "map",      "lock",     "other"};
    return names[call];
}

int64_t record_get_counter(const struct profile_record *record, enum profile_counter counter)
{
    unsigned word = counter / 64;
    uint64_t bit = UINT64_C(1) << counter % 64;
    if (!(record->nonzero_mask[word] & bit))
        return record->present_mask[word] & bit ? 0 : ABSENT;
    int base_index = word ? __builtin_popcountll(record->nonzero_mask[0]) : 0;
    return record->values[base_index + __builtin_popcountll(record->nonzero_mask[word] & (bit - 1))];
}

void record_merge_counters(const struct profile_record *record, struct profile_counters *sum)
{
    const int64_t *value = record->values;
    for (unsigned word = 0; word < COUNT_OF(record->present_mask); word++)
        for (uint64_t remaining_bits = record->present_mask[word]; remaining_bits;
             remaining_bits &= remaining_bits - 1) {
            int bit = __builtin_ctzll(remaining_bits);
            counters_merge_value(sum, word * 64 + bit, record->nonzero_mask[word] >> bit & 1 ? *value++ : 0);
        }
}

int64_t record_get_counter_or_zero(const struct profile_record *record, enum profile_counter counter)
{
    return counter_clamp_to_zero(record_get_counter(record, counter));
}

int64_t record_sum_counters(const struct profile_record *record, enum profile_counter a, enum profile_counter b)
{
    return counter_add_or_zero(record_get_counter(record, a), record_get_counter(record, b));
}

int64_t record_get_total_ns(const struct profile_record *record)
{
    return counter_add_values(record_sum_counters(record, COUNTER_READ_NS, COUNTER_WRITE_NS),
                              record_sum_counters(record, COUNTER_SYNC_NS, COUNTER_META_NS));
}

int64_t record_get_total_bytes(const struct profile_record *record)
{
    return record_sum_counters(record, COUNTER_BYTES_READ, COUNTER_BYTES_WRITTEN);
}

bool profile_visit_trace(const struct profile *profile, trace_visitor *visitor, void *context, struct error *err)
{
    const struct trace_source *trace = &profile->trace;
    return !trace->visit || trace->visit(trace->state, visitor, context, err);
}

struct profile *profile_create(const char *path)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->store = xcalloc(1, sizeof *profile->store);
    profile->path = profile_copy_string(profile, path);
    profile->origin = "profile";
    profile->job_id = profile->uid = profile->exit_status = ABSENT;
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    if (profile->trace.close)
        profile->trace.close(profile->trace.state);
    hash_index_clear(&profile->store->files);
    hash_index_clear(&profile->store->mounts);
    for (size_t i = 0; i < profile->store->chunk_count; i++)
        free(profile->store->chunks[i]);
    free(profile->store->chunks);
    free(profile->store);
    free(profile->notes);
    free(profile->mounts);
    free(profile->processes);
    free(profile->files);
    free(profile->call_sites);
    free(profile->records);
    free(profile->by_call_site);
    free(profile->timeline);
    free(profile->samples);
    free(profile->arrays);
    free(profile);
}

void *profile_copy_bytes(struct profile *profile, const void *data, size_t size)
{
    struct profile_store *store = profile->store;
    if (!size)
        return nullptr;
    if (store->used + size > store->size) {
        store->used = 0;
        store->size = MAX(size, STORE_CHUNK_SIZE);
        *APPEND(store->chunks, store->chunk_count) = xreallocarray(nullptr, store->size, 1);
    }
    char *copy = store->chunks[store->chunk_count - 1] + store->used;
    store->used += roundup(size, sizeof(int64_t));
    return memcpy(copy, data, size);
}

const char *profile_copy_string(struct profile *profile, const char *text)
{
    return profile_copy_bytes(profile, text, strlen(text) + 1);
}

void profile_add_note(struct profile *profile, const char *format, ...)
{
    AUTO_FREE char *note = FORMAT_ARGUMENTS(format);
    for (size_t i = 0; i < profile->note_count; i++)
        if (!strcmp(profile->notes[i], note))
            return;
    *APPEND(profile->notes, profile->note_count) = profile_copy_string(profile, note);
}

struct profile_process *profile_add_process(struct profile *profile, int32_t rank)
{
    struct profile_process *process = APPEND(profile->processes, profile->process_count);
    *process = (struct profile_process){
        .rank = rank,
        .parent = NO_INDEX,
        .pid = ABSENT,
        .thread_count = ABSENT,
        .start_ns = ABSENT,
        .end_ns = ABSENT,
        .cpu_ns = ABSENT,
        .major_faults = ABSENT,
        .device_bytes = {ABSENT, ABSENT},
        .unexplained_bytes = {ABSENT, ABSENT},
    };
    profile->rank_count = MAX(profile->rank_count, rank + 1);
    return process;
}

static uint32_t hash_path(const char *path, size_t length)
{
    unsigned hash;
    HASH_VALUE(path, length, hash);
    return hash;
}

static uint32_t find_mount(const struct profile *profile, const char *path, size_t length)
{
    uint32_t hash = hash_path(path, length), index;
    for (size_t probe = 0; hash_index_find_next(&profile->store->mounts, hash, &probe, &index);)
        if (!strncmp(profile->mounts[index].path, path, length) && !profile->mounts[index].path[length])
            return index;
    return NO_INDEX;
}

uint32_t profile_add_mount(struct profile *profile, const char *path, const char *type)
{
    uint32_t index = find_mount(profile, path, strlen(path));
    if (index != NO_INDEX)
        return index;
    hash_index_add_element(&profile->store->mounts, hash_path(path, strlen(path)), profile->mount_count);
    *APPEND(profile->mounts, profile->mount_count) =
        (struct profile_mount){profile_copy_string(profile, path), profile_copy_string(profile, type)};
    return profile->mount_count - 1;
}

uint32_t profile_add_file(struct profile *profile, const char *path)
{
    uint32_t hash = hash_path(path, strlen(path)), index;
    for (size_t probe = 0; hash_index_find_next(&profile->store->files, hash, &probe, &index);)
        if (!strcmp(profile->files[index].path, path))
            return index;
    hash_index_add_element(&profile->store->files, hash, profile->file_count);
    *APPEND(profile->files, profile->file_count) =
        (struct profile_file){.path = profile_copy_string(profile, path), .mount = NO_INDEX};
    return profile->file_count - 1;
}

void profile_add_record(struct profile *profile, struct profile_record record, const struct profile_counters *counters)
{
    int64_t values[COUNTER_COUNT];
    size_t count = 0;
    memset(record.present_mask, 0, sizeof record.present_mask);
    memset(record.nonzero_mask, 0, sizeof record.nonzero_mask);
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++) {
        int64_t value = values[count] = counters->values[counter];
        record.present_mask[counter / 64] |= (uint64_t)(value >= 0) << counter % 64;
        record.nonzero_mask[counter / 64] |= (uint64_t)(value > 0) << counter % 64;
        count += value > 0;
    }
    record.values = profile_copy_bytes(profile, values, count * sizeof *values);
    record.bins = profile_copy_bytes(profile, record.bins, record.bin_count * sizeof *record.bins);
    record.object = record.object ? profile_copy_string(profile, record.object) : nullptr;
    record.process_count = MAX(record.process_count, 1);
    *APPEND(profile->records, profile->record_count) = record;
}

static int compare_records(const void *left, const void *right)
{
    const struct profile_record *a = left, *b = right;
    return COMPARE(a->file, b->file) ?: COMPARE(a->layer, b->layer) ?: COMPARE(a->process, b->process);
}

// Returns the index of the mount whose path is the longest prefix of `path`, or NO_INDEX.
static uint32_t find_containing_mount(const struct profile *profile, const char *path)
{
    uint32_t mount = NO_INDEX;
    for (size_t length = strlen(path); length > 0 && mount == NO_INDEX; length--)
        if (length == 1 || !path[length] || path[length] == '/')
            mount = find_mount(profile, path, length);
    return mount;
}

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes;
}

// Shared-memory segments and session files that MPI implementations create for communication.
static const char *const mpi_runtime_prefixes[] = {"/dev/shm/ucx_shm_",
                                                   "/dev/shm/vader_segment.",
                                                   "/dev/shm/sm_segment.",
                                                   "/dev/shm/mpich_shar_",
                                                   "/tmp/ompi.",
                                                   "/tmp/prte.",
                                                   nullptr};

bool profile_is_system_path(const char *path)
{
    static const char *const prefixes[] = {"/bin/",  "/dev/", "/etc/", "/lib/", "/lib64/", "/proc/",
                                           "/sbin/", "/sys/", "/usr/", "<STD",  nullptr};
    return has_any_prefix(path, prefixes) && strncmp(path, "/dev/shm/", strlen("/dev/shm/")) != 0;
}

void profile_finalize_records(struct profile *profile)
{
    SORT_ARRAY(profile->records, profile->record_count, compare_records);
    for (size_t i = profile->record_count; i-- > 0;) {
        struct profile_file *file = &profile->files[profile->records[i].file];
        file->first_record = i;
        file->record_count++;
    }
    for (size_t i = 0; i < profile->file_count; i++) {
        struct profile_file *file = &profile->files[i];
        if (file->mount == NO_INDEX)
            file->mount = find_containing_mount(profile, file->path);
        file->is_system |= profile_is_system_path(file->path) || has_any_prefix(file->path, mpi_runtime_prefixes);
    }
    hash_index_clear(&profile->store->files);
}
