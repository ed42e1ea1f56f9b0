#include "compat/darshan_totals.h"

#include "base/hash.h"
#include "base/units.h"
#include "compat/darshan_cli.h"

#include <inttypes.h>

struct darshan_rank_time {
    double total, data, metadata;
};

struct darshan_file_total {
    UT_hash_handle hh;
    uint64_t key; // the record id
    int64_t bytes[DIRECTION_COUNT], last_byte;
    int64_t rank_count; // or DARSHAN_SHARED_RANK
};

struct darshan_totals {
    const struct darshan_module *module;
    int64_t rank_count, record_count;
    int counter_columns[COUNTER_COUNT];        // column index per counter; -1 if there is none
    int common_series[2], common_series_count; // the first column of the common sizes and strides
    int slowest_size_column[DIRECTION_COUNT];  // -1 if there is none
    struct darshan_record sum;                 // key.id is 0 once records of two files have been added
    struct darshan_rank_time *rank_times;
    double shared_seconds;
    int64_t bytes;
    struct darshan_file_total *files;
};

// Counters in a corrupt log may have any value, so the sum wraps instead of causing signed overflow.
static int64_t add_wrapping(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

struct darshan_totals *darshan_totals_create(const struct darshan_cursor *cursor)
{
    const struct darshan_module *module = cursor->module;
    struct darshan_totals *totals = xcalloc(1, sizeof *totals);
    totals->module = module;
    totals->rank_count = cursor->log->job.rank_count;
    totals->rank_times = xcalloc(totals->rank_count, sizeof *totals->rank_times);
    memset(totals->counter_columns, -1, sizeof totals->counter_columns);
    for (int i = module->column_count - 1; i >= 0; i--) {
        const struct darshan_column *column = &module->columns[i];
        if (column->counter != COUNTER_COUNT)
            totals->counter_columns[column->counter] = i;
        if ((column->series == SERIES_COMMON_SIZES || column->series == SERIES_COMMON_STRIDES) && column->slot == 0)
            totals->common_series[totals->common_series_count++] = i;
    }
    totals->slowest_size_column[DIRECTION_READ] = darshan_find_column_index(module, "MAX_READ_TIME_SIZE");
    totals->slowest_size_column[DIRECTION_WRITE] = darshan_find_column_index(module, "MAX_WRITE_TIME_SIZE");
    return totals;
}

static void accumulate_columns(struct darshan_totals *totals, const union darshan_value *values)
{
    const struct darshan_column *column = totals->module->columns;
    int64_t min_sum = totals->module->layer == LAYER_POSIX ? -1 : INT64_MIN; // other modules sum -1 like any value
    union darshan_value *sum = totals->sum.values;
    for (int remaining = totals->module->column_count; remaining--; column++, sum++) {
        union darshan_value value = *values++;
        bool real = column_is_real(column), replaces = column->total == TOTAL_LAST;
        if (column->total == TOTAL_SUM && real)
            sum->real += value.real;
        else if (column->total == TOTAL_SUM)
            sum->integer = MAX(add_wrapping(sum->integer, value.integer), min_sum);
        else if (column->total == TOTAL_MAX)
            replaces = real ? value.real > sum->real : value.integer > sum->integer;
        else if (column->total == TOTAL_MIN_POSITIVE)
            replaces = value.real > 0 && (sum->real == 0 || value.real < sum->real);
        if (replaces)
            *sum = value;
    }
}

// `sum` and `other` hold four values, then their counts. An existing value keeps its slot and accumulates the count;
// a new value is inserted before the first less frequent one.
static void merge_common_values(union darshan_value *sum, const union darshan_value *other)
{
    constexpr int SLOT_COUNT = DARSHAN_COMMON_VALUES;
    bool present[SLOT_COUNT] = {};
    for (int i = 0; i < SLOT_COUNT; i++)
        for (int slot = 0; slot < SLOT_COUNT; slot++)
            if (sum[slot].integer == other[i].integer) {
                sum[SLOT_COUNT + slot].integer =
                    add_wrapping(sum[SLOT_COUNT + slot].integer, other[SLOT_COUNT + i].integer);
                present[i] = true;
            }
    for (int i = 0; i < SLOT_COUNT; i++) {
        int64_t value = other[i].integer, count = other[SLOT_COUNT + i].integer;
        if (present[i])
            continue;
        int slot = 0;
        while (slot < SLOT_COUNT && (sum[SLOT_COUNT + slot].integer > count ||
                                     (sum[SLOT_COUNT + slot].integer == count && sum[slot].integer > value)))
            slot++;
        if (!value || slot == SLOT_COUNT)
            return;
        for (int shifted_slot = SLOT_COUNT - 1; shifted_slot > slot; shifted_slot--) {
            sum[shifted_slot] = sum[shifted_slot - 1];
            sum[SLOT_COUNT + shifted_slot] = sum[SLOT_COUNT + shifted_slot - 1];
        }
        sum[slot].integer = value;
        sum[SLOT_COUNT + slot].integer = count;
    }
}

static void update_slowest_calls(struct darshan_totals *totals, const union darshan_value *values)
{
    union darshan_value *sum = totals->sum.values;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        int time_column = totals->counter_columns[COUNTER_SLOWEST_READ_NS + direction],
            size_column = totals->slowest_size_column[direction];
        if (time_column >= 0 && values[time_column].real > sum[time_column].real) {
            sum[time_column] = values[time_column];
            sum[size_column] = values[size_column];
        }
    }
}

