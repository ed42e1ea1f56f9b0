#include "report/results.h"

#include "report/cluster_text.h"
#include "report/points_text.h"
#include "report/text_sections.h"

// Points with the same key (those of one check or one sweep) share a section.
static const char *format_section_key(const struct point *point, int run_number)
{
    if (point->hop)
        return text_intern_format("check %d", run_number);
    return text_intern_format("sweep %d %s %s %s", run_number, point->test ?: "", point->step ?: "", point->path ?: "");
}

static void print_point_tables(const struct record_list *records, FILE *out)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups sections = {};
    int run_number = 0;
    FOR_EACH_POINTER(records, record) {
        const struct point *point = RECORD_AS(point, record);
        run_number += record->type == RECORD_RUN;
        if (point)
            point_groups_add(&sections, format_section_key(point, run_number), point);
    }
    LIST_FOR_EACH(&sections, section) {
        fputs(section > sections.items ? "\n" : "", out);
        (section->points.items[0]->hop ? check_print_tables : sweep_print_table)(&section->points, out);
        layers_print_table(&section->points, out);
    }
}

static void print_conclusions(const struct record_list *records, FILE *out)
{
    static const char *const prefixes[] = {
        [VERDICT_NONE] = "Warning: ", [VERDICT_OK] = "", [VERDICT_WARN] = "Warning: ", [VERDICT_FAIL] = "FAIL: "};
    size_t line_count = 0;
    FOR_EACH_POINTER(records, record) {
        const struct absent_record *absent = RECORD_AS(absent_record, record);
        const struct verdict *verdict = RECORD_AS(verdict, record);
        if ((absent || verdict) && line_count++ == 0)
            fputc('\n', out);
        if (absent)
            print_escaped_line(out, "%s", absent_format_text(absent));
        if (verdict)
            print_escaped_line(out, "%s%s", prefixes[verdict->level], verdict->text ?: "");
    }
}

void results_print_text(const struct record_list *records, FILE *out)
{
    const struct plan_record *plan = RECORD_AS(plan_record, record_list_get(records, 1));
    if (plan && plan->description) {
        print_escaped_line(out, "%s: %s", plan->name ?: "", plan->description);
        fputc('\n', out);
    }
    (cluster_has_multi_node_results(records) ? cluster_print_table : print_point_tables)(records, out);
    net_print_rankings(records, out);
    whatif_print_text(records, out);
    print_conclusions(records, out);
}
