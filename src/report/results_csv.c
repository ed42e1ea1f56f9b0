#include "report/results.h"

#include "measure/json.h"
#include "measure/point.h"
#include "report/csv.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

// write_row() names each column next to its value, and writes either all the titles or all the values.
struct results_csv_row {
    FILE *out;
    bool is_header;
    const struct value_map *reserved_titles; // a column with such a title gets the prefix "measured_"
};

// Writes the separator, and in the header the title. Returns whether the caller must write the value.
static bool begin_cell(const struct results_csv_row *row, const char *title)
{
    fputc(',', row->out);
    if (row->is_header) {
        fputs(value_map_contains(row->reserved_titles, title) ? "measured_" : "", row->out);
        csv_write_text_cell(row->out, title);
    }
    return !row->is_header;
}

static void write_text_cell(const struct results_csv_row *row, const char *title, const char *text)
{
    if (begin_cell(row, title))
        csv_write_text_cell(row->out, text);
}

// iohop records ten significant digits. A number from another writer gets as many as it needs to keep its value.
static void write_number_cell(const struct results_csv_row *row, const char *title, double number)
{
    if (!begin_cell(row, title) || isnan(number))
        return;
    struct short_text cell = json_format_number(number);
    for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG && strtod(cell.text, nullptr) != number; precision++)
        snprintf(cell.text, sizeof cell.text, "%.*g", precision, number);
    fputs(cell.text, row->out);
}

static void write_integer_cell(const struct results_csv_row *row, const char *title, int64_t integer)
{
    if (begin_cell(row, title) && integer >= 0)
        fprintf(row->out, "%" PRId64, integer);
}

static void write_metric_cells(const struct results_csv_row *row, const struct point *point)
{
    write_text_cell(row, "status", record_status_names[point->status]);
    write_integer_cell(row, "bytes", point->bytes);
    write_integer_cell(row, "ops", point->ops);
    write_number_cell(row, "seconds", point->seconds);
    write_number_cell(row, "bytes_per_s", point->bytes_per_s);
    write_number_cell(row, "ops_per_s", point->ops_per_s);
    write_text_cell(row, "metric", metric_names[point->metric]);
    write_number_cell(row, "interval_low", point_get_interval(point).low);
    write_number_cell(row, "interval_high", point_get_interval(point).high);
    write_text_cell(row, "steady", point->steady.is_present ? value_from_bool(point->steady.value).text : "");
    write_number_cell(row, "latency_min_ns", point->latency_ns.min);
    write_number_cell(row, "latency_mean_ns", point->latency_ns.mean);
    write_number_cell(row, "latency_p50_ns", point->latency_ns.p50);
    write_number_cell(row, "latency_p90_ns", point->latency_ns.p90);
    write_number_cell(row, "latency_p99_ns", point->latency_ns.p99);
    write_number_cell(row, "latency_p999_ns", point->latency_ns.p999);
    write_number_cell(row, "latency_max_ns", point->latency_ns.max);
    write_number_cell(row, "ceiling", point->ceiling);
    write_number_cell(row, "cached_fraction", point->cached_fraction);
    write_text_cell(row, "route_taken", point->route);
    write_text_cell(row, "reason", point->reason);
    write_text_cell(row, "key", point->key);
    write_number_cell(row, "sustained_bytes_per_s", point_get_bytes_per_s(point));
    write_number_cell(row, "sustained_ops_per_s", point_get_value_for_metric(point, METRIC_OPS));
    write_number_cell(row, "burst_bytes_per_s", point->burst_bytes_per_s);
    write_number_cell(row, "burst_ops_per_s", point->burst_ops_per_s);
    write_integer_cell(row, "burst_bytes", point->burst_bytes);
    write_number_cell(row, "max_stall_ns", point->max_stall_ns);
    write_number_cell(row, "cached_op_fraction", point->cached_op_fraction);
    write_number_cell(row, "samples_per_s", point->samples_per_s);
    write_number_cell(row, "accelerator_utilization", point->accelerator_utilization);
    write_number_cell(row, "batch_wait_mean_ns", point->batch_wait_ns.mean);
    write_number_cell(row, "batch_wait_p99_ns", point->batch_wait_ns.p99);
    write_text_cell(row, "bottleneck", loader_bottleneck_names[point->bottleneck]);
    write_number_cell(row, "pass_seconds", point->pass_seconds);
    write_number_cell(row, "full_size_seconds", point->full_size_seconds);
    write_number_cell(row, "training_lost_fraction", point->training_lost_fraction);
    write_text_cell(row, "checksum", point->checksum);
}

static void write_row(struct results_csv_row row, const struct run_record *run, const struct point *point,
                      const struct value_map *all_params)
{
    csv_write_text_cell(row.out, row.is_header ? "source" : run->source_path);
    write_text_cell(&row, "run", run->id);
    write_text_cell(&row, "started", run->started);
    write_text_cell(&row, "test", point->test);
    write_text_cell(&row, "hop", point->hop);
    write_text_cell(&row, "step", point->step);
    write_text_cell(&row, "path", point->path);
    write_text_cell(&row, "hosts", string_list_join(&point->hosts, " "));
    LIST_FOR_EACH(all_params, param) {
        struct value value = value_map_get(&point->params, param->name);
        if (value.kind != VALUE_NUMBER)
            write_text_cell(&row, param->name, value_join_elements(value, " "));
        else if (begin_cell(&row, param->name))
            fputs(value.text, row.out);
    }
    row.reserved_titles = all_params;
    write_metric_cells(&row, point);
    fputc('\n', row.out);
}

bool results_write_csv_report(const struct report *report, const struct record_list *records, struct error *)
{
    AUTO_FREE_LIST struct value_map all_params = {};
    FOR_EACH_RECORD(records, point, point)
        value_map_merge(&all_params, &point->params);
    const struct run_record *run = &(struct run_record){};
    write_row((struct results_csv_row){report->out, .is_header = true}, run, &(struct point){}, &all_params);
    FOR_EACH_POINTER(records, record) {
        run = RECORD_AS(run_record, record) ?: run;
        if (record->type == RECORD_POINT)
            write_row((struct results_csv_row){report->out}, run, RECORD_AS(point, record), &all_params);
    }
    return true;
}
