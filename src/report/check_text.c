#include "report/text_sections.h"

#include "base/text.h"
#include "report/points_text.h"

#include <math.h>

static char *format_point_details(const struct point *point)
{
    char *details = xstrdup("");
    bool is_throughput = point->metric == METRIC_BYTES;
    if (is_throughput && *points_format_ceiling_percent(point).text)
        text_append(&details, ", ", "%s", points_format_ceiling_percent(point).text);
    if (is_throughput && text_equals(point->test, TEST_NET))
        text_append(&details, ", ", "%s", format_bit_rate(point->bytes_per_s).text);
    if (!is_throughput && !isnan(point->latency_ns.mean))
        text_append(&details, ", ", "p50 %s, p99 %s", points_format_latency(point->latency_ns.p50).text,
                    points_format_latency(point->latency_ns.p99).text);
    if (point_is_ok(point) && text_equals(point->verify, PARAM_VERIFY_FULL))
        text_append(&details, ", ", "every byte of %s verified", format_bytes((double)point->bytes).text);
    if (point->again > 0)
        text_append(&details, ", ", "retest %d", (int)point->again);
    points_append_qualifiers(point, &details);
    return details;
}

static void print_hop_table(const struct point_list *points, FILE *out)
{
    struct report_table *table = table_create_with_columns(",>,>,");
    FOR_EACH_POINTER(points, point) {
        if (point_is_hidden(point))
            continue;
        AUTO_FREE char *details = format_point_details(point);
        table_add_cell(table, "%-34s", point->step ?: "");
        table_add_cell(table, "%12s", point_format_result(point).text);
        table_add_text_cell(table, points_format_margin(point).text);
        table_add_text_cell(table, details);
    }
    print_escaped_line(out, "%s", points_format_title(points->items[0]->hop, points->items[0]));
    table_print_and_free(table, out, 2);
    points_print_notes(points, out);
}

void check_print_tables(const struct point_list *points, FILE *out)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups hops = {};
    FOR_EACH_POINTER(points, point)
        points_add_to_hop_group(&hops, point);
    LIST_FOR_EACH(&hops, hop) {
        fputs(hop > hops.items ? "\n" : "", out);
        print_hop_table(&hop->points, out);
    }
}
