#include "measure/point.h"

#include "base/text.h"
#include "machine/host.h"

#include <math.h>
#include <string.h>

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// False flags are omitted, so that a later version can add a flag and still match earlier results. So are "time" and
// "repeat", which only control the duration.
const char *point_format_key(const char *test, const struct value_map *params)
{
    AUTO_FREE char **terms = xcalloc(params->count, sizeof *terms);
    size_t count = 0;
    LIST_FOR_EACH(params, param) {
        bool is_false_flag = param->value.kind == VALUE_BOOLEAN && param->value.number == 0;
        if (!is_false_flag && strcmp(param->name, PARAM_TIME) != 0 && strcmp(param->name, PARAM_REPEAT) != 0)
            terms[count++] = xasprintf("%s=%s", param->name, param->value.text);
    }
    qsort(terms, count, sizeof *terms, compare_strings);
    AUTO_FREE char *key = xstrdup(test ?: "");
    for (size_t i = 0; i < count; i++) {
        text_append(&key, " ", "%s", terms[i]);
        free(terms[i]);
    }
    return text_intern(key);
}

struct point *point_create(const char *test, struct value_map params)
{
    struct point *point = RECORD_CREATE(point);
    point->test = test;
    point->params = params;
    point->key = point_format_key(test, &params);
    return point;
}

void point_set_param(struct point *point, const char *name, struct value value)
{
    value_map_set(&point->params, name, value);
    point->key = point_format_key(point->test, &point->params);
}

struct latency_record latency_record_from_histogram(const struct histogram *histogram)
{
    return (struct latency_record){
        .min = (double)histogram_get_min(histogram),
        .mean = histogram_get_mean(histogram),
        .p50 = (double)histogram_get_quantile(histogram, 0.5),
        .p90 = (double)histogram_get_quantile(histogram, 0.9),
        .p99 = (double)histogram_get_quantile(histogram, 0.99),
        .p999 = (double)histogram_get_quantile(histogram, 0.999),
        .max = (double)histogram->max,
    };
}

static void set_latency_statistics(struct point *point, const struct histogram *histogram)
{
    point->latency_ns = latency_record_from_histogram(histogram);
    for (unsigned i = 0; i < HISTOGRAM_BUCKET_COUNT; i++) {
        if (histogram->buckets[i] > 0) {
            *LIST_APPEND(&point->histogram.ns) = (double)histogram_get_bucket_midpoint(i);
            *LIST_APPEND(&point->histogram.counts) = (double)histogram->buckets[i];
        }
    }
}

static void set_rate_series(struct point *point, const struct trial *trial)
{
    double rates[50];
    size_t count = CLAMP(trial->op_count / 4, 1, COUNT_OF(rates));
    rate_trace_compute_rates(&trial->trace, 0, trial->seconds, rates, count);
    point->series.step_seconds = trial->seconds / (double)count;
    for (size_t i = 0; i < count; i++)
        *LIST_APPEND(&point->series.ops_per_s) = rates[i];
}

static void set_rate_fall(struct point *point, const struct trial *trial)
{
    const struct rate_fall *fall = &trial->fall;
    double bytes_per_op = (double)trial->byte_count / (double)trial->op_count;
    point->burst_seconds = fall->burst_seconds;
    point->burst_bytes = (int64_t)(round(fall->burst_work) * bytes_per_op);
    point->burst_ops_per_s = fall->burst_work / fall->burst_seconds;
    point->burst_bytes_per_s = point->burst_ops_per_s * bytes_per_op;
    point->sustained_ops_per_s = fall->sustained_rate;
    point->sustained_bytes_per_s = fall->sustained_rate * bytes_per_op;
}

static void set_host_names(struct point *point, const struct trial *trial, const struct group *group)
{
    AUTO_FREE char **names = group_gather_strings(group, group->local_rank == 0 ? host_get_name() : "");
    point->hosts.count = 0;
    for (char **name = names; name && *name; name++)
        if (**name)
            string_list_append(&point->hosts, *name);
    if (group->size > 1) {
        const char *host = group_broadcast_string(group, host_get_name(), trial->slowest_rank);
        point->slowest = (struct slowest_rank_record){trial->slowest_rank, host};
    }
}

void point_set_trial_results(struct point *point, const struct trial *trial, enum metric metric,
                             const struct group *group)
{
    point->status = STATUS_OK;
    point->bytes = (int64_t)trial->byte_count;
    point->ops = (int64_t)trial->op_count;
    point->passes = (int64_t)trial->pass_count;
    point->seconds = trial->seconds;
    point->bytes_per_s = (double)trial->byte_count / trial->seconds;
    point->ops_per_s = (double)trial->op_count / trial->seconds;
    point->overhead_fraction = trial->overhead_fraction;
    point->cpu_wait_fraction = trial->cpu_wait_fraction;
    point->metric = metric;
    point->steady = optional_bool_from(trial->steady_state.is_steady);
    set_host_names(point, trial, group);
    set_rate_series(point, trial);
    if (histogram_get_count(&trial->latency) > 0)
        set_latency_statistics(point, &trial->latency);
    if (trial->max_stall_ns > 0) { // a request that arrived at the start of the stall would have waited this long
        point->max_stall_ns = (double)trial->max_stall_ns;
        point->latency_ns.max = fmax(point->latency_ns.max, point->max_stall_ns);
    }
    if (trial->fall.status == RATE_FALL_CONFIRMED)
        set_rate_fall(point, trial);
    double value = point_get_metric_value(point), margin = trial->steady_state.relative_margin;
    point->interval = (struct number_range){value * (1 - margin), value * (1 + margin)};
    point->interval = point_get_interval(point);
}

