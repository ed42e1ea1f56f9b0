// Converts a thread's counter entries for one file into the model's records and activities.
#include "profile/native/read_internal.h"

#include "base/memory.h"

#include <string.h>

static const enum profile_layer layers[SPOOL_LAYER_COUNT] = {LAYER_POSIX, LAYER_STDIO, LAYER_MPIIO, LAYER_HDF5,
                                                             LAYER_CUFILE};

static const struct {
    enum profile_call_type call;
    enum profile_counter count;
} operations[SPOOL_OPERATION_COUNT] = {
    [OP_READ] = {CALL_READ, COUNTER_READS},
    [OP_WRITE] = {CALL_WRITE, COUNTER_WRITES},
    [OP_SYNC] = {CALL_SYNC, COUNTER_SYNCS},
    [OP_DATA_SYNC] = {CALL_SYNC, COUNTER_SYNCS},
    [OP_OPEN] = {CALL_OPEN, COUNTER_OPENS},
    [OP_CLOSE] = {CALL_CLOSE, COUNTER_CLOSES},
    [OP_DUP] = {CALL_OTHER, COUNTER_DUPS},
    [OP_SEEK] = {CALL_SEEK, COUNTER_SEEKS},
    [OP_STAT] = {CALL_STAT, COUNTER_STATS},
    [OP_TRUNCATE] = {CALL_TRUNCATE, COUNTER_TRUNCATES},
    [OP_ALLOCATE] = {CALL_ALLOCATE, COUNTER_ALLOCATES},
    [OP_MKDIR] = {CALL_MKDIR, COUNTER_MKDIRS},
    [OP_LIST] = {CALL_LIST, COUNTER_LISTINGS},
    [OP_RENAME] = {CALL_RENAME, COUNTER_RENAMES},
    [OP_UNLINK] = {CALL_UNLINK, COUNTER_UNLINKS},
    [OP_MAP] = {CALL_MAP, COUNTER_MAPS},
    [OP_VIEW] = {CALL_OTHER, COUNTER_VIEWS},
    [OP_HINT] = {CALL_OTHER, COUNTER_HINTS},
    [OP_FLUSH] = {CALL_SYNC, COUNTER_FLUSHES},
    [OP_OTHER] = {CALL_OTHER},
    [OP_LOCK] = {CALL_LOCK, COUNTER_LOCKS},
};

static_assert((int)OP_COLLECTIVE == CALL_COLLECTIVE && (int)OP_ASYNC == CALL_ASYNC && (int)OP_FAILED == CALL_FAILED &&
                  (int)OP_NESTED == CALL_NESTED,
              "enum spool_operation_flag matches enum profile_call_flag");

bool call_key_is_valid(union call_key key, const struct thread_stream *stream)
{
    return key.call_site <= stream->call_site_count && key.layer < SPOOL_LAYER_COUNT &&
           key.operation < SPOOL_OPERATION_COUNT && key.size_class <= layout_get_size_class(MAX_QUANTITY);
}

struct profile_operation call_key_make_operation(union call_key key, const struct thread_stream *stream)
{
    return (struct profile_operation){
        .process = stream->process,
        .thread = stream->block->header.thread,
        .call_site = key.call_site ? stream->call_sites[key.call_site - 1] : NO_INDEX,
        .layer = layers[key.layer],
        .call = operations[key.operation].call,
        .flags = key.flags & (OP_PATH_NOT_FOUND - 1),
    };
}

// Counters that `layer` records start at zero; the others are ABSENT.
static struct profile_counters create_initial_counters(enum spool_layer layer)
{
    static const enum profile_counter initially_absent[] = {
        COUNTER_FIRST_READ_NS, COUNTER_FIRST_WRITE_NS, COUNTER_LAST_READ_NS, COUNTER_LAST_WRITE_NS,
        COUNTER_FIRST_OPEN_NS, COUNTER_LAST_CLOSE_NS,  COUNTER_ALIGNMENT,    COUNTER_MEMORY_MISALIGNED,
    };
    struct profile_counters counters = counters_create_absent();
    memset(counters.values, 0, COUNTER_FASTEST_RANK * sizeof *counters.values);
    for (size_t i = 0; i < COUNT_OF(initially_absent); i++)
        counters.values[initially_absent[i]] = ABSENT;
    if (layer > SPOOL_STDIO)
        counters.values[COUNTER_APPENDS] = ABSENT;
    if (layer == SPOOL_HDF5) { // a selection has no single offset
        for (enum profile_counter counter = COUNTER_CONSECUTIVE_READS; counter <= COUNTER_FORWARD_WRITES; counter++)
            counters.values[counter] = ABSENT;
        counters.values[COUNTER_READ_EXTENT] = counters.values[COUNTER_WRITE_EXTENT] = ABSENT;
        counters.values[COUNTER_SWITCHES] = counters.values[COUNTER_MISALIGNED] = ABSENT;
    }
    return counters;
}

