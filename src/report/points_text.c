#include "report/points_text.h"

#include "base/text.h"
#include "measure/latency.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static struct value_map merge_point_params(const struct point_list *points)
{
    struct value_map params = {};
    FOR_EACH_POINTER(points, point)
        value_map_merge(&params, &point->params);
    return params;
}

bool param_has_other_value(const struct value_map *params, const struct named_value *param)
{
    struct value value = value_map_get(params, param->name);
    return value.kind != VALUE_ABSENT && !value_equals(value, param->value);
}

static bool is_varying_param(const struct point_list *points, const struct named_value *param)
{
    FOR_EACH_POINTER(points, point)
        if (param_has_other_value(&point->params, param))
            return true;
    return false;
}

struct value_map points_find_varying_params(const struct point_list *points)
{
    AUTO_FREE_LIST struct value_map params = merge_point_params(points);
    struct value_map varying = {};
    LIST_FOR_EACH(&params, param)
        if (is_varying_param(points, param))
            *LIST_APPEND(&varying) = *param;
    return varying;
}

char *points_format_common_params(const struct point_list *points, size_t width)
{
    AUTO_FREE_LIST struct value_map params = merge_point_params(points);
    char *common_params = xstrdup("");
    size_t line_start = 0;
    LIST_FOR_EACH(&params, param) {
        AUTO_FREE char *text = text_escape_unprintable(param_format_value(param->name, param->value));
        if (is_varying_param(points, param) || !strcmp(text, "no"))
            continue;
        bool wraps = *common_params && strlen(common_params + line_start) + strlen(param->name) + strlen(text) > width;
        line_start = wraps ? strlen(common_params) + 2 : line_start;
        text_append(&common_params, wraps ? ",\n" : ", ", "%s %s", param->name, text);
    }
    return common_params;
}

const char *points_get_common_path(const struct point_list *points)
{
    const char *path = nullptr;
    FOR_EACH_POINTER(points, point) {
        path = path ?: point->path;
        if (point->path && strcmp(point->path, path) != 0)
            return nullptr;
    }
    return path;
}

void points_add_to_hop_group(struct point_groups *hops, const struct point *point)
{
    point_groups_add(hops, text_intern_format("%s %s", point->hop ?: "", point->path ?: ""), point);
}

static double compute_relative_margin(const struct point *point)
{
    return point_get_interval(point).high / point_get_metric_value(point) - 1;
}

struct short_text points_format_margin(const struct point *point)
{
    double percent = 100 * compute_relative_margin(point);
    struct short_text result = {};
    if (percent >= 0)
        snprintf(result.text, sizeof result.text, "±%.*f%%", percent < 9.95, fmax(percent, 0.1));
    return result;
}

struct short_text points_format_ceiling_percent(const struct point *point)
{
    double percent = 100 * point_get_bytes_per_s(point) / point->ceiling;
    struct short_text result = {};
    if (isfinite(percent) && point->metric != METRIC_LATENCY)
        snprintf(result.text, sizeof result.text, "%.0f%% of %.16s", percent, format_byte_rate(point->ceiling).text);
    return result;
}

struct short_text points_format_latency(double ns)
{
    return isnan(ns) ? (struct short_text){} : metric_format_value(METRIC_LATENCY, ns);
}

static bool is_on_memory_filesystem(const struct point *point)
{
    return text_equals(point->filesystem.kind, "memory");
}

const char *points_format_title(const char *name, const struct point *point)
{
    AUTO_FREE char *title = xstrdup(name);
    const struct filesystem_record *filesystem = &point->filesystem;
    const char *backing_device = is_on_memory_filesystem(point) ? "memory" : filesystem->drives ?: filesystem->source;
    if (point->path)
        text_append(&title, " ", "%s", point->path);
    if (filesystem->type)
        text_append(&title, " ", "(%s on %s)", filesystem->type, backing_device ?: "?");
    return text_intern(title);
}

