#include "report/findings.h"

#include "base/text.h"
#include "profile/narrow.h"

static struct short_text format_run_time(const struct findings *findings, double seconds)
{
    return format_seconds(profile_get_run_seconds(findings->analysis.profile, seconds));
}

// A finding on a few files has the path of the costliest, but its numbers are those of all.
static const char *format_path_prefix(const struct finding *finding)
{
    const struct call_stream *dominant = finding->dominant_stream;
    double other_count = finding->calls.file_count - 1;
    if (!finding->path)
        return "";
    if (other_count < 1 || !dominant || finding->path != dominant->file_scope.file->path ||
        dominant->file_scope.file->rolled_up)
        return text_intern_format("%s, ", finding->path);
    return text_intern_format("%s and %.0f other file%s, ", finding->path, other_count, other_count > 1 ? "s" : "");
}

struct finding_text finding_format_text(const struct findings *findings, size_t index)
{
    const struct finding *finding = &findings->items[index];
    AUTO_FREE char *site = finding->call_site ? call_site_format_label(finding->call_site) : nullptr;
    AUTO_FREE char *caveats = xstrdup("");
    if (finding->is_upper_bound)
        text_append(&caveats, " ", "Other work continues meanwhile, so a fix saves only the time that the run waits.");
    if (finding->call_site && !finding->call_site->line && finding->program.language > LANGUAGE_JAVA &&
        !profile_is_system_path(finding->call_site->module ?: "/usr/"))
        text_append(
            &caveats, " ",
            "The call site has no debug line information, so its module and offset are shown; compile with -g.");
    return (struct finding_text){
        text_intern_format("%s: %s%s, %.0f%% of the run%s%s", finding_get_id(finding->kind),
                           finding->is_upper_bound ? "up to " : "", format_seconds(finding->seconds).text,
                           100 * finding->seconds / findings->analysis.run_seconds, site ? ", in " : "", site ?: ""),
        text_intern_format("%sfrom %s to %s", format_path_prefix(finding),
                           format_run_time(findings, finding->start).text,
                           format_run_time(findings, finding->end).text),
        text_intern(caveats),
    };
}

static void print_finding(const struct findings *findings, size_t index, FILE *out)
{
    struct finding_text text = finding_format_text(findings, index);
    fputc('\n', out);
    print_escaped_line(out, "%3zu. %s", index + 1, text.title);
    print_escaped_line(out, "     %s", text.location);
    print_escaped_line(out, "     %s", findings->items[index].evidence);
    print_escaped_line(out, "     Fix: %s", findings->items[index].fix);
    if (*text.caveats)
        print_escaped_line(out, "     %s", text.caveats);
}

const char *findings_format_summary(const struct findings *findings)
{
    AUTO_FREE char *summary = findings_format_headline(findings);
    if (findings->count == 0 && findings_is_io_significant(findings))
        text_append(&summary, " ", "No I/O problem was detected.");
    return text_intern(summary);
}

void findings_print_text(const struct findings *findings, size_t max_count, FILE *out)
{
    print_escaped_line(out, "%s", findings_format_summary(findings));
    for (size_t i = 0; i < MIN(findings->count, max_count); i++)
        print_finding(findings, i, out);
    if (findings->count > max_count)
        fprintf(out, "\n     And %zu more: 'iohop report --top 0' shows all.\n", findings->count - max_count);
    if (findings->count > 0)
        fputc('\n', out);
}

static size_t count_longer_phases(const struct findings *findings, const struct io_phase *phase)
{
    size_t longer_count = 0;
    for (const struct io_phase *other = findings->phases; other < findings->phases + findings->phase_count; other++)
        longer_count += other->seconds > phase->seconds || (other->seconds == phase->seconds && other < phase);
    return longer_count;
}

struct report_table *findings_build_phase_table(const struct findings *findings, size_t max_count)
{
    struct report_table *table = table_create_with_columns(">From,>To,>In calls,Pattern,Site,Path");
    for (const struct io_phase *phase = findings->phases; phase < findings->phases + findings->phase_count; phase++) {
        if (findings->phase_count < 2 || count_longer_phases(findings, phase) >= max_count)
            continue;
        AUTO_FREE char *site = phase->call_site ? call_site_format_label(phase->call_site) : nullptr;
        table_add_numeric_cell(table, phase->start, format_run_time(findings, phase->start).text);
        table_add_numeric_cell(table, phase->end, format_run_time(findings, phase->end).text);
        table_add_numeric_cell(table, phase->seconds, format_seconds(phase->seconds).text);
        table_add_text_cell(table, phase->pattern);
        table_add_text_cell(table, site);
        table_add_text_cell(table, phase->path);
    }
    table->title = profile_format_table_title("Phases", max_count, findings->phase_count);
    return table;
}
