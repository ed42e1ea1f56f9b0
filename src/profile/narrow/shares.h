// The selected share of the calls that one process, or one group of ranks, made on one file through one layer.
#pragma once

#include "profile/narrow/subset.h"

// What the counters of the partly selected records were divided by, other than a complete trace.
enum estimate_source : uint8_t { ESTIMATED_BY_TIMELINE = 1, ESTIMATED_BY_INTERVAL = 2, ESTIMATED_BY_RANK_COUNT = 4 };

enum call_measure : uint8_t { MEASURE_COUNT, MEASURE_BYTES, MEASURE_NS, MEASURE_KINDS };

struct call_share {
    double selected[MEASURE_KINDS], total[MEASURE_KINDS];
    int64_t min_size, max_size; // of the selected requests, if there are any
};

struct record_shares {
    struct call_share calls[CALL_TYPE_COUNT];
    struct call_share timeline_calls[CALL_TYPE_COUNT]; // the fallback for calls that the trace lacks
};

// Returns, at the index of the last record with each (file, layer, process), its shares by the trace and the timeline;
// or null if they have none of its calls. The caller frees the array and its elements, also after a failure.
[[nodiscard]] bool shares_collect_calls(const struct profile *profile, const struct profile_subset *subset,
                                        struct record_shares ***shares, struct error *err);

// Fills `shares->calls` from the best source for each call type. `sum` has the counters of all the records with the key
// of `record`. Returns a mask of enum estimate_source.
unsigned shares_select_sources(struct record_shares *shares, const struct profile *profile,
                               const struct profile_subset *subset, const struct profile_record *record,
                               const struct profile_counters *sum);

// `call_mask` has a bit for each enum profile_call_type. If there were no such calls, the result is that of all calls.
double shares_get_fraction(const struct record_shares *shares, unsigned call_mask, enum call_measure measure);

constexpr unsigned ALL_CALLS = (1 << CALL_TYPE_COUNT) - 1;
