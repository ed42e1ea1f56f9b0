#include "report/page/plots.h"

#include <ctype.h>
#include <math.h>

constexpr int MAX_HUES = 8;    // series per panel, with distinct hues
constexpr int MAX_SHADES = 20; // series per panel, with shades for the values of one numeric dimension
constexpr int MAX_PANELS = 12;
constexpr int MAX_DETAIL_PANELS = 6; // for charts that draw a line per point
constexpr int MAX_HORIZONTAL_BARS = 40;
constexpr int MAX_CEILINGS = 3;

struct plot_config {
    const struct variation *variation;
    enum metric metric;
    enum panel_kind kind;
    struct chart_axis x, y;
    dimension_set x_dimensions, series_dimensions; // the remaining dimensions select the panel
    size_t shade_count;                            // 0 if the series have distinct hues
    size_t max_panels;
    const char *const *categories; // fixed x categories, used when `x_dimensions` is empty
    void (*add_point)(struct plot_config *plot, const struct point *point, double x, struct chart_series *series);
    struct chart chart;
};

enum metric plot_select_metric(const struct point_list *points)
{
    size_t counts[METRIC_COUNT] = {}, measured_count = 0;
    bool has_throughput = false;
    FOR_EACH_POINTER(points, point) {
        measured_count += point_is_ok(point);
        counts[point_get_metric(point)] += point_is_ok(point);
        has_throughput |= point->bytes_per_s > 0;
    }
    if (measured_count > 0 && counts[METRIC_LATENCY] == measured_count)
        return METRIC_LATENCY;
    return measured_count > 0 && (counts[METRIC_OPS] == measured_count || !has_throughput) ? METRIC_OPS : METRIC_BYTES;
}

struct chart_axis plot_get_metric_axis(enum metric metric)
{
    if (metric == METRIC_LATENCY)
        return axis_create("Mean latency", AXIS_SECONDS);
    return metric == METRIC_OPS ? axis_create("Operations", AXIS_OPS) : axis_create("Speed", AXIS_RATE);
}

double plot_get_point_value(const struct point *point, enum metric metric)
{
    double value = point_get_value_for_metric(point, metric) / (metric == METRIC_LATENCY ? NS_PER_S : 1);
    return value > 0 && isfinite(value) ? value : NAN;
}

const char *plot_get_point_state(const struct point *point)
{
    if (!point_is_ok(point))
        return point_get_status_name(point);
    return point_is_unsteady(point) ? "not steady" : nullptr;
}

// A confidence interval can be rescaled between bytes/s and operations/s, but not to or from latency.
static void add_metric_value(struct plot_config *plot, const struct point *point, double x, struct chart_series *series)
{
    struct chart_data_point *data_point = series_add_data_point(series, x, plot_get_point_value(point, plot->metric));
    data_point->state = plot_get_point_state(point);
    data_point->reason = point->reason;
    if (point_is_unsteady(point))
        chart_append_caption(&plot->chart, "%s did not reach steady state.",
                             plot->kind == PANEL_LINES ? "Hollow markers" : "Pale bars");

    double scale = data_point->y / point_get_metric_value(point);
    struct number_range interval = point_get_interval(point);
    if (isfinite(scale * interval.high) && (plot->metric == METRIC_LATENCY) == (point->metric == METRIC_LATENCY)) {
        data_point->low = scale * interval.low;
        data_point->high = scale * interval.high;
        chart_append_caption(&plot->chart, "Error bars are 95%% confidence intervals.");
    }
}

static void add_latency_percentiles(struct plot_config *, const struct point *point, double,
                                    struct chart_series *series)
{
    const struct latency_record *latency = &point->latency_ns;
    const double ns[] = {latency->min, latency->p50, latency->p90, latency->p99, latency->p999, latency->max};
    for (size_t i = 0; i < COUNT_OF(ns); i++)
        if (ns[i] > 0)
            series_add_data_point(series, (double)i, ns[i] / NS_PER_S);
}

static void add_time_series(struct plot_config *plot, const struct point *point, double, struct chart_series *series)
{
    double step = point->series.step_seconds;
    double scale = plot_get_point_value(point, plot->metric) / plot_get_point_value(point, METRIC_OPS);
    for (size_t i = 0; step > 0 && scale > 0 && i < point->series.ops_per_s.count; i++)
        series_add_data_point(series, ((double)i + 0.5) * step, scale * point->series.ops_per_s.items[i]);
}

// Adds each of `candidates` to `set` if the result divides the points into at most `max_classes` classes.
static void extend_dimension_set(const struct variation *variation, dimension_set *set, dimension_set candidates,
                                 size_t max_classes)
{
    for (; candidates; candidates &= candidates - 1)
        if (variation_count_classes(variation, *set | (candidates & -candidates)) <= max_classes)
            *set |= candidates & -candidates;
}

