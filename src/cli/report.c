// iohop report: shows results, profiles and Darshan logs in any format.
#include "cli/command.h"
#include "cli/input.h"
#include "profile/narrow.h"

struct report_options {
    const char *format;
    enum log_grouping group;
    struct profile_filter filter;
    struct report report;
};

#define FIELD(name) offsetof(struct report_options, name)

static const struct option_spec report_options[] = {
    {"format", OPTION_TEXT, FIELD(format),
     "text, json, csv, html, svg, png, prometheus, darshan or perfetto (default: from the output's "
     "extension, else text)",
     .value_name = "FORMAT"},
    {"output", OPTION_TEXT, FIELD(report.path),
     "Write to this file instead of standard output; for svg and png, a directory gets one file per chart",
     .short_name = 'o', .value_name = "FILE"},
    {"force", OPTION_FLAG, FIELD(report.force), "Replace an existing output"},
    {"top", OPTION_COUNT, FIELD(report.max_rows), "Rows in each table of a profile's text; 0 shows all",
     .default_text = "10"},
    {"detail", OPTION_FLAG, FIELD(report.detail),
     "Include every counter and histogram of each file in a profile's JSON"},
    {"by", OPTION_CHOICE, FIELD(report.grouping), "The grouping of the rows in a profile's CSV", .default_text = "file",
     .choices = CHOICES("file", "layer", "folder", "rank", "site", "time")},
    {"group", OPTION_CHOICE, FIELD(group), "Show many logs as one workflow, or as a table of jobs",
     .default_text = "auto", .choices = CHOICES("auto", "workflow", "jobs")},
    {"from-time", OPTION_SECONDS, FIELD(filter.from_seconds), "Show a profile from this time after the run's start"},
    {"to-time", OPTION_SECONDS, FIELD(filter.to_seconds), "Show a profile up to this time after the run's start"},
    {"path", OPTION_TEXT_LIST, FIELD(filter.paths),
     "Show only a profile's files that match this pattern, or are in this directory; may be repeated",
     .value_name = "GLOB"},
    {"process", OPTION_TEXT_LIST, FIELD(filter.processes),
     "Show only the processes with this PID, or else this rank or program name; may be repeated",
     .value_name = "PID|RANK|NAME"},
    {},
};

[[nodiscard]] static bool narrow_input(const struct report_input *input, const struct profile_filter *filter,
                                       struct error *err)
{
    static const char options[] = "--from-time, --to-time, --path and --process";
    if (!profile_filter_is_set(filter))
        return true;
    if (input->results)
        return raise_usage_error(err, "%s are for profiles and Darshan logs, not results", options);
    if (input->jobs)
        return raise_usage_error(err,
                                 "%s narrow one run, but the input has %zu jobs; specify one job, or add --group "
                                 "workflow",
                                 options, input->jobs->job_count);
    return profile_narrow(input->profile, filter, err);
}

static int run_report_command(const struct invocation *invocation)
{
    struct report_options options = {.report.out = stdout};
    settings_fill_struct(invocation->settings, report_options, &options);
    struct error err;
    struct loaded_input input = {};
    const struct report_format *format = report_find_format(options.format, options.report.path, &err);
    bool ok = format &&
              (invocation->operand_count ||
               raise_usage_error(&err, "specify a results file, a profile, a Darshan log or a directory")) &&
              profile_filter_validate(&options.filter, &err) && report_check_output(&options.report, format, &err) &&
              input_load_paths(invocation->operands, invocation->operand_count, options.group, format->results_source,
                               &input, &err) &&
              narrow_input(&input.content, &options.filter, &err) &&
              report_write_output(options.report, format, &input.content, &err);
    input_free(&input);
    return ok ? EXIT_OK : error_print(&err);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show results, profiles or Darshan logs",
    .operands = "FILE...",
    .details = "A directory is searched recursively. The logs of one workflow are merged into one report, and those "
               "of separate jobs are listed in a table, sorted by I/O time. For a directory with the results of a "
               "plan's repeats, the report shows their median and spread.",
    .options = OPTION_TABLES(report_options),
    .run = run_report_command,
};
