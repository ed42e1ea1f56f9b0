#include "report/page/pairs.h"

#include "report/page/plots.h"
#include "report/points_text.h"

constexpr int MAX_MATRIX_SIZE = 64;
constexpr int MAX_CELLS = 4 * MAX_MATRIX_SIZE * MAX_MATRIX_SIZE;
constexpr int MAX_MATRICES = 12;

struct pair_plot {
    const struct named_point_list *panels;
    size_t panel_count;
    bool by_rank;             // label endpoints by rank instead of by host
    struct string_list names; // of all endpoints, sorted
    size_t names_per_row, row_count;
};

// A multi-node check records only `hosts` for a link, without `ends`.
static bool is_link_point(const struct point *point)
{
    return text_equals(point->test, TEST_NET) && (point->ends.count ?: point->hosts.count) == 2;
}

static bool is_pair_point(const struct point *point)
{
    return is_link_point(point) || (value_map_get_number(&point->params, PARAM_GPU) >= 0 &&
                                    value_map_get_number(&point->params, PARAM_PEER) >= 0 && !point->parts);
}

// `endpoint` is 0 for the sender, and 1 for the receiver.
static const char *format_endpoint_name(const struct pair_plot *pairs, const struct point *point, int endpoint)
{
    endpoint ^= value_map_get_bool(&point->params, PARAM_REVERSE);
    if (!is_link_point(point))
        return text_intern_format("GPU %.0f", value_map_get_number(&point->params, endpoint ? PARAM_PEER : PARAM_GPU));
    if (pairs->by_rank && point->ends.count > 0)
        return text_intern_format("rank %jd", (intmax_t)point->ends.items[endpoint].rank);
    return points_get_endpoint_host(point, endpoint);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

// Returns false if there are no points, or all of them measure one pair in one direction.
static bool collect_endpoint_names(struct pair_plot *pairs)
{
    AUTO_STRING_MAP(seen);
    bool is_reversed = false; // whether the first sender also receives
    for (size_t i = 0; i < pairs->panel_count; i++)
        FOR_EACH_POINTER(&pairs->panels[i].points, point)
            for (int endpoint = 0; endpoint < 2; endpoint++) {
                const char *name = format_endpoint_name(pairs, point, endpoint);
                if (string_map_add_new_key(&seen, name))
                    string_list_append(&pairs->names, name);
                is_reversed |= endpoint == 1 && !strcmp(name, seen.keys[0]);
            }
    if (!pairs->names.items || (seen.count <= 2 && !is_reversed))
        return false;
    qsort(pairs->names.items, seen.count, sizeof *pairs->names.items, compare_names);
    pairs->names_per_row = howmany(seen.count, MAX_MATRIX_SIZE);
    pairs->row_count = howmany(seen.count, pairs->names_per_row);
    return true;
}

static size_t find_endpoint_row(const struct pair_plot *pairs, const struct point *point, int endpoint)
{
    const char *name = format_endpoint_name(pairs, point, endpoint);
    const char **found = bsearch(&name, pairs->names.items, pairs->names.count, sizeof name, compare_names);
    return (found - pairs->names.items) / pairs->names_per_row;
}

static bool is_worse_point(const struct point *point, const struct point *other, enum metric metric)
{
    if (!other || point->status == STATUS_FAILED)
        return true;
    if (!point_is_ok(other))
        return point_is_ok(point) && other->status != STATUS_FAILED;
    double difference = plot_get_point_value(point, metric) - plot_get_point_value(other, metric);
    return metric == METRIC_LATENCY ? difference > 0 : difference < 0;
}

// The pingpong and bistream modes are bidirectional, so they fill both (from, to) and (to, from).
static void add_matrix_panel(struct chart *chart, const struct pair_plot *pairs, const struct named_point_list *group)
{
    enum metric metric = plot_select_metric(&group->points);
    size_t size = pairs->row_count;
    AUTO_FREE const struct point **worst = xcalloc(size * size, sizeof *worst);
    FOR_EACH_POINTER(&group->points, point) {
        size_t rows[] = {find_endpoint_row(pairs, point, 0), find_endpoint_row(pairs, point, 1)};
        bool is_bidirectional = value_map_has_string(&point->params, PARAM_MODE, PARAM_MODE_PINGPONG) ||
                                value_map_has_string(&point->params, PARAM_MODE, PARAM_MODE_BISTREAM);
        for (int from = 0; from <= is_bidirectional; from++)
            if (is_worse_point(point, worst[rows[from] * size + rows[!from]], metric))
                worst[rows[from] * size + rows[!from]] = point;
    }

    struct chart_panel *panel = chart_add_panel(chart, PANEL_MATRIX, text_intern(group->name),
                                                axis_create("To", AXIS_COUNT), axis_create("From", AXIS_COUNT));
    panel->value = plot_get_metric_axis(metric);
    for (size_t i = 0; i < size; i++) {
        axis_add_category(&panel->x, pairs->names.items[i * pairs->names_per_row]);
        axis_add_category(&panel->y, pairs->names.items[i * pairs->names_per_row]);
    }
    for (size_t i = 0; i < size * size; i++) {
        if (!worst[i])
            continue;
        *LIST_APPEND(&panel->cells) =
            (struct chart_cell){(int64_t)(i % size), (int64_t)(i / size), plot_get_point_value(worst[i], metric),
                                plot_get_point_state(worst[i])};
        if (!point_is_ok(worst[i]))
            chart_append_caption(chart, "A cross indicates a pair that failed or was skipped.");
    }
}

static struct chart build_matrix_chart(struct pair_plot pairs)
{
    struct chart chart = {"Pair by pair"};
    if (collect_endpoint_names(&pairs)) {
        size_t shown_count = MIN(pairs.panel_count, MIN(MAX_CELLS / (pairs.row_count * pairs.row_count), MAX_MATRICES));
        if (pairs.names_per_row > 1)
            chart_append_caption(
                &chart, "Each row or column groups %zu consecutive endpoints, and each cell shows its worst pair.",
                pairs.names_per_row);
        for (size_t i = 0; i < shown_count; i++)
            add_matrix_panel(&chart, &pairs, &pairs.panels[plot_sample_panel_index(i, shown_count, pairs.panel_count)]);
        plot_note_omitted_panels(&chart, shown_count, pairs.panel_count);
    }
    free(pairs.names.items);
    return chart;
}

struct chart plot_link_matrices(const struct point_groups *panels)
{
    return build_matrix_chart((struct pair_plot){panels->items, panels->count});
}

struct chart plot_pair_matrices(const struct results_view *results, const struct point_list *points)
{
    AUTO_FREE_LIST struct point_list paired = {};
    bool by_rank = false;
    FOR_EACH_POINTER(points, point)
        if (is_pair_point(point)) {
            point_list_append(&paired, point);
            by_rank |= !strcmp(points_get_endpoint_host(point, 0), points_get_endpoint_host(point, 1));
        }
    AUTO_FREE_VARIATION struct variation variation = results_analyze_points(results, &paired);
    dimension_set panel_dimensions = variation_get_all_dimensions(&variation);
    for (const char *const *name =
             CHOICES(PARAM_PAIR, PARAM_BETWEEN, PARAM_REVERSE, DIMENSION_HOSTS, PARAM_GPU, PARAM_PEER);
         *name; name++)
        panel_dimensions &= ~variation_find_dimension(&variation, *name);

    struct variation_partition classes = variation_partition_points(&variation, panel_dimensions);
    AUTO_FREE struct named_point_list *panels = xcalloc(classes.class_count, sizeof *panels);
    FOR_EACH_POINTER(&paired, point) {
        struct named_point_list *panel = &panels[classes.class_indices[point_index]];
        panel->name = panel->name ?: variation_format_label(&variation, panel_dimensions, point_index);
        point_list_append(&panel->points, point);
    }
    struct chart chart = build_matrix_chart((struct pair_plot){panels, classes.class_count, by_rank});
    for (size_t i = 0; i < classes.class_count; i++)
        free(panels[i].points.items);
    free(classes.class_indices);
    return chart;
}
