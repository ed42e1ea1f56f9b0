#include "report/compare_text.h"

#include "advice/point_match.h"
#include "report/table.h"
#include "report/variation.h"

#include <math.h>

static const struct {
    const char *summary, *cell;
} outcome_texts[] = {
    [OUTCOME_FAILED] = {"newly failed", "failed"}, [OUTCOME_WORSE] = {"worse", "worse"},
    [OUTCOME_BETTER] = {"better", "better"},       [OUTCOME_SAME] = {"unchanged", ""},
    [OUTCOME_UNKNOWN] = {"unknown", "unknown"},
};

// The comparison must have a change.
static void print_summary_line(const struct comparison *comparison, FILE *out)
{
    const struct change *first = comparison->changes.items;
    size_t missing_count = comparison_count_missing_points(comparison),
           point_count = comparison->changes.count + comparison->only_old.count;
    bool is_conclusive = comparison_count_outcomes(comparison, OUTCOME_UNKNOWN) == 0 && comparison->only_old.count == 0;
    fputs(comparison_has_regression(comparison) ? "Regression" : is_conclusive ? "No regression" : "Inconclusive", out);
    if (!first->point) {
        fprintf(out, ": I/O time went from %s to %s.\n", change_format_value(first, first->old).text,
                change_format_value(first, first->new).text);
        return;
    }
    fprintf(out, ": of %zu point%s", point_count, point_count == 1 ? "" : "s");
    for (enum change_outcome outcome = OUTCOME_FAILED; outcome <= OUTCOME_UNKNOWN; outcome++)
        if (comparison_count_outcomes(comparison, outcome) > 0)
            fprintf(out, ", %zu %s", comparison_count_outcomes(comparison, outcome), outcome_texts[outcome].summary);
    if (missing_count > 0)
        fprintf(out, ", %zu missing", missing_count);
    if (missing_count < comparison->only_old.count)
        fprintf(out, ", %zu not comparable", comparison->only_old.count - missing_count);
    fputs(".\n", out);
}

static void add_change_cells(struct report_table *table, const struct change *change)
{
    table_add_text_cell(table, change_format_value(change, change->old).text);
    table_add_text_cell(table, change_format_value(change, change->new).text);
    table_add_cell(table, isfinite(change->ratio) ? "%.3f" : "-", change->ratio);
    table_add_cell(table, isnan(change->interval.low) ? "-" : "%.3g to %.3g", change->interval.low,
                   change->interval.high);
    if (change->reason)
        table_add_cell(table, "%s: %s", outcome_texts[change->outcome].cell, change->reason);
    else
        table_add_text_cell(table, outcome_texts[change->outcome].cell);
}

// Labels a point with its test and the dimensions that vary, and any other change with its key.
static void print_changes(const struct comparison *comparison, FILE *out)
{
    AUTO_FREE_LIST struct point_list points = {};
    LIST_FOR_EACH(&comparison->changes, change)
        if (change->point)
            point_list_append(&points, change->point);
    AUTO_FREE_VARIATION struct variation variation = variation_analyze_points(&points, (struct string_list){});
    struct report_table *table = table_create_with_columns(",>old,>new,>new/old,>interval,");
    size_t point_index = 0;
    LIST_FOR_EACH(&comparison->changes, change) {
        if (change->point)
            table_add_cell(table, "%s %s", change->point->test ?: "",
                           variation_format_label(&variation, variation_get_all_dimensions(&variation), point_index++));
        else
            table_add_text_cell(table, change->key);
        add_change_cells(table, change);
    }
    fputc('\n', out);
    table_print_and_free(table, out, 2);
}

static void print_unmatched_points(const struct unmatched_point_list *points, const char *side, FILE *out)
{
    if (points->count > 0)
        fprintf(out, "\nOnly in the %s run\n", side);
    LIST_FOR_EACH(points, unmatched) {
        print_escaped_line(out, "  %s", match_get_point_key(unmatched->point));
        if (unmatched->option)
            print_escaped_line(out, "    not comparable: %s; %s restores it", unmatched->reason, unmatched->option);
        else if (unmatched->reason)
            print_escaped_line(out, "    missing: %s", unmatched->reason);
    }
}

static void print_differences(const struct fact_difference_list *differences, FILE *out)
{
    struct report_table *table = table_create_with_columns(",only old,only new");
    LIST_FOR_EACH(differences, difference) {
        table_add_text_cell(table, difference->name);
        table_add_list_cell(table, difference->old.items, difference->old.count);
        table_add_list_cell(table, difference->new.items, difference->new.count);
    }
    table->title = "Other differences";
    titled_table_print_and_free(table, out);
}

void comparison_print_text(const struct comparison *comparison, FILE *out)
{
    if (comparison->changes.count > 0) {
        print_summary_line(comparison, out);
        print_changes(comparison, out);
    } else {
        fputs("The runs have no point in common.\n", out);
    }
    print_unmatched_points(&comparison->only_old, "old", out);
    print_unmatched_points(&comparison->only_new, "new", out);
    print_differences(&comparison->differences, out);
}
