#include "advice/cluster_evaluation.h"

struct cluster_evaluation cluster_begin_evaluation(const struct record_list *records)
{
    struct cluster_results results = cluster_group_results(records, nullptr);
    return (struct cluster_evaluation){results, configuration_group_peers(&results),
                                       .nodes = xcalloc(results.node_count, sizeof(struct node_evaluation))};
}

struct record_list cluster_end_evaluation(struct cluster_evaluation *evaluation)
{
    free(evaluation->nodes);
    configuration_free_peers(&evaluation->peers);
    cluster_free_results(&evaluation->results);
    return evaluation->verdicts;
}

struct verdict *cluster_add_verdict(struct cluster_evaluation *evaluation, enum verdict_level level, const char *kind,
                                    const char *hop, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    struct verdict *verdict = verdict_create(level, hop, nullptr, "%s", text);
    verdict->kind = kind;
    record_list_append(&evaluation->verdicts, &verdict->record);
    return verdict;
}

struct verdict *cluster_add_node_verdict(struct cluster_evaluation *evaluation, int node_index,
                                         enum verdict_level level, const char *kind, const char *hop,
                                         const char *format, ...)
{
    const struct cluster_node *node = &evaluation->results.nodes[node_index];
    struct node_evaluation *state = &evaluation->nodes[node_index];
    struct setting_difference_record_list differences = configuration_find_differences(node, &evaluation->peers);
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format),
                   *settings = configuration_format_differences(&differences, "usually");
    if (*settings && !state->has_verdict)
        text_append(&text, ". ", "It differs in %s", settings);
    struct verdict *verdict = cluster_add_verdict(evaluation, level, kind, hop, "%s: %s.", node->name, text);
    string_list_append(&verdict->hosts, node->name);
    verdict->differs = differences;
    state->has_verdict = true;
    state->has_failed |= level == VERDICT_FAIL;
    return verdict;
}

void cluster_set_verdict_scores(struct verdict *verdict, const struct cluster_series *series, double score,
                                double reference_score)
{
    verdict->path = series->path;
    verdict->step = series->title;
    verdict->metric = cluster_get_series_metric(series);
    verdict->value = statistic_convert_score(verdict->metric, score);
    verdict->usual = statistic_convert_score(verdict->metric, reference_score);
    verdict->share = score / reference_score;
    if (series->is_throughput) {
        verdict->bytes_per_s = score;
        verdict->usual_bytes_per_s = reference_score;
    }
}

void cluster_report_missing_steps(struct cluster_evaluation *evaluation)
{
    const struct cluster_results *results = &evaluation->results;
    for (size_t index = 0; index < results->series_count; index++) {
        const struct cluster_series *series = &results->series[index];
        if (series->type != SERIES_NODES || !series->path || series->median->point->reach == REACH_ALONE ||
            2 * series->first_attempt_count <
                (size_t)configuration_find_peers(&evaluation->peers, series->kind)->node_count + 1)
            continue;
        AUTO_FREE bool *measured = xcalloc(results->node_count, sizeof *measured);
        AUTO_FREE char *subject = cluster_format_series_subject(series);
        for (size_t i = 0; i < series->first_attempt_count; i++)
            measured[series->samples[i].endpoints[0]] = true;
        for (int node = 0; node < (int)results->node_count; node++)
            if (!measured[node] && !evaluation->nodes[node].has_verdict &&
                !strcmp(results->nodes[node].kind, series->kind))
                cluster_add_node_verdict(evaluation, node, VERDICT_WARN, "inconclusive", series->hop,
                                         "%s is inconclusive, since it has no result comparable with its peers' (%s)",
                                         subject, series->title);
    }
}
