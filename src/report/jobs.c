// Reports of a job collection, with a row for each job.
#include "base/clock.h"
#include "base/text.h"
#include "measure/json.h"
#include "measure/value.h"
#include "report/csv.h"
#include "report/profile.h"
#include "report/profile_cells.h"

#include <string.h>

static void add_job_row(struct report_table *table, const struct collection_job *job)
{
    const char *command = job->command ?: "";
    AUTO_FREE char *program = xasprintf("%.*s", (int)strcspn(command, " "), command);
    struct io_usage usage = job->kernel;
    usage.ns = job->slowest_ns;
    table_add_usage_cells(table, &usage);
    table_add_numeric_cell(table, job->seconds, format_seconds(job->seconds).text);
    table_add_integer_cell(table, job->rank_count, cell_format_count);
    table_add_integer_cell(table, job->id, cell_format_count);
    table_add_text_cell(table, cell_format_date((time_t)job->start_seconds).text);
    table_add_text_cell(table, basename(program));
    AUTO_FREE char *path = xstrdup(job->path);
    if (job->log_count > 1)
        text_append(&path, " ", "and %s more", cell_format_count(job->log_count - 1).text);
    table_add_cell(table, "%s%s", path, job->incomplete ? " (incomplete)" : "");
}

struct report_table *jobs_build_table(const struct profile_collection *jobs)
{
    struct report_table *table =
        table_create_with_columns(">I/O time," USAGE_COLUMNS ",>Run time,>Ranks,>Job,Started,Program,Path");
    for (size_t i = 0; i < jobs->job_count; i++)
        add_job_row(table, &jobs->jobs[i]);
    return table;
}

bool jobs_write_text_report(const struct report *report, const struct profile_collection *jobs, struct error *)
{
    fprintf(report->out, "%zu job%s, by the I/O time of the slowest process\n\n", jobs->job_count,
            jobs->job_count == 1 ? "" : "s");
    table_print_and_free(jobs_build_table(jobs), report->out, 0);
    return true;
}

static struct value make_counter_value(int64_t counter)
{
    return counter == ABSENT ? (struct value){} : value_from_integer(counter);
}

// The JSON members and CSV columns of a job. An absent value is written as null, or as an empty cell.
struct job_fields {
    struct named_value items[14];
};

static struct job_fields get_job_fields(const struct collection_job *job)
{
    return (struct job_fields){{
        {"path", value_from_string(job->path)},
        {"command", value_from_string(job->command)},
        {"job_id", make_counter_value(job->id)},
        {"uid", make_counter_value(job->uid)},
        {"started", make_counter_value((int64_t)job->start_seconds)},
        {"logs", make_counter_value(job->log_count)},
        {"ranks", make_counter_value(job->rank_count)},
        {"seconds", value_from_number(job->seconds)},
        {"io_seconds", value_from_number((double)job->slowest_ns / NS_PER_S)},
        {"reads", make_counter_value(job->kernel.calls[DIRECTION_READ])},
        {"writes", make_counter_value(job->kernel.calls[DIRECTION_WRITE])},
        {"bytes_read", make_counter_value(job->kernel.bytes[DIRECTION_READ])},
        {"bytes_written", make_counter_value(job->kernel.bytes[DIRECTION_WRITE])},
        {"complete", value_from_bool(!job->incomplete)},
    }};
}

bool jobs_write_json_report(const struct report *report, const struct profile_collection *jobs, struct error *)
{
    fprintf(report->out, "{\"unreadable\":%zu,\"jobs\":[", jobs->unreadable_count);
    for (size_t i = 0; i < jobs->job_count; i++) {
        struct job_fields fields = get_job_fields(&jobs->jobs[i]);
        AUTO_UNREF json_object *row = json_object_new_object();
        for (size_t j = 0; j < COUNT_OF(fields.items); j++)
            json_object_object_add(row, fields.items[j].name, value_encode_json(fields.items[j].value));
        fprintf(report->out, "%s\n%s", i ? "," : "", json_serialize_line(row));
    }
    fputs("]}\n", report->out);
    return true;
}

static void write_csv_row(FILE *out, const struct job_fields *fields, bool is_header)
{
    for (size_t i = 0; i < COUNT_OF(fields->items); i++) {
        csv_write_text_cell(out, is_header ? fields->items[i].name : fields->items[i].value.text);
        fputc(i + 1 < COUNT_OF(fields->items) ? ',' : '\n', out);
    }
}

bool jobs_write_csv_report(const struct report *report, const struct profile_collection *jobs, struct error *)
{
    for (size_t i = 0; i < jobs->job_count; i++) {
        struct job_fields fields = get_job_fields(&jobs->jobs[i]);
        if (i == 0)
            write_csv_row(report->out, &fields, true);
        write_csv_row(report->out, &fields, false);
    }
    return true;
}
