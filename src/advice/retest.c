#include "advice/retest.h"

#include "advice/outliers.h"

// Picks the first node at or above the median that is not an outlier.
static void assign_control_node(const struct cluster_series *series, struct retest_assignment *assignments)
{
    for (const struct cluster_sample *sample = series->median; sample < series->samples + series->first_attempt_count;
         sample++) {
        struct retest_assignment *assignment = &assignments[sample->endpoints[0]];
        if (assignment->control || !assignment->participates) {
            assignment->participates = assignment->control = true;
            return;
        }
    }
}

void retest_select_nodes(const struct cluster_results *results, const char *path, struct retest_assignment *assignments)
{
    AUTO_FREE_LIST struct outlier_list outliers = outlier_find_all(results);
    AUTO_FREE bool *selected = xcalloc(results->evaluated_count, sizeof *selected);
    LIST_FOR_EACH(&outliers, outlier) {
        const struct cluster_series *series = outlier->series;
        if (series->type == SERIES_NODES && !strcmp(series->path ?: "", path ?: ""))
            assignments[outlier_get_node(outlier)].participates = selected[series - results->series] = true;
    }
    for (size_t i = 0; i < results->evaluated_count; i++)
        if (selected[i])
            assign_control_node(&results->series[i], assignments);
}

struct retest_round {
    const struct cluster_series *series;
    struct retest_assignment *assignments;
    bool *is_outlier; // by node
};

// Fails if either node already has a partner, or if `partner` is an outlier.
static bool try_pair_nodes(struct retest_round *round, int node, int partner, bool control)
{
    if (round->assignments[node].participates || round->assignments[partner].participates || round->is_outlier[partner])
        return false;
    round->assignments[node] = (struct retest_assignment){true, control, partner};
    round->assignments[partner] = (struct retest_assignment){true, control, node};
    return true;
}

// Pairs `node` with a healthy node that it has not been retested with: first partners of its slow links, then senders
// of the fastest links. Once all have been tried, partners may repeat.
static void assign_partner(struct retest_round *round, int node, size_t node_count)
{
    const struct cluster_series *series = round->series;
    AUTO_FREE bool *tried = xcalloc(node_count, sizeof *tried);
    for (const struct cluster_sample *link = series->samples + series->first_attempt_count;
         link < series->samples + series->sample_count; link++)
        for (int endpoint = 0; endpoint < 2; endpoint++)
            tried[link->endpoints[!endpoint]] |= link->endpoints[endpoint] == node;
    for (const struct cluster_sample *link = series->samples; link < series->median; link++) {
        int partner = link->endpoints[link->endpoints[0] == node];
        bool has_node = link->endpoints[0] == node || link->endpoints[1] == node;
        if (has_node && !tried[partner] && try_pair_nodes(round, node, partner, false))
            return;
    }
    for (int allow_repeat = 0; allow_repeat < 2; allow_repeat++) {
        for (size_t i = series->first_attempt_count; i-- > 0;) {
            int partner = series->samples[i].endpoints[0];
            if ((allow_repeat || !tried[partner]) && try_pair_nodes(round, node, partner, false))
                return;
        }
    }
}

static void assign_control_link(struct retest_round *round)
{
    const struct cluster_series *series = round->series;
    for (const struct cluster_sample *link = series->median; link < series->samples + series->first_attempt_count;
         link++)
        if (!round->is_outlier[link->endpoints[0]] &&
            try_pair_nodes(round, link->endpoints[0], link->endpoints[1], true))
            return;
}

// Node outliers take priority over link outliers: they matter more, and the rounds are limited.
static const struct cluster_series *select_priority_series(const struct outlier_list *outliers)
{
    const struct cluster_series *link_series = nullptr;
    LIST_FOR_EACH(outliers, outlier) {
        if (outlier_is_confirmed(outlier) || outlier->series->type == SERIES_NODES)
            continue;
        if (!outlier_is_link(outlier))
            return outlier->series;
        link_series = link_series ?: outlier->series;
    }
    return link_series;
}

const struct cluster_series *retest_select_links(const struct cluster_results *results,
                                                 struct retest_assignment *assignments)
{
    AUTO_FREE_LIST struct outlier_list outliers = outlier_find_all(results);
    AUTO_FREE bool *is_outlier = xcalloc(results->node_count, sizeof *is_outlier);
    struct retest_round round = {select_priority_series(&outliers), assignments, is_outlier};
    if (!round.series)
        return nullptr;
    LIST_FOR_EACH(&outliers, outlier)
        if (outlier->series == round.series && !outlier_is_link(outlier))
            is_outlier[outlier_get_node(outlier)] = true;
    LIST_FOR_EACH(&outliers, outlier)
        if (outlier->series == round.series && !outlier_is_confirmed(outlier) && !outlier_is_link(outlier) &&
            !assignments[outlier_get_node(outlier)].participates)
            assign_partner(&round, outlier_get_node(outlier), results->node_count);
    bool has_control = false;
    LIST_FOR_EACH(&outliers, outlier) {
        if (outlier->series != round.series || outlier_is_confirmed(outlier) || !outlier_is_link(outlier))
            continue;
        try_pair_nodes(&round, outlier->endpoints[0], outlier->endpoints[1], false);
        if (!has_control) // before the milder outliers occupy every node
            assign_control_link(&round);
        has_control = true;
    }
    if (!has_control)
        assign_control_link(&round);
    return round.series;
}
