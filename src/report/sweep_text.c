#include "report/text_sections.h"

#include "base/text.h"
#include "report/points_text.h"

#include <string.h>

static void print_sweep_heading(const struct point_list *points, FILE *out)
{
    constexpr int MAX_LINE_WIDTH = 90;
    const struct point *first = points->items[0], *point_with_path = &(struct point){};
    int64_t total_volume = 0;
    FOR_EACH_POINTER(points, point) {
        point_with_path = point->path ? point : point_with_path;
        total_volume = MAX(total_volume, point->total_volume);
    }
    AUTO_FREE char *title = first->step ? xasprintf("%s:", first->step) : nullptr;
    text_append(&title, " ", "%s", points_format_title(first->test ?: "points", point_with_path));
    if (total_volume > 0)
        text_append(&title, ", ", "%s of files in total", format_bytes((double)total_volume).text);
    print_escaped_line(out, "%s", title);

    AUTO_FREE char *common_params = points_format_common_params(points, MAX_LINE_WIDTH);
    for (char *remaining = common_params; remaining;)
        print_escaped_line(out, "  %s", strsep(&remaining, "\n"));
    net_print_endpoints(points, out);
    fputc('\n', out);
}

static bool are_all_skipped_for_reason(const struct point_list *points, const char *reason)
{
    FOR_EACH_POINTER(points, point)
        if (point->status != STATUS_SKIPPED || !text_equals(point->reason, reason))
            return false;
    return true;
}

void sweep_print_table(const struct point_list *points, FILE *out)
{
    const struct point *first = points->items[0];
    if (first->step && first->reason && are_all_skipped_for_reason(points, first->reason)) {
        print_escaped_line(out, "%s: skipped, with its %zu point(s): %s", first->step, points->count, first->reason);
        return;
    }
    print_sweep_heading(points, out);
    if (!net_print_matrices(points, out))
        table_print_and_free(points_build_table(points, (struct string_list){}), out, 2);
    points_print_notes(points, out);
}