constexpr int MAX_COMMON_VALUES = 4;
constexpr int MAX_BIN_COUNT = 2 * (SIZE_CLASS_COUNT + LATENCY_CLASS_COUNT) + 2 * MAX_COMMON_VALUES;

struct record_builder {
    struct profile_counters counters;
    size_t bin_count;
    struct profile_bin bins[MAX_BIN_COUNT];
};

static void add_histogram_bin(struct record_builder *builder, enum profile_bin_kind kind, int64_t min, int64_t max,
                              int64_t count)
{
    struct profile_bin *least_frequent = nullptr;
    size_t same_kind_count = 0;
    if (count <= 0)
        return;
    for (struct profile_bin *bin = builder->bins; bin < builder->bins + builder->bin_count; bin++) {
        if (bin->kind != kind)
            continue;
        if (bin->min == min) {
            bin->count = counter_add_values(bin->count, count);
            return;
        }
        same_kind_count++;
        if (!least_frequent || bin->count < least_frequent->count)
            least_frequent = bin;
    }
    if (kind < BIN_COMMON_SIZE || same_kind_count < MAX_COMMON_VALUES)
        builder->bins[builder->bin_count++] = (struct profile_bin){kind, min, max, count};
    else if (count > least_frequent->count)
        *least_frequent = (struct profile_bin){kind, min, max, count};
}

static void add_size_bin(struct record_builder *builder, union call_key key, int64_t count)
{
    int64_t power = key.size_class ? INT64_C(1) << (key.size_class - 1) / 2 : 0;
    bool exact = key.size_class % 2 || !key.size_class;
    add_histogram_bin(builder, BIN_READ_SIZE + key.operation, exact ? power : power + 1,
                      exact ? power : MAX(2 * power - 1, power + 1), count);
}

static void add_latency_bin(struct record_builder *builder, union call_key key, unsigned class, int64_t count)
{
    int64_t min = class ? INT64_C(128) << class : 0;
    add_histogram_bin(builder, BIN_READ_NS + key.operation, min,
                      class < LATENCY_CLASS_COUNT - 1 ? (INT64_C(256) << class) - 1 : INT64_MAX, count);
}

static bool is_successful_transfer(union call_key key)
{
    return key.operation <= OP_WRITE && !(key.flags & OP_FAILED);
}

// A running process may be read between two counter updates, so subset counts are clamped to the total.
static void accumulate_transfer_counters(struct record_builder *builder, const struct transfers_entry *entry,
                                         struct profile_activity *activity)
{
    struct profile_counters *counters = &builder->counters;
    union call_key key = entry->calls.key;
    unsigned direction = key.operation;
    int64_t count = activity->count;
    activity->strided_count = MIN(entry->strided_count, count);
    activity->random_count = MIN(entry->random_count, count - activity->strided_count);
    counters_merge_value(counters, COUNTER_BYTES_READ + direction, entry->bytes);
    counters_merge_value(counters, COUNTER_COLLECTIVE_READS + direction, key.flags & OP_COLLECTIVE ? count : 0);
    counters_merge_value(counters, COUNTER_ASYNC_READS + direction, key.flags & OP_ASYNC ? count : 0);
    counters_merge_value(counters, COUNTER_SLOWEST_READ_NS + direction, entry->slowest_ns);
    counters_merge_value(counters, COUNTER_FIRST_READ_NS + direction, activity->start_ns);
    counters_merge_value(counters, COUNTER_LAST_READ_NS + direction, activity->end_ns);
    if (key.layer <= SPOOL_STDIO)
        counters_merge_value(counters, COUNTER_APPENDS, entry->append_count);
    if (key.layer != SPOOL_HDF5) {
        counters_merge_value(counters, COUNTER_CONSECUTIVE_READS + direction,
                             count - activity->strided_count - activity->random_count);
        counters_merge_value(counters, COUNTER_STRIDED_READS + direction, activity->strided_count);
        counters_merge_value(counters, COUNTER_RANDOM_READS + direction, activity->random_count);
        counters_merge_value(counters, COUNTER_FORWARD_READS + direction, count - entry->backward_count);
        counters_merge_value(counters, COUNTER_READ_EXTENT + direction, entry->extent);
        counters_merge_value(counters, COUNTER_SWITCHES, entry->switch_count);
        counters_merge_value(counters, COUNTER_MISALIGNED, entry->misaligned_count);
    }