// Assigns hues to the run dimension first, then to categorical dimensions, then to numeric ones. Uses shades instead
// for a single dimension with more than MAX_HUES levels, if that needs fewer panels.
static void select_series_dimensions(struct plot_config *plot, dimension_set unassigned)
{
    const struct variation *variation = plot->variation;
    dimension_set numeric = 0, run = variation_find_dimension(variation, DIMENSION_RUN) & unassigned;
    for (size_t i = 0; i < variation->dimension_count; i++)
        numeric |= variation->dimensions[i].is_numeric << i;
    extend_dimension_set(variation, &plot->series_dimensions, run, MAX_HUES);
    extend_dimension_set(variation, &plot->series_dimensions, unassigned & ~numeric, MAX_HUES);
    extend_dimension_set(variation, &plot->series_dimensions, unassigned & numeric, MAX_HUES);

    for (dimension_set remaining = run ?: unassigned & numeric; remaining; remaining &= remaining - 1) {
        size_t level_count = variation_get_first_dimension(variation, remaining)->level_count;
        if (level_count > MAX_HUES && level_count <= MAX_SHADES &&
            level_count > variation_count_classes(variation, plot->series_dimensions)) {
            plot->series_dimensions = remaining & -remaining;
            plot->shade_count = level_count;
        }
    }
}

struct plot_point_position {
    size_t panel_index, series_index, x_index, point_index;
};

static int compare_positions(const void *left, const void *right)
{
    const struct plot_point_position *a = left, *b = right;
    int order = COMPARE(a->panel_index, b->panel_index) ?: COMPARE(a->series_index, b->series_index);
    return order ?: COMPARE(a->x_index, b->x_index) ?: COMPARE(a->point_index, b->point_index);
}

static dimension_set get_panel_dimensions(const struct plot_config *plot)
{
    return variation_get_all_dimensions(plot->variation) & ~plot->x_dimensions & ~plot->series_dimensions;
}

// Returns the position of every point, sorted in drawing order. The caller frees the array.
static struct plot_point_position *compute_point_positions(const struct plot_config *plot)
{
    const struct variation *variation = plot->variation;
    AUTO_FREE size_t *panel_indices = variation_partition_points(variation, get_panel_dimensions(plot)).class_indices;
    AUTO_FREE size_t *series_indices = variation_partition_points(variation, plot->series_dimensions).class_indices;
    AUTO_FREE size_t *x_indices = variation_partition_points(variation, plot->x_dimensions).class_indices;
    struct plot_point_position *positions = xcalloc(variation->points->count, sizeof *positions);
    for (size_t i = 0; i < variation->points->count; i++)
        positions[i] = (struct plot_point_position){panel_indices[i], series_indices[i], x_indices[i], i};
    qsort(positions, variation->points->count, sizeof *positions, compare_positions);
    return positions;
}

// Bars have categories instead of numbers: adds the point's category to `axis` if it is new.
static double compute_x_coordinate(const struct plot_config *plot, struct chart_axis *axis, size_t point_index)
{
    if (plot->kind == PANEL_LINES || plot->kind == PANEL_CURVES)
        return plot->x_dimensions ? variation_get_level(plot->variation, plot->x_dimensions, point_index).number : 0;
    const char *name = *axis->title ? variation_get_level(plot->variation, plot->x_dimensions, point_index).text ?: "-"
                                    : variation_format_label(plot->variation, plot->x_dimensions, point_index);
    for (size_t i = 0; i < axis->names.count; i++)
        if (!strcmp(axis->names.items[i], name))
            return (double)i;
    return (double)axis_add_category(axis, name);
}

static void add_ceiling_line(struct chart_panel *panel, double ceiling)
{
    LIST_FOR_EACH(&panel->ceilings, other)
        if (*other == ceiling)
            return;
    if (ceiling > 0 && panel->ceilings.count < MAX_CEILINGS)
        *LIST_APPEND(&panel->ceilings) = ceiling;
}

static void add_plot_panel(struct plot_config *plot, const struct plot_point_position *positions, size_t count)
{
    const struct variation *variation = plot->variation;
    const char *title = variation_format_label(variation, get_panel_dimensions(plot), positions->point_index);
    struct chart_panel *panel = chart_add_panel(&plot->chart, plot->kind, title, plot->x, plot->y);
    for (const char *const *name = plot->categories; name && *name; name++)
        axis_add_category(&panel->x, *name);
    panel->shadeCount = (int64_t)plot->shade_count;

    struct chart_series *series = nullptr;
    for (const struct plot_point_position *position = positions; position < positions + count; position++) {
        size_t index = position->point_index;
        if (!series || position[-1].series_index != position->series_index)
            series = panel_add_series(panel, variation_format_label(variation, plot->series_dimensions, index),
                                      position->series_index);
        const struct point *point = variation->points->items[index];
        plot->add_point(plot, point, compute_x_coordinate(plot, &panel->x, index), series);
        if (plot->metric == METRIC_BYTES)
            add_ceiling_line(panel, point->ceiling);
    }
}

