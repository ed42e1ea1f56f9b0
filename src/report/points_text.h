// Tables and phrases about measured points, common to the text and HTML reports.
#pragma once

#include "measure/point.h"
#include "report/table.h"

// Whether `params` has `param->name` with another value. A missing parameter is not a difference.
bool param_has_other_value(const struct value_map *params, const struct named_value *param);

// Returns the parameters that have several values, in order of first appearance. The caller frees the list.
struct value_map points_find_varying_params(const struct point_list *points);

// Lists the parameters common to all points, wrapped at about `width` columns. The caller frees the result.
char *points_format_common_params(const struct point_list *points, size_t width);

// Returns the path of the points that have one, or null if none has or they differ.
const char *points_get_common_path(const struct point_list *points);

// Adds `point` to the group for its hop and path.
void points_add_to_hop_group(struct point_groups *hops, const struct point *point);

// Builds a row for each point, with its varying parameters. `run_names` has an element for each point, or is empty.
struct report_table *points_build_table(const struct point_list *points, struct string_list run_names);

// Adds each distinct note and reason to `lines`, such as "note: TEXT" or "failed: REASON".
void points_collect_notes(const struct point_list *points, struct string_map *lines);
void points_print_notes(const struct point_list *points, FILE *out);

// Returns "±1.2%", at least "±0.1%", or "" if the point has no confidence interval.
struct short_text points_format_margin(const struct point *point);

// Returns "82% of 7.34 GiB/s", or "" if the point has no ceiling.
struct short_text points_format_ceiling_percent(const struct point *point);

// Returns "25.3 us", or "" for NAN.
struct short_text points_format_latency(double ns);

// Returns `name` followed by the point's directory and file system, if present. Interned.
const char *points_format_title(const char *name, const struct point *point);

// Returns "did not settle" for a measured point without a confidence interval, "not steady", or nullptr.
const char *points_get_steadiness_label(const struct point *point);

// Describes the burst before a fall of the rate. Interned.
const char *points_format_burst(const struct point *point);

// Appends the qualifiers of the point's result, such as its route, "not steady" and "burst", to `*qualifiers`.
void points_append_qualifiers(const struct point *point, char **qualifiers);

// Returns the host at end 0 or 1 of a link, or "?".
const char *points_get_endpoint_host(const struct point *point, size_t index);

// Returns "Not measured: HOP: REASON". Interned.
const char *absent_format_text(const struct absent_record *absent);
