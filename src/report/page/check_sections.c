// Page sections of a check: the data path diagram, then a section for each hop.
#include "report/page/results_sections.h"

#include "report/page/pairs.h"
#include "report/page/plots.h"
#include "report/points_text.h"

constexpr int MAX_DETAILED_POINTS = 16; // a hop with more points gets no detail charts

static bool is_data_path_point(const struct point *point)
{
    return point->hop && !point_is_hidden(point) && !point->again &&
           (point->on_path || (point_is_ok(point) && point->ceiling > 0 && point_get_metric(point) == METRIC_BYTES));
}

// Prefers a measured point. `slowest` may be nullptr.
static const struct point *select_slower_point(const struct point *point, const struct point *slowest)
{
    return !point_is_ok(slowest) || point_get_bytes_per_s(point) < point_get_bytes_per_s(slowest) ? point : slowest;
}

// Returns the slowest on-path point of the hop that the bottleneck verdict names, or nullptr.
static const struct point *find_bottleneck(const struct record_list *records)
{
    const char *hop = nullptr;
    const struct point *slowest = nullptr;
    FOR_EACH_RECORD(records, verdict, verdict)
        hop = verdict->bottleneck ? verdict->hop : hop;
    FOR_EACH_RECORD(records, point, point)
        if (point_is_ok(point) && point->on_path && text_equals(point->hop, hop))
            slowest = select_slower_point(point, slowest);
    return slowest;
}

static struct chart_flow describe_flow(const struct point_list *points, const struct point *bottleneck)
{
    const struct point *slowest = points->items[0];
    FOR_EACH_POINTER(points, point)
        slowest = select_slower_point(point, slowest);
    const char *step = slowest->step ?: "";
    AUTO_FREE char *text = xstrdup(point_is_ok(slowest) ? format_byte_rate(point_get_bytes_per_s(slowest)).text
                                                        : point_get_status_name(slowest));
    if (*points_format_ceiling_percent(slowest).text)
        text_append(&text, ", ", "%s", points_format_ceiling_percent(slowest).text);
    return (struct chart_flow){
        .name = points->count > 1 ? text_intern_format("%s (slowest of %zu)", step, points->count) : step,
        .valueText = text_intern(text),
        .throughput = plot_get_point_value(slowest, METRIC_BYTES),
        .ceiling = slowest->ceiling,
        .isOutbound = !value_map_has_string(&slowest->params, PARAM_OP, PARAM_OP_READ) &&
                      !value_map_has_string(&slowest->params, PARAM_DIRECTION, PARAM_DIRECTION_D2H),
        .isBottleneck = slowest == bottleneck,
    };
}

static struct chart_hop describe_hop(const struct point_list *points, const struct point *bottleneck)
{
    const struct point *first = points->items[0];
    const char *detail = first->path ?: value_map_get_string(&first->params, PARAM_TRANSPORT);
    if (text_equals(first->hop, HOP_GPU))
        detail = first->devices.count > 0 ? first->devices.items[0].name : nullptr;
    struct chart_hop hop = {results_get_display_name(first->hop), detail ?: ""};
    AUTO_CLEAR_POINT_GROUPS struct point_groups steps = {};
    FOR_EACH_POINTER(points, point)
        point_groups_add(&steps, point->step ?: "", point);
    LIST_FOR_EACH(&steps, step)
        *LIST_APPEND(&hop.flows) = describe_flow(&step->points, bottleneck);
    return hop;
}

static void add_data_path_panel(struct chart *chart, const struct results_run *run, const char *title)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups hops = {};
    FOR_EACH_RECORD(&run->records, point, point)
        if (is_data_path_point(point))
            points_add_to_hop_group(&hops, point);
    if (hops.count == 0)
        return;
    struct chart_panel *panel =
        chart_add_panel(chart, PANEL_DATA_PATH, title, (struct chart_axis){}, (struct chart_axis){});
    panel->hostLabel = run->start->hosts.count > 1 ? "Each host" : "Host";
    const struct point *bottleneck = find_bottleneck(&run->records);
    LIST_FOR_EACH(&hops, hop)
        *LIST_APPEND(&panel->hops) = describe_hop(&hop->points, bottleneck);
    FOR_EACH_RECORD(&run->records, absent_record, absent)
        *LIST_APPEND(&panel->hops) = (struct chart_hop){results_get_display_name(absent->hop ?: ""), "absent"};
}

void page_add_data_path_section(struct page *page, const struct results_view *results)
{
    struct chart chart = {"Speed of each hop",
                          "All bars share one scale; an outline is the link's ceiling (theoretical peak)."};
    LIST_FOR_EACH(&results->runs, run)
        add_data_path_panel(&chart, run, results->runs.count > 1 ? run->name : "");
    page_begin_section(page, "Data path");
    page_add_chart(page, chart);
    FOR_EACH_RECORD(results->records, absent_record, absent)
        page_add_text(page, STYLE_MUTED, "%s", absent_format_text(absent));
}

// Plots the streaming points as time series if `streaming`, otherwise the latency percentiles of small requests.
static struct chart plot_hop_details(const struct results_view *results, const struct point_list *hop_points,
                                     bool streaming)
{
    AUTO_FREE_LIST struct point_list points = {};
    FOR_EACH_POINTER(hop_points, point)
        if (point_is_ok(point) && (streaming ? point->on_path : point_get_metric(point) != METRIC_BYTES))
            point_list_append(&points, point);
    if (points.count == 0 || points.count > MAX_DETAILED_POINTS)
        return (struct chart){};
    AUTO_FREE_VARIATION struct variation variation = results_analyze_points(results, &points);
    struct chart chart = streaming ? plot_time_series(&variation, METRIC_BYTES) : plot_latency_percentiles(&variation);
    if (variation.dimension_count == 0)
        chart_append_caption(&chart, "For the step \"%s\".", points.items[0]->step ?: "");
    return chart;
}

void page_add_hop_section(struct page *page, const struct results_view *results, const struct point_list *points)
{
    AUTO_FREE_VARIATION struct variation variation = results_analyze_points(results, points);
    page_begin_section(page, "%s",
                       points_format_title(results_get_display_name(points->items[0]->hop), points->items[0]));
    page_add_chart(page, plot_pair_matrices(results, points));
    page_add_table(page, points_build_table(points, variation.run_names));
    page_add_point_notes(page, points);
    page_add_chart(page, plot_hop_details(results, points, true));
    page_add_chart(page, plot_hop_details(results, points, false));
}
