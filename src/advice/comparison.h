// The changes between two runs or two profiles. docs/compare.md describes the members and the statistics.
#pragma once

#include "advice/machine_facts.h"
#include "measure/point.h"

// A change without an outcome only explains another one. OUTCOME_UNKNOWN: the evidence neither shows nor excludes a
// loss.
enum change_outcome : int {
    OUTCOME_NONE,
    OUTCOME_FAILED,
    OUTCOME_WORSE,
    OUTCOME_BETTER,
    OUTCOME_SAME,
    OUTCOME_UNKNOWN
};
static const char *const change_outcome_names[] = {nullptr, "failed", "worse", "better", "same", "unknown"};

// Extends `enum metric` with the quantities of a profile.
enum change_metric : int { CHANGE_SECONDS = METRIC_COUNT, CHANGE_BYTES, CHANGE_COUNT };

struct change {
    const char *key;
    const struct point *point; // of the new run; nullptr in a comparison of profiles
    enum change_metric metric;
    double old, new, ratio;       // NAN if absent
    struct number_range interval; // of `ratio`
    enum change_outcome outcome;
    bool regression;    // it makes the comparison fail
    const char *reason; // why the new point failed, or why the outcome is OUTCOME_UNKNOWN
};

// A point that only one run has.
struct unmatched_point {
    const struct point *point;
    bool regression;
    const char *reason; // why the new run lacks it, if that is known
    const char *option; // if only a default differs, the option that restores the old value
};

struct unmatched_point_list {
    LIST_MEMBERS(struct unmatched_point);
};

// Borrows points from the compared records, which must outlive it. A zeroed one is empty.
struct comparison {
    struct {
        LIST_MEMBERS(struct change);
    } changes;
    struct unmatched_point_list only_old, only_new;
    struct fact_difference_list differences;
};

// Appends a change with its ratio, and with no interval and no outcome. `key` is a literal or interned.
struct change *comparison_add_change(struct comparison *comparison, const char *key, enum change_metric metric,
                                     double old, double new);

size_t comparison_count_outcomes(const struct comparison *comparison, enum change_outcome outcome);

// Counts the old points that the new run lacks, except those that differ only by a default.
size_t comparison_count_missing_points(const struct comparison *comparison);

bool comparison_has_regression(const struct comparison *comparison);

// Formats `change->old` or `change->new` with its unit, or as "-" if it is absent.
struct short_text change_format_value(const struct change *change, double value);

// Writes JSON Lines: the "change", "unmatched" and "difference" records.
void comparison_write_json(const struct comparison *comparison, FILE *out);

void comparison_clear(struct comparison *comparison);

#define AUTO_CLEAR_COMPARISON [[gnu::cleanup(comparison_clear)]]
