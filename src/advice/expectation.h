// A plan's assertion on the points of a step, such as "at least 10 GiB/s" or "p99 under 2 ms for op=read".
#pragma once

#include "base/settings.h"
#include "measure/latency.h"
#include "measure/point.h"

enum expectation_metric : uint8_t {
    EXPECT_THROUGHPUT,
    EXPECT_OPS,
    EXPECT_CEILING,
    EXPECT_LATENCY,
    EXPECT_SAMPLES,
    EXPECT_UTILIZATION,
    EXPECT_ACCELERATORS,
};

struct expectation {
    const char *text;
    enum expectation_metric metric;
    enum latency_statistic statistic; // for EXPECT_LATENCY
    double limit;                     // a rate per second, a fraction, seconds, or a count
    bool is_upper_bound;
    bool best_only;          // evaluate only the best point instead of every point
    struct value_map filter; // parameter values that select the points to evaluate
};

// `settings` has the options that may follow "for". Free the expectation even if this fails.
[[nodiscard]] bool expectation_parse(const char *text, const struct settings *settings, struct expectation *expectation,
                                     struct error *err);
void expectation_free(struct expectation *expectation);

// Returns the verdict on `points`, the points of the step named `step`.
struct verdict *expectation_evaluate_step(const struct expectation *expectation, const char *step,
                                          const struct point_list *points);