// The fastest and slowest rank are defined only while all records belong to one file.
static void update_extreme_rank(struct darshan_totals *totals, const struct darshan_record *record, bool slowest,
                                double record_seconds, int64_t record_bytes_total)
{
    const int *columns = &totals->counter_columns[slowest ? COUNTER_SLOWEST_RANK : COUNTER_FASTEST_RANK];
    int rank_column = columns[0], time_column = columns[1], bytes_column = columns[2];
    union darshan_value *sum = totals->sum.values;
    bool shared = record->key.rank == DARSHAN_SHARED_RANK;
    double seconds = shared ? record->values[time_column].real : record_seconds;
    if (totals->sum.key.id != record->key.id) {
        sum[rank_column].integer = sum[bytes_column].integer = -1;
        sum[time_column].real = 0;
    } else if (!totals->record_count || (slowest ? seconds > sum[time_column].real : seconds < sum[time_column].real)) {
        sum[rank_column].integer = shared ? record->values[rank_column].integer : record->key.rank;
        sum[bytes_column].integer = shared ? record->values[bytes_column].integer : record_bytes_total;
        sum[time_column].real = seconds;
    }
}

static void update_file_total(struct darshan_totals *totals, const struct darshan_record *record)
{
    struct darshan_file_total *file = HASH_FIND_OR_ADD(totals->files, record->key.id);
    int64_t last_byte = -1;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        int bytes_column = totals->counter_columns[COUNTER_BYTES_READ + direction],
            extent_column = totals->counter_columns[COUNTER_READ_EXTENT + direction];
        file->bytes[direction] = add_wrapping(file->bytes[direction], record->values[bytes_column].integer);
        last_byte = MAX(last_byte, extent_column < 0 ? -1 : record->values[extent_column].integer);
    }
    file->last_byte = last_byte == -1 ? -1 : MAX(file->last_byte, last_byte);
    file->rank_count = record->key.rank == DARSHAN_SHARED_RANK ? DARSHAN_SHARED_RANK : file->rank_count + 1;
}

void darshan_totals_add_record(struct darshan_totals *totals, const struct darshan_record *record)
{
    const union darshan_value *values = record->values;
    const int *columns = totals->counter_columns;
    accumulate_columns(totals, values);
    for (int i = 0; i < totals->common_series_count; i++)
        merge_common_values(&totals->sum.values[totals->common_series[i]], &values[totals->common_series[i]]);
    update_slowest_calls(totals, values);

    double data = values[columns[COUNTER_READ_NS]].real + values[columns[COUNTER_WRITE_NS]].real;
    double metadata = values[columns[COUNTER_META_NS]].real;
    int64_t bytes =
        add_wrapping(values[columns[COUNTER_BYTES_READ]].integer, values[columns[COUNTER_BYTES_WRITTEN]].integer);
    totals->sum.key.id = !totals->record_count || totals->sum.key.id == record->key.id ? record->key.id : 0;
    update_extreme_rank(totals, record, false, data + metadata, bytes);
    update_extreme_rank(totals, record, true, data + metadata, bytes);
    totals->record_count++;

    totals->bytes = add_wrapping(totals->bytes, bytes);
    if (record->key.rank == DARSHAN_SHARED_RANK) {
        totals->shared_seconds += values[columns[COUNTER_SLOWEST_RANK_NS]].real;
    } else {
        struct darshan_rank_time *time = &totals->rank_times[record->key.rank];
        time->total += data + metadata;
        time->data += data;
        time->metadata += metadata;
    }
    update_file_total(totals, record);
}

