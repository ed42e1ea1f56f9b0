// Fills and interprets `struct point`, the record of one measurement.
#pragma once

#include "base/string_map.h"
#include "base/units.h"
#include "measure/param.h"
#include "measure/record.h"
#include "measure/trial.h"

// A point with its test, parameters and key. Takes ownership of `params`.
struct point *point_create(const char *test, struct value_map params);

// The test and the parameters, sorted by name. Interned.
const char *point_format_key(const char *test, const struct value_map *params);

// Changes one parameter, and the key with it.
void point_set_param(struct point *point, const char *name, struct value value);

// Sets STATUS_OK and the trial's results. Collective over `group`.
void point_set_trial_results(struct point *point, const struct trial *trial, enum metric metric,
                             const struct group *group);

struct latency_record latency_record_from_histogram(const struct histogram *histogram);

// Sets STATUS_FAILED or STATUS_SKIPPED with a copy of `reason`, and removes any results.
void point_set_unmeasured(struct point *point, enum record_status status, const char *reason);

// The same with the message of `err`: a rejection skips the point, and any other fails it.
void point_set_error(struct point *point, const struct error *err);

// Something that a reader of the results must know. Reports print each distinct note once.
PRINTF_LIKE(2) void point_add_note(struct point *point, const char *format, ...);

// False for nullptr.
static inline bool point_is_ok(const struct point *point)
{
    return point && point->status == STATUS_OK;
}

// Measured without reaching steady state, although --repeat did not limit it.
bool point_is_unsteady(const struct point *point);

// A probe step is saved, but shown only if it failed.
bool point_is_hidden(const struct point *point);

// Whether a parameter is part of the key, as opposed to one that the measurement resolved.
bool point_is_key_param(const struct point *point, const char *name);

// The status as records spell it, or "unknown".
const char *point_get_status_name(const struct point *point);

// `point->metric`, with METRIC_BYTES in place of METRIC_NONE.
enum metric point_get_metric(const struct point *point);

// The value that verdicts, comparisons and reports use, and that `interval` belongs to: the sustained one if the rate
// fell during the point, and otherwise the average. A latency is the mean in nanoseconds. NAN if the value is absent,
// or if `point` is nullptr.
double point_get_value_for_metric(const struct point *point, enum metric metric);
double point_get_metric_value(const struct point *point);

static inline double point_get_bytes_per_s(const struct point *point)
{
    return point_get_value_for_metric(point, METRIC_BYTES);
}

static inline bool point_has_rate_fall(const struct point *point)
{
    return point->sustained_ops_per_s > 0;
}

// The confidence interval, or {NAN, NAN} if the point did not settle. Use it instead of `point->interval`, which in
// stored results may come from a single value or be wider than the value itself.
struct number_range point_get_interval(const struct point *point);

// Whether the latency at `quantile` (0.5 for the mean, 1 for the maximum) is that of the device, not of a cache.
bool point_has_device_latency(const struct point *point, double quantile);

// With its unit: "99.8 MiB/s".
struct short_text metric_format_value(enum metric metric, double metric_value);

// The value of the point's own metric with its unit, or else its status.
struct short_text point_format_result(const struct point *point);

// A selection of points that a record_list owns. Fill it with point_list_append(), visit it with
// FOR_EACH_POINTER(), and release it with AUTO_FREE_LIST or free(list.items).
struct point_list {
    LIST_MEMBERS(const struct point *);
};

void point_list_append(struct point_list *list, const struct point *point);

// nullptr if `index` is out of range.
const struct point *point_list_get(const struct point_list *list, size_t index);

// Points grouped by a name, in order of first appearance. A zeroed one is empty.
struct point_groups {
    LIST_MEMBERS(struct named_point_list);
    struct string_map indices;
};

struct named_point_list {
    const char *name;
    struct point_list points;
};

// Appends `point` to the group of this name, which is created if there is none.
void point_groups_add(struct point_groups *groups, const char *name, const struct point *point);

// An empty list if there is no such group.
struct point_list point_groups_find(const struct point_groups *groups, const char *name);

void point_groups_clear(struct point_groups *groups);

#define AUTO_CLEAR_POINT_GROUPS [[gnu::cleanup(point_groups_clear)]]
