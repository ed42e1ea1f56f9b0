// Detects a lasting fall of the rate in a trace, as when a drive's write cache fills.
#pragma once

#include "base/rate_trace.h"

enum rate_fall_status : int {
    RATE_FALL_NONE,
    RATE_FALL_SUSPECTED, // the trace ends slowly, but a single stall could explain that
    RATE_FALL_CONFIRMED,
};

// The members after `status` are set only for RATE_FALL_CONFIRMED.
struct rate_fall {
    enum rate_fall_status status;
    double burst_seconds, burst_work; // before the first fall
    double sustained_start_seconds;   // after the last fall and its transition
    double sustained_rate;            // from then until the end
};

// `max_stall_seconds` is the longest time in [0, seconds] without a completion.
struct rate_fall rate_fall_detect(const struct rate_trace *trace, double seconds, double max_stall_seconds);
