// The statistics of a point that a check evaluates. Each is converted to a score, for which higher is better: a rate
// is its own score, and a duration's is its reciprocal.
#pragma once

#include "measure/point.h"

enum cluster_statistic : uint8_t {
    STATISTIC_METRIC, // the point's own metric, sustained
    STATISTIC_TAIL,   // the 99th percentile of the latency at queue depth 1, or of a ping-pong
    STATISTIC_STALL,  // the longest time without a completion
};

// A stall this long is reported even if it does not recur.
constexpr double LONG_STALL_SECONDS = 1;

// Whether STATISTIC_METRIC derives from the median latency, to which the confidence interval does not apply.
bool statistic_uses_median_latency(const struct point *point);

// NAN if `statistic` does not apply to `point`.
double statistic_compute_score(enum cluster_statistic statistic, const struct point *point);

// The highest score that `point` could have had if it had waited for a CPU no more than `reference` did, or for a
// ping-pong, not at all.
double statistic_discount_cpu_wait(enum cluster_statistic statistic, const struct point *point,
                                   const struct point *reference);

// The inverse of a score: the value in the unit of `metric`.
double statistic_convert_score(enum metric metric, double score);

struct short_text statistic_format_score(enum cluster_statistic statistic, enum metric metric, double score);
