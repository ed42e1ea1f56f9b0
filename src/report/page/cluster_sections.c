// Page sections of a multi-node check: the node comparison, then a section for each hop with its links.
#include "report/page/results_sections.h"

#include "report/cluster_text.h"
#include "report/page/pairs.h"

#include <math.h>

constexpr int MAX_MATRIX_COLUMNS = 32;
constexpr int MAX_TABLE_STEPS = 8;
constexpr int MAX_TABLE_NODES = 512;

// The results of one step on every node, across all hardware types.
struct node_matrix_row {
    const char *name;
    struct node_matrix_cell {
        double value, ratio; // NAN if not measured. The ratio is to the median, capped at 1.
    } *cells;                // indexed by node
    double min_ratio;
    const struct cluster_series *series; // the first of the step, which determines the unit
};

struct node_matrix {
    const struct cluster_results *cluster;
    LIST_MEMBERS(struct node_matrix_row);
};

static struct node_matrix_row *get_or_create_step_row(struct node_matrix *matrix, const struct cluster_series *series)
{
    AUTO_FREE char *subject = cluster_format_series_subject(series);
    const char *name = text_intern_format("%s: %s", subject, series->title);
    LIST_FOR_EACH(matrix, row)
        if (!strcmp(row->name, name))
            return row;
    struct node_matrix_row *row = LIST_APPEND(matrix);
    *row = (struct node_matrix_row){name, xcalloc(matrix->cluster->node_count, sizeof *row->cells), INFINITY, series};
    for (size_t node = 0; node < matrix->cluster->node_count; node++)
        row->cells[node] = (struct node_matrix_cell){NAN, NAN};
    return row;
}

// A node's value is its best measurement, as in the verdicts; for a link series, it is the median of the node's links.
static void add_series_values(struct node_matrix *matrix, const struct cluster_series *series)
{
    struct node_matrix_row *row = get_or_create_step_row(matrix, series);
    size_t node_count = matrix->cluster->node_count;
    AUTO_FREE int *sample_counts = xcalloc(node_count, sizeof *sample_counts);
    AUTO_FREE int *seen_counts = xcalloc(node_count, sizeof *seen_counts);
    size_t endpoint_count = series->type == SERIES_LINKS ? 2 : 1;
    for (size_t i = 0; i < endpoint_count * series->first_attempt_count; i++)
        sample_counts[series->samples[i / endpoint_count].endpoints[i % endpoint_count]]++;
    for (size_t i = 0; i < endpoint_count * series->first_attempt_count; i++) {
        const struct cluster_sample *sample = &series->samples[i / endpoint_count];
        int node = sample->endpoints[i % endpoint_count];
        if (seen_counts[node]++ == sample_counts[node] / 2)
            row->cells[node].value = sample->value;
    }
    for (size_t i = series->first_attempt_count; endpoint_count == 1 && i < series->sample_count; i++) {
        struct node_matrix_cell *cell = &row->cells[series->samples[i].endpoints[0]];
        cell->value = fmax(cell->value, series->samples[i].value);
    }
    for (size_t node = 0; node < node_count; node++) {
        if (sample_counts[node] > 0 && series->median->value > 0)
            row->cells[node].ratio = fmin(row->cells[node].value / series->median->value, 1);
        row->min_ratio = fmin(row->min_ratio, row->cells[node].ratio);
    }
}

static struct chart plot_node_matrix(const struct node_matrix *matrix)
{
    size_t node_count = matrix->cluster->node_count, nodes_per_column = howmany(node_count, MAX_MATRIX_COLUMNS);
    struct chart chart = {"Each node against its peers", "100% means at or above the median of the nodes with the same "
                                                         "hardware. A retested node shows its best result."};
    if (nodes_per_column > 1)
        chart_append_caption(&chart, "Each column shows the minimum of %zu consecutive nodes.", nodes_per_column);
    struct chart_panel *panel =
        chart_add_panel(&chart, PANEL_MATRIX, "", axis_create("Node", AXIS_COUNT), axis_create("", AXIS_COUNT));
    panel->value = axis_create("Relative to the median", AXIS_PERCENT);
    for (size_t node = 0; node < node_count; node += nodes_per_column)
        axis_add_category(&panel->x, matrix->cluster->nodes[node].name);
    LIST_FOR_EACH(matrix, row) {
        size_t y = axis_add_category(&panel->y, row->name);
        for (size_t first = 0, x = 0; first < node_count; first += nodes_per_column, x++) {
            double min_ratio = NAN;
            for (size_t node = first; node < MIN(first + nodes_per_column, node_count); node++)
                min_ratio = fmin(min_ratio, row->cells[node].ratio);
            if (isfinite(min_ratio))
                *LIST_APPEND(&panel->cells) = (struct chart_cell){(int64_t)x, (int64_t)y, round(100 * min_ratio)};
        }
    }
    return chart;
}

struct node_ranking_entry {
    size_t node;
    int severity;     // of its worst verdict: 0, 1 for a warning or 2 for a failure
    double min_ratio; // over all steps
};