const char *points_get_steadiness_label(const struct point *point)
{
    if (point_is_ok(point) && point->steady.is_present && isnan(point_get_interval(point).high))
        return "did not settle";
    return point_is_unsteady(point) ? "not steady" : nullptr;
}

const char *points_format_burst(const struct point *point)
{
    bool has_bytes = point->burst_bytes > 0 && point_get_metric(point) == METRIC_BYTES;
    return text_intern_format(
        "sustained after a burst of %s at %s",
        (point->burst_bytes > 0 ? format_bytes((double)point->burst_bytes) : format_seconds(point->burst_seconds)).text,
        (has_bytes ? format_byte_rate(point->burst_bytes_per_s)
                   : metric_format_value(METRIC_OPS, point->burst_ops_per_s))
            .text);
}

// Writeback windows and ordinary syncs take less than a second.
static bool has_long_stall(const struct point *point)
{
    return point->max_stall_ns >= NS_PER_S;
}

void points_append_qualifiers(const struct point *point, char **qualifiers)
{
    const struct job_spread_record *spread = &point->between_jobs;
    enum metric metric = point_get_metric(point);
    if (spread->jobs)
        text_append(qualifiers, ", ", "spread of %" PRId64 " job(s): %s to %s", spread->jobs,
                    metric_format_value(metric, spread->min).text, metric_format_value(metric, spread->max).text);
    if (point->route)
        text_append(qualifiers, ", ", "%s", point->route);
    if (point_has_rate_fall(point))
        text_append(qualifiers, ", ", "%s", points_format_burst(point));
    if (points_get_steadiness_label(point))
        text_append(qualifiers, ", ", "%s", points_get_steadiness_label(point));
    if (point->burst)
        text_append(qualifiers, ", ", "burst");
    if (has_long_stall(point))
        text_append(qualifiers, ", ", "stalled for %s", points_format_latency(point->max_stall_ns).text);
    if (point->cached.value)
        text_append(qualifiers, ", ", "cached");
    if (point->cached_fraction >= 0.01 && !is_on_memory_filesystem(point))
        text_append(qualifiers, ", ", "%.0f%% cached", 100 * point->cached_fraction);
    else if (point->cached_op_fraction >= 0.5 && !point->cached.value)
        text_append(qualifiers, ", ", "p50%s from page cache", point->cached_op_fraction >= 0.99 ? " and p99" : "");
    if (point->slowest.host)
        text_append(qualifiers, ", ", "slowest: rank %" PRId64 " on %s", point->slowest.rank, point->slowest.host);
}

const char *points_get_endpoint_host(const struct point *point, size_t index)
{
    const char *host = index < point->ends.count ? point->ends.items[index].host : nullptr;
    return host ?: string_list_get(&point->hosts, index) ?: "?";
}

static void add_metric_cells(struct report_table *table, const struct point *point)
{
    double throughput = point_get_bytes_per_s(point), op_rate = point_get_value_for_metric(point, METRIC_OPS);
    static const enum latency_statistic statistics[] = {LATENCY_MEAN, LATENCY_P50, LATENCY_P99};
    bool has_bit_rate = throughput > 0 && text_equals(point->test, TEST_NET);
    AUTO_FREE char *qualifiers = xstrdup(point_is_ok(point) ? "" : point_get_status_name(point));
    points_append_qualifiers(point, &qualifiers);
    table_add_numeric_cell(table, throughput, throughput > 0 ? format_byte_rate(throughput).text : "");
    table_add_numeric_cell(table, 8 * throughput, has_bit_rate ? format_bit_rate(throughput).text : "");
    table_add_numeric_cell(table, op_rate, op_rate > 0 ? format_count(op_rate).text : "");
    table_add_numeric_cell(table, compute_relative_margin(point), points_format_margin(point).text);
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        double ns = latency_get_sustained_ns(point, statistics[i]);
        table_add_numeric_cell(table, ns, points_format_latency(ns).text);
    }
    table_add_numeric_cell(table, throughput / point->ceiling, points_format_ceiling_percent(point).text);
    table_add_text_cell(table, qualifiers);
}

