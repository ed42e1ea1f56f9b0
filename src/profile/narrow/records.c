#include "profile/narrow/records.h"

#include "base/memory.h"

#include <math.h>

constexpr unsigned TRANSFER_CALLS = 1 << CALL_READ | 1 << CALL_WRITE;

// The calls that a counter counts or times. A directional counter has its direction's, and any other one all calls.
static const uint16_t counter_call_masks[COUNTER_COUNT] = {
    [COUNTER_APPENDS] = 1 << CALL_WRITE,
    [COUNTER_SWITCHES] = TRANSFER_CALLS,
    [COUNTER_MISALIGNED] = TRANSFER_CALLS,
    [COUNTER_MEMORY_MISALIGNED] = TRANSFER_CALLS,
    [COUNTER_OPENS] = 1 << CALL_OPEN,
    [COUNTER_COLLECTIVE_OPENS] = 1 << CALL_OPEN,
    [COUNTER_CLOSES] = 1 << CALL_CLOSE,
    [COUNTER_SEEKS] = 1 << CALL_SEEK,
    [COUNTER_STATS] = 1 << CALL_STAT,
    [COUNTER_SYNCS] = 1 << CALL_SYNC,
    [COUNTER_DATA_SYNCS] = 1 << CALL_SYNC,
    [COUNTER_TRUNCATES] = 1 << CALL_TRUNCATE,
    [COUNTER_ALLOCATES] = 1 << CALL_ALLOCATE,
    [COUNTER_MKDIRS] = 1 << CALL_MKDIR,
    [COUNTER_LISTINGS] = 1 << CALL_LIST,
    [COUNTER_RENAMES] = 1 << CALL_RENAME,
    [COUNTER_UNLINKS] = 1 << CALL_UNLINK,
    [COUNTER_LOCKS] = 1 << CALL_LOCK,
    [COUNTER_MAPS] = 1 << CALL_MAP,
    [COUNTER_BYTES_MAPPED] = 1 << CALL_MAP,
    [COUNTER_FAILED_LOOKUPS] = 1 << CALL_OPEN | 1 << CALL_STAT,
    [COUNTER_SYNC_NS] = 1 << CALL_SYNC,
    [COUNTER_META_NS] = ALL_CALLS & ~(TRANSFER_CALLS | 1 << CALL_SYNC),
    [COUNTER_OPEN_NS] = 1 << CALL_OPEN | 1 << CALL_CLOSE,
    [COUNTER_STAT_NS] = 1 << CALL_STAT,
    [COUNTER_LOCK_NS] = 1 << CALL_LOCK,
    [COUNTER_FASTEST_RANK_BYTES] = TRANSFER_CALLS,
    [COUNTER_SLOWEST_RANK_BYTES] = TRANSFER_CALLS,
};

bool counter_is_timestamp(enum profile_counter counter)
{
    return counter >= COUNTER_FIRST_READ_NS && counter <= COUNTER_LAST_CLOSE_NS;
}

static double get_counter_fraction(const struct record_shares *shares, enum profile_counter counter)
{
    bool is_size = counter == COUNTER_BYTES_READ || counter == COUNTER_BYTES_WRITTEN ||
                   counter == COUNTER_FASTEST_RANK_BYTES || counter == COUNTER_SLOWEST_RANK_BYTES;
    bool is_time = counter == COUNTER_READ_NS || counter == COUNTER_WRITE_NS || counter >= COUNTER_SYNC_NS;
    unsigned call_mask =
        counter < COUNTER_FIRST_OPEN_NS ? 1U << counter % DIRECTION_COUNT : counter_call_masks[counter] ?: ALL_CALLS;
    return shares_get_fraction(shares, call_mask, is_size ? MEASURE_BYTES : is_time ? MEASURE_NS : MEASURE_COUNT);
}

// Narrows the records that have one (file, layer, process).
struct record_narrower {
    struct profile *profile;
    const struct profile_subset *subset;
    struct record_shares shares;
    int64_t preceding[COUNTER_COUNT]; // the sums of the earlier records, so that rounding errors do not accumulate
};

static int64_t narrow_counter(struct record_narrower *narrower, const struct profile_record *record,
                              enum profile_counter counter)
{
    const struct profile_subset *subset = narrower->subset;
    int64_t value = record_get_counter(record, counter);
    if (value == ABSENT || counter == COUNTER_ALIGNMENT || counter == COUNTER_OPEN_FLAGS)
        return value;
    if (counter >= COUNTER_FASTEST_RANK &&
        subset_count_processes(subset, record->process, record->process_count) < record->process_count)
        return ABSENT;
    if (counter == COUNTER_FASTEST_RANK || counter == COUNTER_SLOWEST_RANK)
        return subset->process_indices[MIN((size_t)value, subset->process_count)];
    double fraction = get_counter_fraction(&narrower->shares, counter);
    if (counter_is_timestamp(counter))
        return fraction > 0 ? subset_convert_timestamp(subset, value) : ABSENT;
    if (counter == COUNTER_READ_EXTENT || counter == COUNTER_WRITE_EXTENT)
        return fraction > 0 ? value : 0;
    if (counter == COUNTER_SLOWEST_READ_NS || counter == COUNTER_SLOWEST_WRITE_NS)
        return fraction < 1 ? ABSENT : value;
    int64_t *sum = &narrower->preceding[counter], assigned = counter_scale_value(*sum, fraction);
    *sum = counter_add_values(*sum, value);
    return counter_scale_value(*sum, fraction) - assigned;
}

