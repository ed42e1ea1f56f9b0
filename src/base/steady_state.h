// Steady-state detection: the confidence interval of a trace's mean, allowing for autocorrelation and drift.
#pragma once

#include "base/rate_trace.h"

#define MAX_STEADY_MARGIN 0.05

struct steady_state {
    double relative_margin; // half-width of the 95% confidence interval, as a fraction of the mean
    bool is_steady;         // the margin, and the drift up to horizon_seconds, are within MAX_STEADY_MARGIN
};

// Evaluates [from, seconds] of the trace. The margin is INFINITY if it cannot be estimated.
struct steady_state steady_state_evaluate(const struct rate_trace *trace, double from, double seconds,
                                          double horizon_seconds);