static void add_pass_time_cells(struct report_table *table, const struct point *point)
{
    double seconds = point->pass_seconds, full_seconds = point->full_size_seconds, lost = point->training_lost_fraction;
    table_add_numeric_cell(table, seconds, isnan(seconds) ? "" : format_seconds(seconds).text);
    table_add_numeric_cell(table, full_seconds, full_seconds > seconds ? format_seconds(full_seconds).text : "");
    table_add_numeric_cell(table, lost, isnan(lost) ? "" : format_short_text("%.3g%%", 100 * lost).text);
}

static void add_loader_cells(struct report_table *table, const struct point *point)
{
    double rate = point->samples_per_s, utilization = point->accelerator_utilization;
    table_add_numeric_cell(table, rate, isnan(rate) ? "" : format_count(rate).text);
    table_add_numeric_cell(table, utilization,
                           isnan(utilization) ? "" : format_short_text("%.1f%%", 100 * utilization).text);
    table_add_numeric_cell(table, point->batch_wait_ns.mean, points_format_latency(point->batch_wait_ns.mean).text);
    table_add_numeric_cell(table, point->batch_wait_ns.p99, points_format_latency(point->batch_wait_ns.p99).text);
    table_add_text_cell(table, loader_bottleneck_names[point->bottleneck]);
}

struct report_table *points_build_table(const struct point_list *points, struct string_list run_names)
{
    AUTO_FREE_LIST struct value_map varying = points_find_varying_params(points);
    bool shows_paths = !points_get_common_path(points);
    struct report_table *table = table_create_with_columns("run,step,path");
    LIST_FOR_EACH(&varying, param)
        table_add_column(table, param->name, ALIGN_LEFT);
    bool has_loader_points = false, has_pass_times = false;
    FOR_EACH_POINTER(points, point) {
        has_loader_points |= text_equals(point->test, TEST_LOADER);
        has_pass_times |= point->pass_seconds > 0;
    }
    if (has_pass_times)
        table_add_columns(table, ">time,>at full size,>training lost");
    if (has_loader_points)
        table_add_columns(table, ">samples/s,>utilization,>batch wait,>wait p99,bottleneck");
    table_add_columns(table, ">speed,>,>op/s,>95%,>mean,>p50,>p99,>ceiling,");
    FOR_EACH_POINTER(points, point) {
        table_add_text_cell(table, string_list_get(&run_names, point_index));
        table_add_text_cell(table, point->hop ? point->step : nullptr);
        table_add_text_cell(table, shows_paths ? point->path : nullptr);
        LIST_FOR_EACH(&varying, param) {
            struct value value = value_map_get(&point->params, param->name);
            table_add_numeric_cell(table, value_is_integer(value) ? value.number : NAN,
                                   param_format_value(param->name, value));
        }
        if (has_pass_times)
            add_pass_time_cells(table, point);
        if (has_loader_points)
            add_loader_cells(table, point);
        add_metric_cells(table, point);
    }
    return table;
}

void points_collect_notes(const struct point_list *points, struct string_map *lines)
{
    FOR_EACH_POINTER(points, point) {
        if (point->reason)
            string_map_add_key(lines, text_intern_format("%s: %s", point_get_status_name(point), point->reason));
        LIST_FOR_EACH(&point->notes, note)
            string_map_add_key(lines, text_intern_format("note: %s", *note));
    }
}

void points_print_notes(const struct point_list *points, FILE *out)
{
    AUTO_STRING_MAP(lines);
    points_collect_notes(points, &lines);
    if (lines.count > 0)
        fputc('\n', out);
    for (size_t i = 0; i < lines.count; i++)
        print_escaped_line(out, "  %s", lines.keys[i]);
}

const char *absent_format_text(const struct absent_record *absent)
{
    return text_intern_format("Not measured: %s: %s", absent->hop ?: "", absent->reason ?: "");
}