size_t plot_sample_panel_index(size_t index, size_t shown_count, size_t count)
{
    return shown_count > 1 ? index * (count - 1) / (shown_count - 1) : 0;
}

void plot_note_omitted_panels(struct chart *chart, size_t shown_count, size_t count)
{
    if (shown_count < count)
        chart_append_caption(chart, "Showing %zu of %zu panels, evenly sampled; the table lists every point.",
                             shown_count, count);
}

static struct chart build_chart(struct plot_config *plot, const char *title)
{
    size_t point_count = plot->variation->points->count;
    AUTO_FREE struct plot_point_position *positions = compute_point_positions(plot);
    size_t panel_count = positions[point_count - 1].panel_index + 1,
           shown_count = MIN(panel_count, plot->max_panels ?: MAX_PANELS);
    plot->chart.title = title;
    for (size_t i = 0, first = 0; i < shown_count; i++) {
        size_t panel_index = plot_sample_panel_index(i, shown_count, panel_count), end;
        while (positions[first].panel_index < panel_index)
            first++;
        for (end = first; end < point_count && positions[end].panel_index == panel_index;)
            end++;
        add_plot_panel(plot, positions + first, end - first);
    }
    plot_note_omitted_panels(&plot->chart, shown_count, panel_count);
    return plot->chart;
}

struct chart plot_by_dimension(const struct variation *variation, enum metric metric, enum panel_kind kind,
                               dimension_set x)
{
    const char *name = variation_get_first_dimension(variation, x)->name;
    dimension_set size = variation_find_dimension(variation, PARAM_SIZE);
    struct plot_config plot = {variation,
                               metric,
                               kind,
                               .y = plot_get_metric_axis(metric),
                               .x_dimensions = x,

                               .add_point = add_metric_value};
    plot.x = axis_create(text_intern_format("%c%s", toupper(*name), name + 1),
                         param_is_size(name) ? AXIS_BYTES : AXIS_COUNT);
    plot.x.log.value = kind == PANEL_LINES;
    plot.y.log.value = kind == PANEL_LINES && x == size;
    select_series_dimensions(&plot, variation_get_all_dimensions(variation) & ~x & ~(kind == PANEL_BARS ? size : 0));
    return build_chart(&plot, text_intern_format("%s by %s", plot.y.title, name));
}

struct chart plot_horizontal_bars(const struct variation *variation, enum metric metric)
{
    struct plot_config plot = {variation,
                               metric,
                               PANEL_HORIZONTAL_BARS,
                               axis_create("", AXIS_COUNT),
                               .y = plot_get_metric_axis(metric),

                               .add_point = add_metric_value};
    select_series_dimensions(&plot, variation_find_dimension(variation, DIMENSION_RUN));
    extend_dimension_set(variation, &plot.x_dimensions,
                         variation_get_all_dimensions(variation) & ~plot.series_dimensions, MAX_HORIZONTAL_BARS);
    return build_chart(&plot, plot.y.title);
}

static struct chart build_line_per_point_chart(struct plot_config *plot, const char *title)
{
    plot->max_panels = MAX_DETAIL_PANELS;
    select_series_dimensions(plot, variation_get_all_dimensions(plot->variation));
    return build_chart(plot, title);
}

struct chart plot_latency_percentiles(const struct variation *variation)
{
    struct plot_config plot = {variation,
                               METRIC_LATENCY,
                               PANEL_LINES,
                               axis_create("Percentile", AXIS_COUNT),
                               axis_create("Latency", AXIS_SECONDS),
                               .categories = CHOICES("min", "50", "90", "99", "99.9", "max"),
                               .add_point = add_latency_percentiles};
    plot.y.log.value = true;
    FOR_EACH_POINTER(variation->points, point)
        if (!isnan(point->latency_ns.p50))
            return build_line_per_point_chart(&plot, "Latency percentiles");
    return (struct chart){};
}

struct chart plot_time_series(const struct variation *variation, enum metric metric)
{
    metric = metric == METRIC_LATENCY ? METRIC_OPS : metric;
    struct plot_config plot = {variation,
                               metric,
                               PANEL_CURVES,
                               axis_create("Time", AXIS_SECONDS),
                               plot_get_metric_axis(metric),
                               .add_point = add_time_series};
    FOR_EACH_POINTER(variation->points, point)
        if (point->series.ops_per_s.count > 0)
            return build_line_per_point_chart(&plot, text_intern_format("%s over time", plot.y.title));
    return (struct chart){};
}