void point_set_unmeasured(struct point *point, enum record_status status, const char *reason)
{
    point->status = status;
    point->reason = text_intern(reason);
    point->bytes = point->ops = point->burst_bytes = UNSET;
    point->burst_seconds = point->burst_bytes_per_s = point->burst_ops_per_s = NAN;
    point->sustained_bytes_per_s = point->sustained_ops_per_s = point->max_stall_ns = NAN;
    point->seconds = point->bytes_per_s = point->ops_per_s = point->interval.low = point->interval.high = NAN;
    point->steady = (struct optional_bool){};
    schema_clear_object(&series_record_schema, &point->series);
    schema_clear_object(&latency_record_schema, &point->latency_ns);
    schema_clear_object(&histogram_record_schema, &point->histogram);
    schema_clear_object(&stages_record_schema, &point->stages);
}

void point_set_error(struct point *point, const struct error *err)
{
    point_set_unmeasured(point, error_is_rejection(err) ? STATUS_SKIPPED : STATUS_FAILED, err->message);
}

void point_add_note(struct point *point, const char *format, ...)
{
    AUTO_FREE char *note = FORMAT_ARGUMENTS(format);
    string_list_append(&point->notes, note);
}

bool point_is_unsteady(const struct point *point)
{
    return point_is_ok(point) && !point->steady.value && !value_map_contains(&point->params, PARAM_REPEAT);
}

bool point_is_hidden(const struct point *point)
{
    return point->probe && point->status != STATUS_FAILED;
}

bool point_is_key_param(const struct point *point, const char *name)
{
    AUTO_FREE char *term = xasprintf(" %s=", name);
    return !point->key || strstr(point->key, term);
}

const char *point_get_status_name(const struct point *point)
{
    return record_status_names[point->status] ?: "unknown";
}

enum metric point_get_metric(const struct point *point)
{
    return point && point->metric != METRIC_NONE ? point->metric : METRIC_BYTES;
}

double point_get_value_for_metric(const struct point *point, enum metric metric)
{
    if (!point)
        return NAN;
    if (point_has_rate_fall(point)) // at a constant queue depth, latency is inversely proportional to the rate
        return metric == METRIC_LATENCY ? point->latency_ns.mean * point->ops_per_s / point->sustained_ops_per_s
               : metric == METRIC_OPS   ? point->sustained_ops_per_s
                                        : point->sustained_bytes_per_s;
    return metric == METRIC_LATENCY ? point->latency_ns.mean
           : metric == METRIC_OPS   ? point->ops_per_s
                                    : point->bytes_per_s;
}

double point_get_metric_value(const struct point *point)
{
    return point_get_value_for_metric(point, point_get_metric(point));
}

struct number_range point_get_interval(const struct point *point)
{
    constexpr double min_relative_width = 1e-8; // the rounding error of a recorded number
    double value = point_get_metric_value(point);
    bool is_informative =
        point->interval.high - point->interval.low > min_relative_width * value && point->interval.high < 1.995 * value;
    return is_informative ? point->interval : (struct number_range){NAN, NAN};
}

bool point_has_device_latency(const struct point *point, double quantile)
{
    return !point->cached.value && !(point->cached_op_fraction >= quantile);
}

struct short_text metric_format_value(enum metric metric, double metric_value)
{
    if (metric != METRIC_OPS)
        return metric == METRIC_LATENCY ? format_seconds(metric_value / NS_PER_S) : format_byte_rate(metric_value);
    return format_short_text("%s op/s", format_count(metric_value).text);
}

struct short_text point_format_result(const struct point *point)
{
    if (point_is_ok(point))
        return metric_format_value(point_get_metric(point), point_get_metric_value(point));
    return format_short_text("%s", point_get_status_name(point));
}

void point_list_append(struct point_list *list, const struct point *point)
{
    *LIST_APPEND(list) = point;
}

const struct point *point_list_get(const struct point_list *list, size_t index)
{
    return index < list->count ? list->items[index] : nullptr;
}

void point_groups_add(struct point_groups *groups, const char *name, const struct point *point)
{
    size_t index = string_map_add_key(&groups->indices, name);
    if (index == groups->count)
        LIST_APPEND(groups)->name = groups->indices.keys[index];
    point_list_append(&groups->items[index].points, point);
}

struct point_list point_groups_find(const struct point_groups *groups, const char *name)
{
    ptrdiff_t index = string_map_find_key(&groups->indices, name);
    return index >= 0 ? groups->items[index].points : (struct point_list){};
}

void point_groups_clear(struct point_groups *groups)
{
    LIST_FOR_EACH(groups, group)
        free(group->points.items);
    free(groups->items);
    string_map_clear(&groups->indices);
    *groups = (struct point_groups){};
}