static void print_column_totals(const struct darshan_totals *totals)
{
    putchar('\n');
    for (int i = 0; i < totals->module->column_count; i++) {
        const struct darshan_column *column = &totals->module->columns[i];
        if (column->last_version)
            continue;
        if (column_is_real(column))
            printf("total_%s_%s: %f\n", totals->module->prefix, column->name, totals->sum.values[i].real);
        else
            printf("total_%s_%s: %" PRId64 "\n", totals->module->prefix, column->name, totals->sum.values[i].integer);
    }
}

struct darshan_file_category {
    int64_t count, bytes, last_byte;
};

static void add_file_to_category(struct darshan_file_category *category, const struct darshan_file_total *file)
{
    category->count++;
    category->bytes =
        add_wrapping(category->bytes, add_wrapping(file->bytes[DIRECTION_READ], file->bytes[DIRECTION_WRITE]));
    category->last_byte = file->last_byte == -1 ? -1 : MAX(category->last_byte, file->last_byte);
}

static void print_file_counts(const struct darshan_totals *totals)
{
    enum { ALL, READ_ONLY, WRITE_ONLY, READ_WRITE, UNIQUE, SHARED, PARTLY_SHARED, NO_DATA, CATEGORY_COUNT };
    static const char *const names[] = {"total", "read_only", "write_only", "read_write", "unique", "shared"};
    struct darshan_file_category categories[CATEGORY_COUNT] = {};
    for (const struct darshan_file_total *file = totals->files; file; file = file->hh.next) {
        int access =
            (file->bytes[DIRECTION_READ] > 0 ? READ_ONLY : 0) | (file->bytes[DIRECTION_WRITE] > 0 ? WRITE_ONLY : 0);
        add_file_to_category(&categories[ALL], file);
        add_file_to_category(&categories[access ?: NO_DATA], file);
        int sharing = file->rank_count == 1 ? UNIQUE : file->rank_count == DARSHAN_SHARED_RANK ? SHARED : PARTLY_SHARED;
        add_file_to_category(&categories[sharing], file);
    }
    struct darshan_file_category *shared = &categories[SHARED], *partly_shared = &categories[PARTLY_SHARED];
    shared->count += partly_shared->count;
    shared->bytes = add_wrapping(shared->bytes, partly_shared->bytes);
    shared->last_byte = add_wrapping(shared->last_byte, partly_shared->last_byte);
    puts("\n# Total file counts\n# -----\n# <file_type> <file_count> <total_bytes> <max_byte_offset>");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        printf("# %s: %" PRId64 " %" PRId64 " %" PRId64 "\n", names[i], categories[i].count, categories[i].bytes,
               categories[i].last_byte);
}

static void print_performance_estimates(const struct darshan_totals *totals)
{
    struct darshan_rank_time slowest = {};
    int64_t slowest_rank = 0;
    for (int64_t rank = 0; rank < totals->rank_count; rank++)
        if (totals->rank_times[rank].total > slowest.total)
            slowest = totals->rank_times[slowest_rank = rank];
    double seconds = slowest.total + totals->shared_seconds;
    printf("\n# performance\n# -----------\n# total_bytes: %" PRId64 "\n#\n", totals->bytes);
    printf("# unique files: slowest_rank_io_time: %f\n", slowest.total);
    printf("# unique files: slowest_rank_meta_only_time: %f\n", slowest.metadata);
    printf("# unique files: slowest_rank_rw_only_time: %f\n", slowest.data);
    printf("# unique files: slowest_rank: %" PRId64 "\n#\n", slowest_rank);
    printf("# shared files: time_by_slowest: %f\n#\n", totals->shared_seconds);
    printf("# agg_time_by_slowest: %f # seconds\n", seconds);
    printf("# agg_perf_by_slowest: %f # MiB/s\n", seconds != 0 ? (double)totals->bytes / MIB / seconds : 0);
}

void darshan_totals_print_and_free(struct darshan_totals *totals, int flags)
{
    if (flags & SHOW_TOTAL)
        print_column_totals(totals);
    if (flags & SHOW_FILES)
        print_file_counts(totals);
    if (flags & SHOW_PERF)
        print_performance_estimates(totals);
    HASH_FREE_ALL(totals->files);
    free(totals->rank_times);
    free(totals);
}