    add_size_bin(builder, key, count);
    if (entry->size)
        add_histogram_bin(builder, BIN_COMMON_SIZE, entry->size, entry->size, entry->same_size_count);
    if (entry->stride > 0)
        add_histogram_bin(builder, BIN_COMMON_STRIDE, entry->stride, entry->stride, entry->strided_count);
    for (size_t i = 0; i < MIN(entry->inline_latency_count, MAX_INLINE_LATENCIES); i++)
        add_latency_bin(builder, key, MIN(entry->inline_latencies[i], LATENCY_CLASS_COUNT - 1), 1);
}

static void accumulate_call_counters(struct profile_counters *counters, const struct calls_entry *entry,
                                     const struct profile_activity *activity)
{
    union call_key key = entry->key;
    enum profile_counter time = key.operation <= OP_WRITE     ? COUNTER_READ_NS + key.operation
                                : activity->call == CALL_SYNC ? COUNTER_SYNC_NS
                                                              : COUNTER_META_NS;
    counters_merge_value(counters, time, entry->ns);
    if (key.operation == OP_OPEN || key.operation == OP_CLOSE)
        counters_merge_value(counters, COUNTER_OPEN_NS, entry->ns);
    if (key.operation == OP_STAT)
        counters_merge_value(counters, COUNTER_STAT_NS, entry->ns);
    if (key.operation == OP_LOCK)
        counters_merge_value(counters, COUNTER_LOCK_NS, entry->ns);
    if (key.flags & OP_NESTED)
        counters_merge_value(counters, COUNTER_NESTED_NS, entry->ns);
    if (key.flags & OP_FAILED) {
        bool is_lookup = key.operation == OP_OPEN || key.operation == OP_STAT;
        counters_merge_value(counters, COUNTER_FAILURES, entry->count);
        counters_merge_value(counters, COUNTER_FAILED_LOOKUPS,
                             is_lookup && key.flags & OP_PATH_NOT_FOUND ? entry->count : 0);
        counters_merge_value(counters, COUNTER_FAILED_NS, entry->ns);
        return;
    }
    if (key.operation != OP_OTHER)
        counters_merge_value(counters, operations[key.operation].count, entry->count);
    if (key.operation == OP_DATA_SYNC)
        counters_merge_value(counters, COUNTER_DATA_SYNCS, entry->count);
    if (key.operation == OP_MAP)
        counters_merge_value(counters, COUNTER_BYTES_MAPPED, activity->bytes);
    if (key.operation == OP_CLOSE)
        counters_merge_value(counters, COUNTER_LAST_CLOSE_NS, activity->end_ns);
    if (key.operation == OP_OPEN) {
        counters_merge_value(counters, COUNTER_FIRST_OPEN_NS, activity->start_ns);
        counters_merge_value(counters, COUNTER_OPEN_FLAGS, entry->open_flags);
        counters_merge_value(counters, COUNTER_COLLECTIVE_OPENS, key.flags & OP_COLLECTIVE ? entry->count : 0);
    }
}

static void add_call_site_activity(struct profile *profile, const struct profile_activity *activity, bool first)
{
    if (first) {
        *APPEND(profile->by_call_site, profile->by_call_site_count) = *activity;
        return;
    }
    struct profile_activity *sum = &profile->by_call_site[profile->by_call_site_count - 1];
    sum->start_ns = MIN(sum->start_ns, activity->start_ns);
    sum->end_ns = MAX(sum->end_ns, activity->end_ns);
    sum->count += activity->count;
    sum->strided_count += activity->strided_count;
    sum->random_count += activity->random_count;
    sum->bytes = counter_add_values(sum->bytes, activity->bytes);
    sum->ns = counter_add_values(sum->ns, activity->ns);
}

