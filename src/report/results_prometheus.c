#include "report/results.h"

#include "base/text.h"
#include "measure/point.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

static const struct prometheus_gauge {
    const char *name, *help;
    size_t offset; // of a double in struct point
    double scale;
    enum metric metric; // if set, replaces `offset`
} gauges[] = {
    {"bytes_per_second", "Sustained throughput.", .scale = 1, METRIC_BYTES},
    {"operations_per_second", "Sustained rate of requests.", .scale = 1, METRIC_OPS},
    {"burst_bytes_per_second", "Throughput before the rate fell.", offsetof(struct point, burst_bytes_per_s), 1},
    {"burst_duration_seconds", "Time before the rate fell.", offsetof(struct point, burst_seconds), 1},
    {"ceiling_bytes_per_second", "The most that the link could carry.", offsetof(struct point, ceiling), 1},
    {"latency_mean_seconds", "Mean time of a request.", .scale = 1e-9, METRIC_LATENCY},
    {"latency_p50_seconds", "Median time of a request.", offsetof(struct point, latency_ns.p50), 1e-9},
    {"latency_p99_seconds", "99th percentile of a request's time.", offsetof(struct point, latency_ns.p99), 1e-9},
    {"latency_max_seconds", "Longest time of a request.", offsetof(struct point, latency_ns.max), 1e-9},
    {"stall_max_seconds", "Longest time without a completion.", offsetof(struct point, max_stall_ns), 1e-9},
    {"cached_operations_ratio", "Fraction of requests that did not wait for the device.",
     offsetof(struct point, cached_op_fraction), 1},
    {"samples_per_second", "Training samples delivered.", offsetof(struct point, samples_per_s), 1},
    {"accelerator_utilization_ratio", "Fraction of time in which the accelerators computed.",
     offsetof(struct point, accelerator_utilization), 1},
    {"batch_wait_mean_seconds", "Mean wait of a training step for its batches.",
     offsetof(struct point, batch_wait_ns.mean), 1e-9},
    {"full_size_duration_seconds", "Time for one checkpoint or model load, at its full size.",
     offsetof(struct point, full_size_seconds), 1},
    {"training_lost_ratio", "Fraction of training time spent on checkpoints.",
     offsetof(struct point, training_lost_fraction), 1},
};

static void append_label(char **labels, const char *name, const char *value)
{
    if (!value || !isalpha((unsigned char)*name))
        return;
    AUTO_FREE char *text = text_escape_unprintable(value);
    AUTO_FREE char *label = xcalloc(strlen(name) + strlen(text) + 2, 2);
    char *end = label;
    for (; *name; name++)
        *end++ = isalnum((unsigned char)*name) ? *name : '_';
    end = stpcpy(end, "=\"");
    for (const char *cursor = text; *cursor; *end++ = *cursor++)
        if (*cursor == '"' || *cursor == '\\')
            *end++ = '\\';
    text_append(labels, ",", "%s\"", label);
}

// Omits parameters that were selected automatically: they may differ between runs, which would start a new series.
static char *format_point_labels(const struct point *point)
{
    char *labels = xstrdup("");
    const char *hosts = point->hosts.count ? string_list_join(&point->hosts, ",") : nullptr;
    const char *const members[][2] = {
        {"test", point->test}, {"hop", point->hop}, {"step", point->step}, {"path", point->path}, {"hosts", hosts}};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (!value_map_contains(&point->params, members[i][0]))
            append_label(&labels, members[i][0], members[i][1]);
    LIST_FOR_EACH(&point->params, param)
        if (point_is_key_param(point, param->name))
            append_label(&labels, param->name, value_join_elements(param->value, ","));
    return labels;
}

static void write_metric_header(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP iohop_%s %s\n# TYPE iohop_%s gauge\n", name, help, name);
}

// The collector rejects duplicate series, so only the last point with a given label set is written.
static const struct point *get_last_point(const struct named_point_list *series)
{
    return series->points.items[series->points.count - 1];
}

static void write_gauge_samples(FILE *out, const struct prometheus_gauge *gauge, const struct point_groups *all_series)
{
    size_t sample_count = 0;
    LIST_FOR_EACH(all_series, series) {
        const struct point *point = get_last_point(series);
        double value = gauge->metric ? point_get_value_for_metric(point, gauge->metric)
                                     : *(const double *)((const char *)point + gauge->offset);
        if (isnan(value) || !point_is_ok(point))
            continue;
        if (sample_count++ == 0)
            write_metric_header(out, gauge->name, gauge->help);
        fprintf(out, "iohop_%s{%s} %.15g\n", gauge->name, series->name, value * gauge->scale);
    }
}

static void write_run_metrics(FILE *out, const struct record_list *records)
{
    size_t verdict_counts[COUNT_OF(verdict_level_names)] = {};
    FOR_EACH_RECORD(records, verdict, verdict)
        verdict_counts[verdict->level]++;
    write_metric_header(out, "verdicts", "Verdicts by level.");
    for (size_t level = VERDICT_OK; level < COUNT_OF(verdict_counts); level++)
        fprintf(out, "iohop_verdicts{level=\"%s\"} %zu\n", verdict_level_names[level], verdict_counts[level]);
    AUTO_STRING_MAP(search_labels);
    for (size_t i = records->count; i-- > 0;) { // as for points, the last of a label set
        const struct verdict *verdict = RECORD_AS(verdict, records->items[i]);
        if (!verdict || verdict->accelerators < 0)
            continue;
        AUTO_FREE char *labels = xstrdup("");
        append_label(&labels, "step", verdict->step);
        append_label(&labels, "path", verdict->path);
        append_label(&labels, "workload", verdict->workload);
        if (search_labels.count == 0)
            write_metric_header(out, "accelerators_fed", "The most accelerators that stayed at the utilization limit.");
        if (string_map_add_new_key(&search_labels, labels))
            fprintf(out, "iohop_accelerators_fed{%s} %jd\n", labels, (intmax_t)verdict->accelerators);
    }
    time_t latest = 0;
    FOR_EACH_RECORD(records, run_record, run) {
        struct tm date = {};
        if (strptime(run->started ?: "", "%FT%TZ", &date))
            latest = MAX(latest, timegm(&date));
    }
    write_metric_header(out, "run_start_timestamp_seconds", "When the latest run began.");
    fprintf(out, "iohop_run_start_timestamp_seconds %jd\n", (intmax_t)latest);
}

bool results_write_prometheus_metrics(const struct report *report, const struct record_list *records, struct error *)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups all_series = {};
    FOR_EACH_RECORD(records, point, point) {
        if (point_is_hidden(point) || (point->status != STATUS_OK && point->status != STATUS_FAILED))
            continue;
        AUTO_FREE char *labels = format_point_labels(point);
        point_groups_add(&all_series, labels, point);
    }
    write_metric_header(report->out, "point_success", "1 if the point was measured, 0 if it failed.");
    LIST_FOR_EACH(&all_series, series)
        fprintf(report->out, "iohop_point_success{%s} %d\n", series->name, point_is_ok(get_last_point(series)));
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        write_gauge_samples(report->out, &gauges[i], &all_series);
    write_run_metrics(report->out, records);
    return true;
}
