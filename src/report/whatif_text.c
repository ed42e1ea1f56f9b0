#include "report/text_sections.h"

#include "base/text.h"
#include "base/units.h"
#include "report/table.h"

#include <math.h>

// Returns "1.20 s", or "1.20 s to 3.40 s" unless `min_seconds` is NAN. Interned.
static const char *format_duration_range(double min_seconds, double seconds)
{
    if (isnan(min_seconds))
        return text_intern(format_seconds(seconds).text);
    return text_intern_format("%s to %s", format_seconds(min_seconds).text, format_seconds(seconds).text);
}

static void add_timing_row(struct report_table *table, const char *label, double min_seconds, double seconds,
                           const char *preposition, const char *detail)
{
    if (isnan(seconds))
        return;
    table_add_text_cell(table, label);
    table_add_text_cell(table, format_duration_range(min_seconds, seconds));
    table_add_cell(table, "%s%s", preposition, detail ?: "");
}

static void print_timing_table(const struct whatif_record *whatif, FILE *out)
{
    struct report_table *table = table_create_with_columns(",>,");
    add_timing_row(table, "Recorded", NAN, whatif->recorded_seconds, "", "");
    add_timing_row(table, "Replayed", whatif->replayed_range.low, whatif->replayed_seconds, "in ", whatif->dir);
    add_timing_row(table, "Fixed", whatif->fixed_range.low, whatif->fixed_seconds, "with ", whatif->change);
    table_print_and_free(table, out, 5);
}

static void print_outcome(const struct whatif_record *whatif, FILE *out)
{
    if (whatif->status == STATUS_PLANNED)
        print_escaped_line(out, "   Would try %s%s%s.", whatif->change ?: "", whatif->dir ? ", in " : "",
                           whatif->dir ?: "");
    if (whatif->reason)
        print_escaped_line(out, "   Not measured: %s.", whatif->reason);
    if (whatif->outcome == WHATIF_UNPREDICTABLE)
        fputs("   The replay does not reproduce the recorded time, so iohop cannot predict this fix.\n", out);
    if (whatif->outcome == WHATIF_NO_GAIN)
        fputs("   This fix does not help here.\n", out);
    if (!isnan(whatif->expected_run_seconds))
        print_escaped_line(out, "   Expect the run to take %s, where it took %s%s.",
                           format_duration_range(whatif->expected_run_range.low, whatif->expected_run_seconds),
                           format_seconds(whatif->run_seconds).text,
                           whatif->moved.value ? ", if these files move to that storage too" : "");
    if (whatif->basis)
        print_escaped_line(out, "   Based on %s.", whatif->basis);
    if (whatif->outcome == WHATIF_NO_GAIN)
        return;
    print_escaped_line(out, "   Fix: %s", whatif->fix ?: "");
    if (whatif->paste)
        print_escaped_line(out, "       %s", whatif->paste);
}

void whatif_print_text(const struct record_list *records, FILE *out)
{
    int count = 0;
    FOR_EACH_RECORD(records, whatif_record, whatif) {
        const char *call_site = whatif->site.label;
        fputs(count++ ? "\n" : "", out);
        print_escaped_line(out, "%d. %s%s%s%s%s", count, whatif->finding ?: "", call_site ? " in " : "",
                           call_site ?: "", whatif->path ? ", on " : "", whatif->path ?: "");
        print_escaped_line(out, "   %s", whatif->evidence ?: "");
        print_timing_table(whatif, out);
        print_outcome(whatif, out);
        LIST_FOR_EACH(&whatif->notes, note)
            print_escaped_line(out, "   Note: %s.", *note);
    }
}
