// Work over time, in a fixed number of bins that widen as the duration grows. A zero-initialized trace is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int RATE_TRACE_BIN_COUNT = 512;

struct rate_trace {
    int bin_width_log2;    // a bin is 2^bin_width_log2 microseconds wide
    uint64_t update_count; // calls of rate_trace_add_work(): the independent observations of the rate
    double work[RATE_TRACE_BIN_COUNT];
};

// Distributes `work` uniformly over the interval [from, to], in seconds.
void rate_trace_add_work(struct rate_trace *trace, double from, double to, double work);

// Widens the bins until they cover `seconds`. Traces extended to the same time have equal bins, and can be summed.
void rate_trace_extend_range(struct rate_trace *trace, double seconds);

double rate_trace_get_bin_seconds(const struct rate_trace *trace);

// Returns the work in [from, to] of a trace that ends at `seconds`.
double rate_trace_sum_work(const struct rate_trace *trace, double from, double to, double seconds);

// Sets `rates` to the work per second in each of interval_count equal intervals of [from, seconds].
void rate_trace_compute_rates(const struct rate_trace *trace, double from, double seconds, double *rates,
                              size_t interval_count);
