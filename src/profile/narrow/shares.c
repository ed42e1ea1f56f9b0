#include "profile/narrow/shares.h"

#include "base/memory.h"
#include "profile/summary.h"

#include <math.h>

struct share_collector {
    const struct profile *profile;
    const struct profile_subset *subset;
    struct record_shares **shares;
};

// Returns null if the calls belong to no selected record.
static struct record_shares *find_shares(const struct share_collector *collector, uint32_t file,
                                         enum profile_layer layer, uint32_t process)
{
    if (file == NO_INDEX || !collector->subset->has_file[file])
        return nullptr;
    size_t low = 0, high;
    const struct profile_record *records = profile_get_file_records(collector->profile, file, layer, &high);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (records[middle].process <= process)
            low = middle + 1;
        else
            high = middle;
    }
    const struct profile_record *record = low ? &records[low - 1] : nullptr;
    if (!record || process - record->process >= record->process_count ||
        !subset_count_processes(collector->subset, record->process, record->process_count))
        return nullptr;
    struct record_shares **shares = &collector->shares[record - collector->profile->records];
    return *shares = *shares ?: xcalloc(1, sizeof **shares);
}

// `fractions` are the selected parts of the measures of `calls`.
static void add_calls(struct call_share *share, const struct profile_activity *calls,
                      const double fractions[MEASURE_KINDS])
{
    bool is_counted = calls->call > CALL_WRITE || !(calls->flags & CALL_FAILED);
    const int64_t values[] = {is_counted ? calls->count : 0, is_counted ? calls->bytes : 0, calls->ns};
    if (fractions[MEASURE_COUNT] > 0 && values[MEASURE_COUNT] > 0) {
        int64_t size = calls->bytes / calls->count;
        share->min_size = share->selected[MEASURE_COUNT] > 0 ? MIN(share->min_size, size) : size;
        share->max_size = MAX(share->max_size, size);
    }
    for (enum call_measure measure = 0; measure < MEASURE_KINDS; measure++) {
        share->total[measure] += (double)counter_clamp_to_zero(values[measure]);
        share->selected[measure] += (double)counter_clamp_to_zero(values[measure]) * fractions[measure];
    }
}

// A call counts in the window in which it starts, but its time is divided.
static void add_operations(const struct profile_operation *operations, size_t count, void *context)
{
    const struct share_collector *collector = context;
    const struct profile_subset *subset = collector->subset;
    for (const struct profile_operation *call = operations; call < operations + count; call++) {
        struct record_shares *shares = find_shares(collector, call->file, call->layer, call->process);
        if (!shares)
            continue;
        double has_process = subset_count_processes(subset, call->process, 1);
        double starts_inside = has_process * subset_get_overlap(subset, call->start_ns, call->start_ns);
        struct profile_activity calls = {.call = call->call, call->flags, .count = 1, call->size};
        calls.ns = call->end_ns - call->start_ns;
        add_calls(&shares->calls[call->call], &calls,
                  (double[]){starts_inside, starts_inside,
                             has_process * subset_get_overlap(subset, call->start_ns, call->end_ns)});
    }
}

bool shares_collect_calls(const struct profile *profile, const struct profile_subset *subset,
                          struct record_shares ***shares, struct error *err)
{
    *shares = xcalloc(profile->record_count + 1, sizeof **shares);
    struct share_collector collector = {profile, subset, *shares};
    bool splits_records = subset_has_window(subset);
    for (const struct profile_record *record = profile->records; record < profile->records + profile->record_count;
         record++)
        splits_records |=
            subset_count_processes(subset, record->process, record->process_count) % record->process_count;
    if (!splits_records)
        return true;
    for (size_t i = 0; i < profile->timeline_count; i++) {
        const struct profile_activity *calls = &profile->timeline[i];
        struct record_shares *found = find_shares(&collector, calls->file, calls->layer, calls->process);
        double fraction = subset_count_processes(subset, calls->process, 1) *
                          subset_get_overlap(subset, calls->start_ns, calls->end_ns);
        if (found)
            add_calls(&found->timeline_calls[calls->call], calls, (double[]){fraction, fraction, fraction});
    }
    return profile_visit_trace(profile, add_operations, &collector, err);
}

// Only the slowest rank's part of a multi-process record is known. The other ranks share the remainder equally.
static double estimate_rank_fraction(const struct profile_subset *subset, const struct profile_record *record,
                                     enum call_measure measure)
{
    double count = record->process_count, selected = subset_count_processes(subset, record->process, (uint32_t)count);
    int64_t slowest = record_get_counter(record, COUNTER_SLOWEST_RANK);
    int64_t total = measure == MEASURE_NS ? record_get_total_ns(record) : record_get_total_bytes(record);
    int64_t part =
        record_get_counter(record, measure == MEASURE_NS ? COUNTER_SLOWEST_RANK_NS : COUNTER_SLOWEST_RANK_BYTES);
    if (selected == count || slowest == ABSENT || part == ABSENT || total <= 0)
        return selected / count;
    double slowest_fraction = fmin((double)part / (double)total, 1);
    double has_slowest = subset_count_processes(subset, (uint32_t)slowest, 1);
    return has_slowest * slowest_fraction + (selected - has_slowest) * (1 - slowest_fraction) / (count - 1);
}

