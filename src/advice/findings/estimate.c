#include "advice/findings/estimate.h"

#include "base/memory.h"
#include "base/units.h"
#include "profile/summary.h"

#include <math.h>

// The cost model equates one call's overhead with transferring this many bytes.
constexpr int CALL_COST_BYTES = 16 * KIB;

static double get_counter_value(const struct profile_record *record, enum profile_counter counter)
{
    return (double)record_get_counter_or_zero(record, counter);
}

static int64_t scale_count(int64_t total, double fraction)
{
    return fraction >= 1 ? total : (int64_t)((double)total * fmax(fraction, 0));
}

static struct profile_activity make_activity(const struct profile *profile, const struct profile_record *record,
                                             enum profile_call_type call, enum profile_counter start_counter,
                                             enum profile_counter end_counter)
{
    struct profile_activity activity = {record->process, 0, record->file, NO_INDEX, record->layer, call};
    int64_t end_ns = record_get_counter(record, end_counter);
    activity.start_ns = record_get_counter_or_zero(record, start_counter);
    activity.end_ns = MAX(activity.start_ns, end_ns == ABSENT ? profile->run_ns : end_ns);
    return activity;
}

struct seek_fractions {
    double strided, random; // fractions of the request count
};

// Random access seeks backwards half of the time. Only POSIX records count the access order, so higher layers use
// the file's POSIX record.
static struct seek_fractions estimate_seek_fractions(const struct profile *profile, const struct profile_record *record,
                                                     enum profile_direction direction)
{
    if (!layer_is_kernel_level(record->layer)) {
        size_t count;
        record = profile_get_file_records(profile, record->file, LAYER_POSIX, &count);
    }
    if (!record || record_get_counter(record, COUNTER_CONSECUTIVE_READS + direction) == ABSENT)
        return (struct seek_fractions){};
    double call_count = fmax(1, get_counter_value(record, COUNTER_READS + direction));
    double successor_count = call_count - fmax(get_counter_value(record, COUNTER_OPENS), record->process_count);
    double seek_count = fmax(0, successor_count - get_counter_value(record, COUNTER_CONSECUTIVE_READS + direction));
    double random_count =
        fmin(seek_count, 2 * fmax(0, successor_count - get_counter_value(record, COUNTER_FORWARD_READS + direction)));
    return (struct seek_fractions){(seek_count - random_count) / call_count, random_count / call_count};
}

// Returns the most frequent size in `size_bin` if one is recorded, otherwise the geometric mean of its bounds.
static double estimate_bin_request_size(const struct profile_record *record, const struct profile_bin *size_bin)
{
    double min_size = fmax(1, (double)size_bin->min);
    struct profile_bin most_frequent = {};
    for (const struct profile_bin *bin = record->bins; bin < record->bins + record->bin_count; bin++)
        if (bin->kind == BIN_COMMON_SIZE && bin->min >= size_bin->min && bin->max <= size_bin->max &&
            bin->count > most_frequent.count)
            most_frequent = *bin;
    return most_frequent.count ? (double)most_frequent.min
                               : sqrt(min_size * fmin((double)size_bin->max, 16 * min_size));
}

static void estimate_direction_transfers(const struct profile *profile, const struct profile_record *record,
                                         enum profile_direction direction, estimate_visitor *visitor, void *context)
{
    const struct profile_bin *bins = record->bins, *end = bins + record->bin_count;
    enum profile_bin_kind kind = BIN_READ_SIZE + direction;
    double call_count = 0, estimated_bytes = 0, bytes = get_counter_value(record, COUNTER_BYTES_READ + direction);
    for (const struct profile_bin *size_bin = bins; size_bin < end; size_bin++)
        if (size_bin->kind == kind) {
            call_count += (double)size_bin->count;
            estimated_bytes += (double)size_bin->count * estimate_bin_request_size(record, size_bin);
        }
    struct profile_bin fallback_bin = {kind, 1, 1, MAX(record_get_counter(record, COUNTER_READS + direction), 1)};
    if (estimated_bytes <= 0) {
        bins = &fallback_bin, end = bins + 1;
        call_count = (double)fallback_bin.count;
        estimated_bytes = call_count * estimate_bin_request_size(record, bins);
    }

    struct seek_fractions seeks = estimate_seek_fractions(profile, record, direction);
    double collective_count = get_counter_value(record, COUNTER_COLLECTIVE_READS + direction);
    // Collective calls are assumed to be the largest.
    for (const struct profile_bin *size_bin = end; size_bin-- > bins;) {
        if (size_bin->kind != kind || size_bin->count <= 0)
            continue;
        double count = (double)size_bin->count,
               byte_fraction = count * estimate_bin_request_size(record, size_bin) / estimated_bytes;
        struct profile_activity activity =
            make_activity(profile, record, (enum profile_call_type)direction, COUNTER_FIRST_READ_NS + direction,
                          COUNTER_LAST_READ_NS + direction);
        activity.flags = collective_count > count / 2 ? CALL_COLLECTIVE : 0;
        activity.count = size_bin->count;
        activity.bytes = scale_count(record_get_counter_or_zero(record, COUNTER_BYTES_READ + direction), byte_fraction);
        activity.ns =
            scale_count(record_get_counter_or_zero(record, COUNTER_READ_NS + direction),
                        (count * CALL_COST_BYTES + byte_fraction * bytes) / (call_count * CALL_COST_BYTES + bytes));
        activity.strided_count = scale_count(size_bin->count, seeks.strided);
        activity.random_count = scale_count(size_bin->count, seeks.random);
        collective_count -= count;
        visitor(record, &activity, context);
    }
}

// A log that was exported from a sampled profile has times and bytes, but neither samples nor counts.
static bool has_uncounted_calls(const struct profile *profile, const struct profile_record *record,
                                enum profile_direction direction)
{
    return profile->sample_count == 0 && record_get_counter(record, COUNTER_READS + direction) == ABSENT &&
           record_get_counter(record, COUNTER_READ_NS + direction) > 0;
}

void estimate_transfers(const struct profile *profile, const struct profile_record *record, estimate_visitor *visitor,
                        void *context)
{
    for (enum profile_direction direction = 0; direction < DIRECTION_COUNT; direction++)
        if (record_get_counter(record, COUNTER_READS + direction) > 0 ||
            has_uncounted_calls(profile, record, direction))
            estimate_direction_transfers(profile, record, direction, visitor, context);
}

void estimate_other_calls(const struct profile *profile, const struct profile_record *record, estimate_visitor *visitor,
                          void *context)
{
    struct profile_activity syncs =
        make_activity(profile, record, CALL_SYNC, COUNTER_FIRST_WRITE_NS, COUNTER_LAST_WRITE_NS);
    syncs.count = record_get_counter(record, COUNTER_SYNCS);
    syncs.ns = record_get_counter_or_zero(record, COUNTER_SYNC_NS);
    if (syncs.count > 0)
        visitor(record, &syncs, context);

    struct profile_activity metadata_calls =
        make_activity(profile, record, CALL_OTHER, COUNTER_FIRST_OPEN_NS, COUNTER_LAST_CLOSE_NS);
    metadata_calls.count = record_sum_counters(record, COUNTER_OPENS, COUNTER_STATS);
    metadata_calls.ns = record_get_counter(record, COUNTER_META_NS);
    if (metadata_calls.ns > 0)
        visitor(record, &metadata_calls, context);
}