static int compare_nodes_worst_first(const void *left, const void *right)
{
    const struct node_ranking_entry *a = left, *b = right;
    return COMPARE(b->severity, a->severity) ?: COMPARE(a->min_ratio, b->min_ratio) ?: COMPARE(a->node, b->node);
}

// Returns the nodes sorted worst first. The caller frees the array.
static struct node_ranking_entry *rank_nodes(const struct node_matrix *matrix, const struct record_list *records)
{
    size_t node_count = matrix->cluster->node_count;
    struct node_ranking_entry *ranking = xcalloc(node_count, sizeof *ranking);
    for (size_t node = 0; node < node_count; node++) {
        ranking[node] = (struct node_ranking_entry){node, .min_ratio = INFINITY};
        LIST_FOR_EACH(matrix, row)
            ranking[node].min_ratio = fmin(ranking[node].min_ratio, row->cells[node].ratio);
    }
    FOR_EACH_RECORD(records, verdict, verdict) {
        int node = verdict->hosts.count == 1 ? cluster_find_node(matrix->cluster, verdict->hosts.items[0]) : NO_NODE;
        int severity = verdict->level == VERDICT_FAIL ? 2 : verdict->level == VERDICT_WARN;
        if (node != NO_NODE)
            ranking[node].severity = MAX(ranking[node].severity, severity);
    }
    qsort(ranking, node_count, sizeof *ranking, compare_nodes_worst_first);
    return ranking;
}

static int compare_rows_by_min_ratio(const void *left, const void *right)
{
    const struct node_matrix_row *a = left, *b = right;
    return COMPARE(a->min_ratio, b->min_ratio) ?: strcmp(a->name, b->name);
}

// Has a column for each of the first MAX_TABLE_STEPS rows of `matrix`.
static void add_node_table(struct page *page, const struct node_matrix *matrix, const struct record_list *records)
{
    AUTO_FREE struct node_ranking_entry *ranking = rank_nodes(matrix, records);
    size_t node_count = matrix->cluster->node_count, step_count = MIN(matrix->count, MAX_TABLE_STEPS);
    struct report_table *table = table_create_with_columns("node,verdict");
    for (size_t i = 0; i < step_count; i++)
        table_add_column(table, matrix->items[i].name, ALIGN_RIGHT);
    for (const struct node_ranking_entry *entry = ranking; entry < ranking + MIN(node_count, MAX_TABLE_NODES);
         entry++) {
        table_add_text_cell(table, matrix->cluster->nodes[entry->node].name);
        table_add_numeric_cell(table, entry->severity, CHOICES("", "warning", "fail")[entry->severity]);
        for (size_t i = 0; i < step_count; i++) {
            double value = matrix->items[i].cells[entry->node].value;
            table_add_numeric_cell(table, value,
                                   isnan(value) ? "" : cluster_format_score(matrix->items[i].series, value).text);
        }
    }
    page_add_table(page, table);
    if (node_count > MAX_TABLE_NODES)
        page_add_text(page, STYLE_MUTED, "Showing the worst %d of %zu nodes; --format csv lists all.", MAX_TABLE_NODES,
                      node_count);
}

static void add_node_comparison(struct page *page, const struct cluster_results *cluster,
                                const struct record_list *records)
{
    struct node_matrix matrix = {cluster};
    for (const struct cluster_series *series = cluster->series; series < cluster->series + cluster->series_count;
         series++)
        if (series->first_attempt_count > 1 &&
            (series->type == SERIES_NODES || (series->type == SERIES_LINKS && series->is_throughput)))
            add_series_values(&matrix, series);
    if (!matrix.items)
        return;
    page_add_chart(page, plot_node_matrix(&matrix));
    qsort(matrix.items, matrix.count, sizeof *matrix.items, compare_rows_by_min_ratio);
    add_node_table(page, &matrix, records);
    LIST_FOR_EACH(&matrix, row)
        free(row->cells);
    free(matrix.items);
}

static struct chart plot_hop_links(const struct cluster_series *first, const struct cluster_series *end)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups panels = {};
    for (const struct cluster_series *series = first; series < end; series++)
        for (size_t i = 0;
             series->is_throughput && series->samples->endpoints[1] != NO_NODE && i < series->first_attempt_count; i++)
            point_groups_add(&panels, series->title, series->samples[i].point);
    return plot_link_matrices(&panels);
}

void page_add_cluster_sections(struct page *page, const struct results_run *run)
{
    struct cluster_results cluster = cluster_group_results(&run->records, nullptr);
    page_begin_section(page, "%sNode comparison", run->prefix);
    add_node_comparison(page, &cluster, &run->records);
    for (const struct cluster_series *first = cluster.series; first < cluster.series + cluster.series_count;
         first = cluster_find_hop_end(&cluster, first)) {
        AUTO_FREE_LIST struct point_list note_points = {};
        page_begin_section(page, "%s%s%s%s", run->prefix, results_get_display_name(first->hop), first->path ? " " : "",
                           first->path ?: "");
        page_add_chart(page, plot_hop_links(first, cluster_find_hop_end(&cluster, first)));
        page_add_table(page, cluster_build_hop_table(&cluster, first, &note_points));
        page_add_point_notes(page, &note_points);
    }
    cluster_free_results(&cluster);
}
