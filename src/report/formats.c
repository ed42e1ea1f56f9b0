#include "report/formats.h"

#include "base/option.h"
#include "base/text.h"
#include "machine/output.h"
#include "profile/darshan/export.h"
#include "report/page/images.h"
#include "report/page/profile_page.h"
#include "report/page/results_page.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

[[nodiscard]] static bool write_results_text(const struct report *report, const struct record_list *records,
                                             struct error *)
{
    results_print_text(records, report->out);
    return true;
}

[[nodiscard]] static bool write_results_json(const struct report *report, const struct record_list *records,
                                             struct error *)
{
    FOR_EACH_POINTER(records, record) {
        AUTO_FREE char *line = record_serialize_line(record);
        fprintf(report->out, "%s\n", text_escape_json_controls(line));
    }
    return true;
}

[[nodiscard]] static bool write_profile_darshan(const struct report *report, const struct profile *profile,
                                                struct error *err)
{
    FILE *log = darshan_export_profile(profile, DARSHAN_ZLIB, err);
    if (!log)
        return false;
    char buffer[1 << 16];
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, log));)
        fwrite(buffer, 1, size, report->out);
    bool copied = !ferror(log) || raise_error(err, "cannot read the temporary Darshan log: %m");
    fclose(log);
    size_t sampled_count = 0;
    for (size_t i = 0; i < profile->file_count; i++)
        sampled_count += profile->files[i].is_sampled && profile->files[i].record_count;
    if (sampled_count)
        print_notice("the log lacks the call counts of sampled files (%zu), and their bytes and times are estimates",
                     sampled_count);
    if (profile->incomplete)
        print_notice("the profile is incomplete, so darshan-parser will require --show-incomplete");
    return copied;
}

static const struct report_format formats[] = {
    {"text", CHOICES("txt"), profile_write_text_report, jobs_write_text_report, write_results_text, .has_notes = true},
    {"json", CHOICES("json", "jsonl"), profile_write_json_report, jobs_write_json_report, write_results_json,
     .results_source = RESULTS_KEEP_SOURCE, .has_notes = true},
    {"csv", CHOICES("csv"), profile_write_csv_report, jobs_write_csv_report, results_write_csv_report},
    {"html", CHOICES("html", "htm"), .is_page = true, .has_notes = true},
    {"svg", CHOICES("svg"), .is_page = true, .is_image = true},
    {"png", CHOICES("png"), .is_page = true, .is_image = true, .is_binary = true},
    {"prometheus", CHOICES("prom"), .write_results = results_write_prometheus_metrics},
    {"darshan", CHOICES("darshan"), write_profile_darshan, .is_binary = true},
    {"perfetto", CHOICES("perfetto", "pftrace"), profile_write_perfetto_trace},
};

static const struct report_format *find_format_by_extension(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(formats); i++)
        for (const char *const *extension = formats[i].extensions; *extension; extension++)
            if (!strcasecmp(dot + 1, *extension))
                return &formats[i];
    return &formats[0];
}

const struct report_format *report_find_format(const char *name, const char *path, struct error *err)
{
    if (!name)
        return find_format_by_extension(path ?: "");
    AUTO_FREE char *names = nullptr;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!strcasecmp(name, formats[i].name))
            return &formats[i];
        text_append(&names, ", ", "%s", formats[i].name);
    }
    raise_usage_error(err, "--format: '%s' is not one of %s", name, names);
    return nullptr;
}

// Images are written to a directory if `report->path` is one, or does not exist and has no extension.
static bool is_directory_output(const struct report *report, const struct report_format *format)
{
    struct stat status;
    if (!format->is_image || !report->path)
        return false;
    return stat(report->path, &status) == 0 ? S_ISDIR(status.st_mode) : !strchr(basename(report->path), '.');
}

bool report_check_output(const struct report *report, const struct report_format *format, struct error *err)
{
    if (format->is_image && !image_check_support(format->is_binary, err))
        return false;
    if (!report->path)
        return !format->is_binary || !isatty(STDOUT_FILENO) ||
               raise_usage_error(err, "the %s format is binary; specify an output file with -o", format->name);
    return is_directory_output(report, format) || output_validate_path(report->path, report->force, err);
}

[[nodiscard]] static bool check_format_supports_input(const struct report_format *format,
                                                      const struct report_input *input, struct error *err)
{
    if (format->is_page)
        return true;
    if (input->results)
        return format->write_results ||
               raise_usage_error(err, "the %s format is for profiles, not results", format->name);
    if (!format->write_profile)
        return raise_usage_error(err, "the %s format is for results, not profiles", format->name);
    return input->profile || format->write_jobs ||
           raise_usage_error(err,
                             "the %s format shows one run, but the input has %zu jobs; specify one job, or add --group "
                             "workflow",
                             format->name, input->jobs->job_count);
}

[[nodiscard]] static bool write_input_in_format(const struct report *report, const struct report_format *format,
                                                const struct report_input *input, struct error *err)
{
    static char buffer[1 << 16];
    if (input->profile && input->profile->part.is_approximate && !format->has_notes)
        print_notice("the selection is approximate; --format text shows the cause");
    if (report->out)
        setvbuf(report->out, buffer, _IOFBF, sizeof buffer);
    if (!format->is_page)
        return input->results   ? format->write_results(report, input->results, err)
               : input->profile ? format->write_profile(report, input->profile, err)
                                : format->write_jobs(report, input->jobs, err);
    struct page *page = input->results   ? page_create_from_results(input->results)
                        : input->profile ? page_create_from_profile(input->profile, nullptr, err)
                                         : page_create_from_jobs(input->jobs);
    if (!page)
        return false;
    bool written = true;
    if (format->is_image)
        written = image_write_charts(report, page, format->is_binary, err);
    else
        page_write_html(page, report->out);
    page_free_document(page);
    return written;
}

bool report_write_output(struct report report, const struct report_format *format, const struct report_input *input,
                         struct error *err)
{
    if (!check_format_supports_input(format, input, err))
        return false;
    if (is_directory_output(&report, format)) {
        report.out = nullptr;
        return write_input_in_format(&report, format, input, err);
    }
    if (report.path)
        return (report.out = output_create_file(report.path, report.force, err)) &&
               output_close_or_remove_file(report.out, report.path, write_input_in_format(&report, format, input, err),
                                           err);
    struct stat status;
    if (report.out != stdout || fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode))
        return write_input_in_format(&report, format, input, err);
    report.out = output_open_stream(dup(STDOUT_FILENO)); // so that a full disk is reported as such
    bool written = write_input_in_format(&report, format, input, err);
    return output_close_file(report.out, "to standard output", written ? err : IGNORE_ERROR) && written;
}