// Spreads the calls evenly from the first to the last.
static unsigned estimate_share(struct call_share *share, enum profile_call_type call, const struct profile *profile,
                               const struct profile_subset *subset, const struct profile_record *record,
                               const int64_t *values)
{
    const struct profile_process *process = &profile->processes[record->process];
    int direction = call == CALL_READ ? DIRECTION_READ : DIRECTION_WRITE;
    int64_t start_ns = values[call <= CALL_SYNC ? COUNTER_FIRST_READ_NS + direction : COUNTER_FIRST_OPEN_NS];
    int64_t end_ns = values[call <= CALL_SYNC ? COUNTER_LAST_READ_NS + direction : COUNTER_LAST_CLOSE_NS];
    start_ns = start_ns == ABSENT ? MAX(values[COUNTER_FIRST_OPEN_NS], process->start_ns) : start_ns;
    end_ns = end_ns != ABSENT ? end_ns : process->end_ns != ABSENT ? process->end_ns : profile->run_ns;
    double overlap = subset_get_overlap(subset, start_ns, end_ns);
    const int64_t transfers[] = {values[COUNTER_READS + direction], values[COUNTER_BYTES_READ + direction],
                                 values[COUNTER_READ_NS + direction]};
    *share = (struct call_share){.max_size = INT64_MAX};
    for (enum call_measure measure = 0; measure < MEASURE_KINDS; measure++) {
        share->total[measure] = call <= CALL_WRITE ? (double)counter_clamp_to_zero(transfers[measure]) : 1;
        share->selected[measure] = share->total[measure] * overlap * estimate_rank_fraction(subset, record, measure);
    }
    bool splits_ranks = subset_count_processes(subset, record->process, record->process_count) < record->process_count;
    if (call > CALL_WRITE || overlap == 0 || share->total[MEASURE_BYTES] + share->total[MEASURE_NS] == 0)
        return 0;
    return (overlap < 1 ? ESTIMATED_BY_INTERVAL : 0) | (splits_ranks ? ESTIMATED_BY_RANK_COUNT : 0);
}

unsigned shares_select_sources(struct record_shares *shares, const struct profile *profile,
                               const struct profile_subset *subset, const struct profile_record *record,
                               const struct profile_counters *sum)
{
    constexpr double MIN_TIMELINE_COVERAGE = 0.9; // DXT may be truncated
    bool has_complete_timeline = false;
    for (enum profile_call_type call = 0; call < CALL_TYPE_COUNT; call++)
        has_complete_timeline |= profile->by_call_site_count > 0 && shares->timeline_calls[call].total[MEASURE_NS] > 0;
    unsigned estimates = 0;
    for (enum profile_call_type call = 0; call < CALL_TYPE_COUNT; call++) {
        struct call_share *share = &shares->calls[call];
        const struct call_share *timeline = &shares->timeline_calls[call];
        double count = has_complete_timeline || call > CALL_WRITE ? timeline->total[MEASURE_COUNT]
                                                                  : (double)sum->values[COUNTER_READS + call];
        if (count > 0 && share->total[MEASURE_COUNT] >= count)
            continue;
        if (has_complete_timeline || (count > 0 && timeline->total[MEASURE_COUNT] >= MIN_TIMELINE_COVERAGE * count)) {
            *share = *timeline;
            bool is_split = share->selected[MEASURE_NS] > 0 && share->selected[MEASURE_NS] < share->total[MEASURE_NS];
            estimates |= is_split ? ESTIMATED_BY_TIMELINE : 0;
        } else {
            estimates |= estimate_share(share, call, profile, subset, record, sum->values);
        }
    }
    return estimates;
}

double shares_get_fraction(const struct record_shares *shares, unsigned call_mask, enum call_measure measure)
{
    double selected = 0, total = 0;
    for (enum profile_call_type call = 0; call < CALL_TYPE_COUNT; call++)
        if (call_mask >> call & 1) {
            selected += shares->calls[call].selected[measure];
            total += shares->calls[call].total[measure];
        }
    if (total > 0)
        return selected / total;
    return measure != MEASURE_COUNT ? shares_get_fraction(shares, call_mask, MEASURE_COUNT)
           : call_mask != ALL_CALLS ? shares_get_fraction(shares, ALL_CALLS, MEASURE_COUNT)
                                    : 0;
}
