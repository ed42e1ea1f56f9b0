// A page section for each sweep, with charts selected by the dimensions that vary.
#include "report/page/results_sections.h"

#include "report/page/pairs.h"
#include "report/page/plots.h"
#include "report/points_text.h"

#include <math.h>

static const char *format_sweep_title(const struct point_list *points)
{
    const char *name = points->items[0]->step ?: results_get_display_name(points->items[0]->test ?: "Points");
    const char *path = points_get_common_path(points);
    return path ? text_intern_format("%s on %s", name, path) : name;
}

// Returns text such as "4.86 GiB/s, 66% of 7.34 GiB/s (read, size 1M)", or nullptr if no point was measured.
static const char *format_best_or_worst_point(const struct variation *variation, bool best)
{
    enum metric metric = plot_select_metric(variation->points);
    double polarity = best == (metric == METRIC_LATENCY) ? -1 : 1, max_score = -INFINITY;
    size_t index = SIZE_MAX;
    FOR_EACH_POINTER(variation->points, point) {
        double score = polarity * plot_get_point_value(point, metric);
        index = score > max_score ? point_index : index;
        max_score = fmax(max_score, score);
    }
    const struct point *point = point_list_get(variation->points, index);
    if (!point)
        return nullptr;
    AUTO_FREE char *text = xstrdup(metric_format_value(metric, point_get_value_for_metric(point, metric)).text);
    AUTO_FREE char *details =
        xstrdup(variation_format_label(variation, variation_get_all_dimensions(variation), index));
    if (metric == METRIC_BYTES && *points_format_ceiling_percent(point).text)
        text_append(&text, ", ", "%s", points_format_ceiling_percent(point).text);
    if (point_has_rate_fall(point))
        text_append(&details, "; ", "%s", points_format_burst(point));
    if (points_get_steadiness_label(point))
        text_append(&details, "; ", "%s", points_get_steadiness_label(point));
    if (*details)
        text_append(&text, " ", "(%s)", details);
    return text_intern(text);
}

const char *sweep_format_summary(const struct results_view *results, const struct point_list *points)
{
    AUTO_FREE_VARIATION struct variation variation = results_analyze_points(results, points);
    const char *best = format_best_or_worst_point(&variation, true);
    const char *title = format_sweep_title(points), *reason = points->items[0]->reason;
    if (!best)
        return text_intern_format("%s was not measured%s%s.", title, reason ? ": " : "", reason ?: "");
    return text_intern_format("%s: %s%s.", title, points->count > 1 ? "at best " : "", best);
}

static dimension_set find_numeric_dimension(const struct variation *variation, const char *name)
{
    dimension_set set = variation_find_dimension(variation, name);
    return set && variation_get_first_dimension(variation, set)->is_numeric ? set : 0;
}

static bool has_route_dimension(const struct variation *variation)
{
    return variation_find_dimension(variation, PARAM_API) || variation_find_dimension(variation, PARAM_ROUTE) ||
           variation_find_dimension(variation, PARAM_MEMORY) || variation_find_dimension(variation, PARAM_CACHE);
}

// Adds a chart of the sweep's primary metric, and one of the secondary metric (latency or throughput) if it has values.
static void add_throughput_and_latency_charts(struct page *page, const struct variation *variation,
                                              enum panel_kind kind, dimension_set x)
{
    enum metric primary_metric = plot_select_metric(variation->points),
                secondary_metric = primary_metric == METRIC_LATENCY ? METRIC_BYTES : METRIC_LATENCY;
    bool has_secondary = false;
    FOR_EACH_POINTER(variation->points, point)
        has_secondary |= !isnan(plot_get_point_value(point, secondary_metric));
    page_add_chart(page, plot_by_dimension(variation, primary_metric, kind, x));
    if (has_secondary)
        page_add_chart(page, plot_by_dimension(variation, secondary_metric, kind, x));
}

static void add_sweep_charts(struct page *page, const struct variation *variation)
{
    enum metric metric = plot_select_metric(variation->points);
    dimension_set plotted = find_numeric_dimension(variation, PARAM_SIZE),
                  threads = find_numeric_dimension(variation, PARAM_THREADS);
    if (plotted)
        add_throughput_and_latency_charts(page, variation, PANEL_LINES, plotted);
    if (threads && has_route_dimension(variation)) {
        add_throughput_and_latency_charts(page, variation, PANEL_BARS, threads);
        plotted |= threads;
    }
    for (const char *const *name = CHOICES(PARAM_RANKS, PARAM_THREADS, PARAM_DEPTH, PARAM_WINDOW, PARAM_QUEUE_PAIRS,
                                           PARAM_FILES, PARAM_VOLUME, "accelerators", "workers");
         *name; name++) {
        dimension_set x = find_numeric_dimension(variation, *name) & ~plotted;
        if (x)
            page_add_chart(page, plot_by_dimension(variation, metric, PANEL_LINES, x));
        plotted |= x;
    }
    if (!plotted)
        page_add_chart(page, plot_horizontal_bars(variation, metric));
    page_add_chart(page, plot_latency_percentiles(variation));
    page_add_chart(page, plot_time_series(variation, metric));
}

void page_add_sweep_section(struct page *page, const struct results_view *results, const struct point_list *points)
{
    AUTO_FREE_VARIATION struct variation variation = results_analyze_points(results, points);
    AUTO_FREE char *common_params = points_format_common_params(points, SIZE_MAX);
    const char *best = format_best_or_worst_point(&variation, true);
    page_begin_section(page, "%s", format_sweep_title(points));
    if (best && points->count > 1)
        page_add_text(page, STYLE_PLAIN, "Of %zu points, the best is %s, and the worst %s.", points->count, best,
                      format_best_or_worst_point(&variation, false));
    if (*common_params)
        page_add_text(page, STYLE_MUTED, "Common parameters: %s.", common_params);
    if (best) {
        page_add_chart(page, plot_pair_matrices(results, points));
        add_sweep_charts(page, &variation);
    }
    page_add_text(page, STYLE_HEADING, "All points");
    page_add_table(page, points_build_table(points, variation.run_names));
    page_add_point_notes(page, points);
}