// Sorts by layer first, and ignores the size class so that entries differing only in size are adjacent.
static uint64_t get_sort_key(union call_key key)
{
    return (uint64_t)key.layer << 48 | (uint64_t)key.operation << 40 | (uint64_t)key.flags << 32 | key.call_site;
}

static bool add_calls_entry(struct profile *profile, const struct thread_stream *stream, struct record_builder *builder,
                            const struct calls_entry *entry, uint64_t *last_sort_key)
{
    const struct transfers_entry *transfers =
        entry->entry.type == ENTRY_TRANSFERS ? (const struct transfers_entry *)entry : nullptr;
    if (!is_valid_quantity(entry->start_ns) || !is_valid_quantity(entry->end_ns) || !is_valid_quantity(entry->ns) ||
        (transfers ? !is_valid_quantity(transfers->bytes) || !is_valid_quantity(transfers->size)
                   : is_successful_transfer(entry->key)))
        return false;
    if (!entry->count)
        return true;
    struct profile_operation operation = call_key_make_operation(entry->key, stream);
    struct profile_activity activity = {
        operation.process,
        operation.thread,
        stream->files[entry->file].index,
        operation.call_site,
        operation.layer,
        operation.call,
        operation.flags,
        .start_ns = entry->start_ns + stream->time_offset_ns,
        .end_ns = MAX(entry->start_ns, entry->end_ns) + stream->time_offset_ns,
        .count = entry->count,
        .bytes = transfers ? transfers->bytes : 0,
        .ns = entry->ns,
    };
    accumulate_call_counters(&builder->counters, entry, &activity);
    if (is_successful_transfer(entry->key))
        accumulate_transfer_counters(builder, transfers, &activity);
    else
        activity.bytes = 0;

    *APPEND(profile->timeline, profile->timeline_count) = activity;
    add_call_site_activity(profile, &activity, get_sort_key(entry->key) != *last_sort_key);
    *last_sort_key = get_sort_key(entry->key);
    struct profile_process *process = &profile->processes[stream->process];
    process->end_ns = MAX(process->end_ns, activity.end_ns);
    return true;
}

static bool add_latencies_entry(struct record_builder *builder, const struct latencies_entry *entry)
{
    if (!is_successful_transfer(entry->key))
        return false;
    for (unsigned class = 0; class < LATENCY_CLASS_COUNT; class++)
        add_latency_bin(builder, entry->key, class, (int64_t)entry->counts[class]);
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct calls_entry *const *a = left, *const *b = right;
    return COMPARE(get_sort_key((*a)->key), get_sort_key((*b)->key));
}

static int compare_bins(const void *left, const void *right)
{
    const struct profile_bin *a = left, *b = right;
    int by_count = a->kind >= BIN_COMMON_SIZE ? COMPARE(b->count, a->count) : 0;
    return COMPARE(a->kind, b->kind) ?: by_count ?: COMPARE(a->min, b->min);
}

bool records_add_for_file(struct profile *profile, const struct thread_stream *stream,
                          const struct calls_entry **entries, size_t count)
{
    const struct thread_file *file = &stream->files[entries[0]->file];
    SORT_ARRAY(entries, count, compare_entries);
    for (size_t i = 0; i < count;) {
        enum spool_layer layer = entries[i]->key.layer;
        struct profile_record record = {file->index, stream->process, .layer = layers[layer], .object = file->dataset};
        struct record_builder builder;
        builder.counters = create_initial_counters(layer);
        builder.bin_count = 0;
        for (uint64_t last_sort_key = UINT64_MAX; i < count && entries[i]->key.layer == layer; i++)
            if (entries[i]->entry.type == ENTRY_LATENCIES
                    ? !add_latencies_entry(&builder, (const struct latencies_entry *)entries[i])
                    : !add_calls_entry(profile, stream, &builder, entries[i], &last_sort_key))
                return false;
        if (file->alignment)
            builder.counters.values[COUNTER_ALIGNMENT] = file->alignment;
        SORT_ARRAY(builder.bins, builder.bin_count, compare_bins);
        record.bins = builder.bins;
        record.bin_count = builder.bin_count;
        profile_add_record(profile, record, &builder.counters);
    }
    return true;
}
