#include "report/cluster_text.h"

#include "base/text.h"
#include "report/points_text.h"

#include <inttypes.h>
#include <string.h>

// The score by which the samples are ordered and evaluated, or the status of one without a result.
static struct short_text format_sample(const struct cluster_series *series, const struct cluster_sample *sample)
{
    return point_is_ok(sample->point) ? cluster_format_score(series, sample->value)
                                      : point_format_result(sample->point);
}

static void add_sample_cells(struct report_table *table, const struct cluster_results *cluster,
                             const struct cluster_series *series, const struct cluster_sample *sample)
{
    bool has_multiple_samples = series->first_attempt_count > 1;
    AUTO_FREE char *names = nullptr;
    for (int endpoint = 0; endpoint < 2 && sample->endpoints[endpoint] != NO_NODE; endpoint++)
        text_append(&names, " to ", "%s", cluster->nodes[sample->endpoints[endpoint]].name);
    table_add_text_cell(table, has_multiple_samples ? format_sample(series, sample).text : "");
    table_add_text_cell(table, has_multiple_samples ? names : "");
}

static void add_series_row(struct report_table *table, const struct cluster_results *cluster,
                           const struct cluster_series *series, bool mixed_hardware)
{
    const struct point *point = series->median->point;
    bool is_link_series = series->median->endpoints[1] != NO_NODE;
    AUTO_FREE char *details = nullptr;
    size_t count = series->type == SERIES_AGGREGATE ? point->hosts.count : series->first_attempt_count;
    text_append(&details, "", "%zu %s%s", count, is_link_series ? "link" : "node", count > 1 ? "s" : "");
    if (point->at_once > 0)
        text_append(&details, ", ", "%" PRId64 " at a time", point->at_once);
    if (is_link_series && series->is_throughput)
        text_append(&details, ", ", "%s", format_bit_rate(series->median->value).text);
    if (mixed_hardware && *series->kind)
        text_append(&details, ", ", "%s%s", series->type == SERIES_HETEROGENEOUS_LINKS ? "to others from " : "",
                    series->kind);
    table_add_cell(table, "%-28s", series->title);
    table_add_cell(table, "%12s", format_sample(series, series->median).text);
    add_sample_cells(table, cluster, series, series->samples);
    add_sample_cells(table, cluster, series, &series->samples[series->first_attempt_count - 1]);
    table_add_text_cell(table, details);
}

const struct cluster_series *cluster_find_hop_end(const struct cluster_results *cluster,
                                                  const struct cluster_series *first)
{
    const struct cluster_series *end = first;
    while (end < cluster->series + cluster->series_count && !strcmp(end->hop, first->hop) &&
           !strcmp(end->path ?: "", first->path ?: ""))
        end++;
    return end;
}

struct report_table *cluster_build_hop_table(const struct cluster_results *cluster, const struct cluster_series *first,
                                             struct point_list *note_points)
{
    bool mixed_hardware = false;
    for (size_t i = 1; i < cluster->node_count; i++)
        mixed_hardware |= strcmp(cluster->nodes[i].kind, cluster->nodes->kind) != 0;
    struct report_table *table = table_create_with_columns(",>median,>worst,,>best,,");
    for (const struct cluster_series *series = first, *end = cluster_find_hop_end(cluster, first); series < end;
         series++) {
        add_series_row(table, cluster, series, mixed_hardware);
        point_list_append(note_points, series->median->point);
        if (!point_is_ok(series->samples->point))
            point_list_append(note_points, series->samples->point);
    }
    return table;
}

void cluster_print_table(const struct record_list *records, FILE *out)
{
    struct cluster_results cluster = cluster_group_results(records, nullptr);
    print_escaped_line(out, "%zu nodes, initial measurements", cluster.node_count);
    for (const struct cluster_series *first = cluster.series; first < cluster.series + cluster.series_count;
         first = cluster_find_hop_end(&cluster, first)) {
        AUTO_FREE char *subject = cluster_format_series_subject(first);
        AUTO_FREE_LIST struct point_list note_points = {};
        fputc('\n', out);
        print_escaped_line(out, "%s", subject);
        table_print_and_free(cluster_build_hop_table(&cluster, first, &note_points), out, 2);
        points_print_notes(&note_points, out);
    }
    cluster_free_results(&cluster);
}
