// The text report of a profile: the findings first, then the I/O time breakdown.
#include "report/findings.h"
#include "report/profile.h"
#include "report/profile_tables.h"
#include "report/time_tables.h"

constexpr int SUMMARY_ROWS = 3;

static void print_notes(const struct profile *profile, const struct profile_summary *summary, FILE *out)
{
    const char *stdio_note = profile_get_stdio_note(profile, summary);
    if (profile->note_count || stdio_note)
        fputc('\n', out);
    for (size_t i = 0; i < profile->note_count; i++)
        print_escaped_line(out, "%s", profile->notes[i]);
    if (stdio_note)
        print_escaped_line(out, "%s", stdio_note);
}

void profile_print_summary(const struct profile *profile, FILE *out)
{
    struct profile_summary summary = profile_summarize(profile);
    struct findings *findings = findings_analyze_profile(profile);
    findings_print_text(findings, SUMMARY_ROWS, out);
    fprintf(out, "%s\n", profile_format_totals(profile, &summary, "\n"));
    titled_table_print_and_free(time_build_breakdown_table(profile, &findings->breakdown, SUMMARY_ROWS), out);
    findings_free(findings);
    titled_table_print_and_free(profile_build_layer_table(profile, &summary), out);
    titled_table_print_and_free(profile_build_file_table(profile, SUMMARY_ROWS), out);
    print_notes(profile, &summary, out);
}

bool profile_write_text_report(const struct report *report, const struct profile *profile, struct error *)
{
    FILE *out = report->out;
    size_t max_rows = report->max_rows ? (size_t)report->max_rows : SIZE_MAX;
    struct profile_summary summary = profile_summarize(profile);
    struct findings *findings = findings_analyze_profile(profile);
    constexpr int MAX_COMMAND_LENGTH = 400; // Java command lines can be very long; JSON output is not truncated
    print_escaped_line(out, "%s", profile_format_command(profile, MAX_COMMAND_LENGTH));
    print_escaped_line(out, "%s", profile_format_origin(profile));
    if (profile->part.description)
        print_escaped_line(out, "%s", profile_format_selection(profile));
    fputc('\n', out);
    findings_print_text(findings, max_rows, out);
    fprintf(out, "%s\n", profile_format_totals(profile, &summary, "\n"));
    titled_table_print_and_free(time_build_breakdown_table(profile, &findings->breakdown, max_rows), out);
    titled_table_print_and_free(time_build_line_table(profile, &findings->breakdown, max_rows), out);
    titled_table_print_and_free(findings_build_phase_table(findings, max_rows), out);
    findings_free(findings);
    titled_table_print_and_free(profile_build_layer_table(profile, &summary), out);
    titled_table_print_and_free(profile_build_request_table(profile, &summary), out);
    titled_table_print_and_free(profile_build_file_table(profile, max_rows), out);
    for (size_t i = 0; i < USAGE_TABLE_COUNT; i++)
        titled_table_print_and_free(profile_build_usage_table(profile, i, max_rows), out);
    print_notes(profile, &summary, out);
    return true;
}