static bool has_selected_size(const struct call_share *share, const struct profile_bin *bin)
{
    return share->selected[MEASURE_COUNT] > 0 && bin->max >= share->min_size && bin->min <= share->max_size;
}

// The selected requests are divided among the size bins that can contain them.
static double get_bin_fraction(const struct record_shares *shares, const struct profile_record *record,
                               const struct profile_bin *bin)
{
    if (bin->kind >= BIN_COMMON_SIZE)
        return shares_get_fraction(shares, TRANSFER_CALLS, MEASURE_COUNT) < 1 ? 0 : 1;
    const struct call_share *share = &shares->calls[bin->kind % DIRECTION_COUNT];
    double fraction = shares_get_fraction(shares, 1U << bin->kind % DIRECTION_COUNT, MEASURE_COUNT);
    if (bin->kind > BIN_WRITE_SIZE || fraction >= 1)
        return fraction;
    double total = 0, eligible = 0;
    for (const struct profile_bin *other = record->bins; other < record->bins + record->bin_count; other++) {
        total += other->kind == bin->kind ? (double)other->count : 0;
        eligible += other->kind == bin->kind && has_selected_size(share, other) ? (double)other->count : 0;
    }
    return eligible == 0 ? fraction : has_selected_size(share, bin) ? fraction * total / eligible : 0;
}

static bool is_unused_record(const struct profile_counters *counters)
{
    const int64_t *values = counters->values;
    for (enum profile_counter counter = 0; counter < COUNTER_FASTEST_RANK; counter++)
        if (values[counter] > 0 && (counter <= COUNTER_WRITE_NS || counter >= COUNTER_OPENS))
            return false;
    return true;
}

static void add_narrowed_record(struct record_narrower *narrower, const struct profile_record *source)
{
    struct profile_counters counters;
    for (enum profile_counter counter = 0; counter < COUNTER_COUNT; counter++)
        counters.values[counter] = narrow_counter(narrower, source, counter);
    if (is_unused_record(&counters))
        return;
    AUTO_FREE struct profile_bin *bins = xcalloc(source->bin_count + 1, sizeof *bins);
    struct profile_record record = *source;
    record.process = narrower->subset->process_indices[source->process];
    record.process_count = subset_count_processes(narrower->subset, source->process, source->process_count);
    record.bins = bins;
    record.bin_count = 0;
    for (const struct profile_bin *bin = source->bins; bin < source->bins + source->bin_count; bin++) {
        bins[record.bin_count] = *bin;
        bins[record.bin_count].count =
            counter_scale_value(bin->count, get_bin_fraction(&narrower->shares, source, bin));
        record.bin_count += bins[record.bin_count].count > 0;
    }
    profile_add_record(narrower->profile, record, &counters);
}

static unsigned narrow_record_group(struct profile *profile, const struct profile_subset *subset,
                                    const struct profile_record *records, size_t count,
                                    const struct record_shares *shares)
{
    const struct profile_record *last = &records[count - 1];
    if (!subset->has_file[last->file] || !subset_count_processes(subset, last->process, last->process_count))
        return 0;
    struct record_narrower narrower = {profile, subset, shares ? *shares : (struct record_shares){}};
    struct profile_counters sum = counters_create_absent();
    for (size_t i = 0; i < count; i++)
        record_merge_counters(&records[i], &sum);
    unsigned estimates = shares_select_sources(&narrower.shares, profile, subset, last, &sum);
    for (size_t i = 0; i < count; i++)
        if (subset_count_processes(subset, records[i].process, records[i].process_count))
            add_narrowed_record(&narrower, &records[i]);
    return estimates;
}

static bool has_same_key(const struct profile_record *a, const struct profile_record *b)
{
    return a->file == b->file && a->layer == b->layer && a->process == b->process;
}

bool records_narrow_to_subset(struct profile *profile, const struct profile_subset *subset, unsigned *estimates,
                              struct error *err)
{
    AUTO_FREE struct record_shares **shares = nullptr;
    bool collected = shares_collect_calls(profile, subset, &shares, err);
    AUTO_FREE struct profile_record *records = profile->records;
    size_t count = profile->record_count;
    profile->records = nullptr;
    profile->record_count = *estimates = 0;
    for (size_t i = 0, first = 0; i < count; i++) {
        if (i + 1 < count && has_same_key(&records[i], &records[i + 1]))
            continue;
        *estimates |= narrow_record_group(profile, subset, &records[first], i + 1 - first, shares[i]);
        free(shares[i]);
        first = i + 1;
    }
    for (size_t i = 0; i < profile->file_count; i++)
        profile->files[i].first_record = profile->files[i].record_count = 0;
    profile_finalize_records(profile);
    return collected;
}
