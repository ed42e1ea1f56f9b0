#include "advice/cluster_verdict.h"

#include "advice/cluster_evaluation.h"
#include "advice/hostlist.h"
#include "advice/link_faults.h"

static struct value get_op(const struct cluster_series *series)
{
    return value_map_get(&series->median->point->params, PARAM_OP);
}

// Returns the series with this `reach` and the same directory and op as `all_nodes`, or nullptr.
static const struct cluster_series *find_series_by_reach(const struct cluster_results *results,
                                                         const struct cluster_series *all_nodes,
                                                         enum storage_reach reach)
{
    for (const struct cluster_series *series = results->series; series < results->series + results->series_count;
         series++)
        if (text_equals(series->path, all_nodes->path) && series->median->point->reach == reach &&
            value_equals(get_op(series), get_op(all_nodes)))
            return series;
    return nullptr;
}

// Aggregate throughput far below node_count times the single-node throughput indicates a server-side bottleneck.
static void evaluate_shared_storage(struct cluster_evaluation *evaluation, const struct cluster_series *all_nodes)
{
    const struct cluster_results *results = &evaluation->results;
    const struct cluster_series *single_node = find_series_by_reach(results, all_nodes, REACH_ALONE),
                                *per_node = find_series_by_reach(results, all_nodes, REACH_EACH);
    if (!single_node || !per_node)
        return;
    // The node of the single-node step may itself be an outlier.
    double single_node_rate = MAX(single_node->median->value, per_node->median->value),
           aggregate_rate = all_nodes->median->value;
    bool saturated = aggregate_rate < 0.7 * single_node_rate * (double)results->node_count;
    struct verdict *verdict = cluster_add_verdict(
        evaluation, VERDICT_OK, "shared", all_nodes->hop,
        "%s %ss at %s from one node and %s from all %zu, %.1f times as much: %s.", all_nodes->path,
        get_op(all_nodes).text ?: "work", format_byte_rate(single_node_rate).text,
        format_byte_rate(aggregate_rate).text, results->node_count, aggregate_rate / single_node_rate,
        saturated ? "its servers, or the network path to them, are saturated"
                  : "the clients are the bottleneck, not its servers");
    verdict->path = all_nodes->path;
    verdict->saturated = optional_bool_from(saturated);
}

// A peer comparison misses a fault common to all links, so compare the median link with the ports' line rate.
static void evaluate_fabric(struct cluster_evaluation *evaluation, const struct cluster_series *series)
{
    const struct point *point = series->median->point;
    double line_rate_ratio = series->median->value / point->ceiling;
    if (series->median->value == 0)
        cluster_add_verdict(evaluation, VERDICT_FAIL, "fabric", series->hop, "Most links transferred no data (%s): %s.",
                            series->title, point->reason ?: "cause unknown");
    else if (line_rate_ratio < 0.7 && point->rated)
        cluster_add_verdict(evaluation, VERDICT_WARN, "fabric", series->hop,
                            "The median link reaches %s, %.0f%% of its ports' line rate (%s).",
                            format_bit_rate(series->median->value).text, 100 * line_rate_ratio, series->title);
}

static void evaluate_cluster_medians(struct cluster_evaluation *evaluation)
{
    const struct cluster_results *results = &evaluation->results;
    AUTO_FREE_LIST struct point_list medians = {};
    bool has_links = false;
    for (const struct cluster_series *series = results->series; series < results->series + results->series_count;
         series++) {
        point_list_append(&medians, series->median->point);
        if (series->median->point->reach == REACH_ALL)
            evaluate_shared_storage(evaluation, series);
        if (series->type == SERIES_LINKS)
            evaluate_fabric(evaluation, series);
        has_links |= series->type == SERIES_LINKS;
    }
    verdict_add_bottleneck(&medians, &evaluation->verdicts);
    if (has_links && results->node_count == 2)
        cluster_add_verdict(evaluation, VERDICT_OK, "peerless", HOP_NET,
                            "Two nodes have only one link, so there is no other link to compare it with.");
}

static void report_nodes_without_peers(struct cluster_evaluation *evaluation)
{
    const struct cluster_results *results = &evaluation->results;
    AUTO_FREE_LIST struct string_list names = {};
    for (const struct cluster_node *node = results->nodes; node < results->nodes + results->node_count; node++)
        if (configuration_find_peers(&evaluation->peers, node->kind)->node_count == 1)
            string_list_append(&names, node->name);
    if (names.count > 0)
        cluster_add_verdict(evaluation, VERDICT_OK, "peerless", HOP_HOST,
                            "No other node has the processor of %s, so there was no peer to compare with.",
                            hostlist_format(&names));
}

// SLURMD_NODENAME, or else the short host name.
static const char *get_slurm_name(const struct cluster_node *node)
{
    return node->record && node->record->slurm_name
               ? node->record->slurm_name
               : text_intern_format("%.*s", (int)strcspn(node->name, "."), node->name);
}

static void add_summary_verdict(struct cluster_evaluation *evaluation)
{
    size_t node_count = evaluation->results.node_count;
    AUTO_FREE_LIST struct string_list failed_names = {};
    for (size_t i = 0; i < node_count; i++)
        if (evaluation->nodes[i].has_failed)
            string_list_append(&failed_names, get_slurm_name(&evaluation->results.nodes[i]));
    bool all_ok = true;
    FOR_EACH_RECORD(&evaluation->verdicts, verdict, verdict)
        all_ok &= verdict->level == VERDICT_OK;
    const char *list = hostlist_format(&failed_names);
    AUTO_FREE char *quoted_list = text_quote_for_shell(list);
    AUTO_FREE char *text = failed_names.count > 0
                               ? xasprintf("%zu of %zu nodes failed. Exclude %s with --exclude=%s", failed_names.count,
                                           node_count, failed_names.count > 1 ? "them" : "it", quoted_list)
                               : xasprintf("None of the %zu nodes %s.", node_count,
                                           all_ok ? "is an outlier among its peers" : "needs to be excluded");
    cluster_add_verdict(evaluation, VERDICT_OK, "summary", HOP_HOST, "%s", text)->exclude = list;
}

struct record_list cluster_compute_verdicts(const struct record_list *records)
{
    struct cluster_evaluation evaluation = cluster_begin_evaluation(records);
    cluster_evaluate_link_faults(&evaluation, records);
    evaluate_cluster_medians(&evaluation);
    report_nodes_without_peers(&evaluation);
    cluster_evaluate_throughput(&evaluation);
    cluster_evaluate_health(&evaluation, records);
    cluster_report_missing_steps(&evaluation);
    add_summary_verdict(&evaluation);
    return cluster_end_evaluation(&evaluation);
}
