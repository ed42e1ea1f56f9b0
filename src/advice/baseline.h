// Compares a check with an earlier one. This detects a cluster-wide slowdown, which a peer comparison cannot.
#pragma once

#include "measure/record.h"

constexpr int BASELINE_RETEST_COUNT = 2;

// Whether a result of `hop` in directory `path`, which may be nullptr, is slower than the baseline or inconclusive, and
// has no peers to corroborate it.
bool baseline_needs_retest(const struct record_list *records, const struct record_list *baseline_records,
                           const char *hop, const char *path);

// Returns verdicts on each step's median and on the majority configuration. `is_complete` is false if the check ended
// early. `baseline_name` appears in the text.
struct record_list baseline_compute_verdicts(const struct record_list *records, bool is_complete,
                                             const struct record_list *baseline_records, const char *baseline_name);
