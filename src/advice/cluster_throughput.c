#include "advice/cluster_evaluation.h"

#include "advice/outliers.h"

constexpr int MAX_REPORTED_LINKS = 50;

static enum verdict_level get_verdict_level(const struct outlier *outlier)
{
    if (outlier->series->statistic == STATISTIC_STALL)
        return outlier_classify_stalls(outlier->stall_count, outlier->value, outlier_is_confirmed(outlier));
    bool is_conclusive = outlier_is_confirmed(outlier) && outlier->cpu_wait_fraction == 0;
    return is_conclusive && outlier->ratio < outlier_get_thresholds(outlier->series).fail ? VERDICT_FAIL : VERDICT_WARN;
}

// Returns the `reason` of the outlier's first link with zero throughput, or nullptr.
static const char *find_link_failure_reason(const struct outlier *outlier)
{
    const struct cluster_series *series = outlier->series;
    for (const struct cluster_sample *link = series->samples; link < series->samples + series->sample_count; link++) {
        bool matches = true;
        for (int endpoint = 0; endpoint < 2; endpoint++)
            matches &=
                outlier->endpoints[endpoint] == NO_NODE || outlier->endpoints[endpoint] == link->endpoints[endpoint];
        if (matches && link->value == 0)
            return link->point->reason;
    }
    return nullptr;
}

static char *format_evidence(const struct outlier *outlier)
{
    char *text = xasprintf("%s: %s against %s", outlier->series->title,
                           cluster_format_score(outlier->series, outlier->value).text,
                           cluster_format_score(outlier->series, outlier->median).text);
    text_append(&text, "; ", outlier->retest_count > 0 ? "retested %d times" : "not retested", outlier->retest_count);
    if (outlier->stall_count > 0)
        text_append(&text, "; ", "stalled in %d of %d attempts", outlier->stall_count, outlier->retest_count + 1);
    if (outlier->cpu_wait_fraction > 0)
        text_append(&text, "; ", "inconclusive, since threads waited for a CPU for %.0f%% of the time",
                    100 * outlier->cpu_wait_fraction);
    const char *reason = outlier->value == 0 ? find_link_failure_reason(outlier) : nullptr;
    if (reason)
        text_append(&text, "; ", "%s", reason);
    return text;
}

static void set_outlier_metrics(struct verdict *verdict, const struct outlier *outlier)
{
    cluster_set_verdict_scores(verdict, outlier->series, outlier->value, outlier->median);
    verdict->share = outlier->ratio;
}

// Returns a phrase such as ", to every other node". `direction_mask`: bit 0 if slow as sender, bit 1 as receiver.
static char *format_affected_links(const struct outlier *outlier, int direction_mask, size_t node_count)
{
    const char *direction = direction_mask & 1 ? "to" : "from";
    if (outlier->series->type == SERIES_NODES)
        return xstrdup("");
    if (outlier->slow_link_count < outlier->link_count)
        return xasprintf(", %s %d of %d nodes", direction, outlier->slow_link_count, outlier->link_count);
    return xasprintf(", %s every %s", direction,
                     (size_t)outlier->link_count + 1 >= node_count ? "other node" : "node tested");
}

// The outliers of one node at one hop, or of one link.
struct outlier_group {
    const struct outlier *worst;
    int direction_mask;
    char *other_steps;
};

static void report_slow_node(struct cluster_evaluation *evaluation, const struct outlier_group *group)
{
    const struct outlier *worst = group->worst;
    AUTO_FREE char *subject = cluster_format_series_subject(worst->series), *evidence = format_evidence(worst);
    AUTO_FREE char *affected_links =
        format_affected_links(worst, group->direction_mask, evaluation->results.node_count);
    const struct node_record *node = evaluation->results.nodes[outlier_get_node(worst)].record;
    int64_t rail = worst->series->median->point->lane;
    if (node && rail >= 0 && (size_t)rail < node->ports.count)
        text_append(&subject, " ", "through %s", node->ports.items[rail]);
    if (group->other_steps)
        text_append(&evidence, "; ", "also slow: %s", group->other_steps);
    set_outlier_metrics(cluster_add_node_verdict(evaluation, outlier_get_node(worst), get_verdict_level(worst), "node",
                                                 worst->series->hop, "%s at %.0f%% of its peers%s (%s)", subject,
                                                 100 * worst->ratio, affected_links, evidence),
                        worst);
}

static void report_node_outliers(struct cluster_evaluation *evaluation, const struct outlier_list *outliers)
{
    AUTO_STRING_MAP(group_keys);
    AUTO_FREE struct outlier_group *groups = xcalloc(outliers->count, sizeof *groups);
    LIST_FOR_EACH(outliers, outlier) {
        if (outlier_is_link(outlier))
            continue;
        const struct cluster_series *series = outlier->series;
        AUTO_FREE char *key = xasprintf("%d %s %s", outlier_get_node(outlier), series->hop, series->path ?: "");
        struct outlier_group *group = &groups[string_map_add_key(&group_keys, key)];
        if (!group->worst || get_verdict_level(outlier) > get_verdict_level(group->worst))
            *group = (struct outlier_group){outlier, .other_steps = group->other_steps};
        if (series == group->worst->series)
            group->direction_mask |= 1 << (outlier->endpoints[0] == NO_NODE);
        else if (!group->other_steps || !strstr(group->other_steps, series->title))
            text_append(&group->other_steps, "; ", "%s", series->title);
    }
    for (size_t i = 0; i < group_keys.count; i++) {
        report_slow_node(evaluation, &groups[i]);
        free(groups[i].other_steps);
    }
}

static void report_slow_link(struct cluster_evaluation *evaluation, const struct outlier_group *group)
{
    const struct outlier *link = group->worst;
    const char *sender = evaluation->results.nodes[link->endpoints[0]].name,
               *receiver = evaluation->results.nodes[link->endpoints[1]].name;
    AUTO_FREE char *evidence = format_evidence(link);
    struct verdict *verdict = cluster_add_verdict(
        evaluation, get_verdict_level(link), "link", link->series->hop,
        "The link %s %s %s %s is at %.0f%% of the others (%s). %s.", group->direction_mask == 3 ? "between" : "from",
        sender, group->direction_mask == 3 ? "and" : "to", receiver, 100 * link->ratio, evidence,
        evaluation->results.node_count > 2
            ? "Both nodes perform normally with other nodes; inspect the switches and cables between them"
            : "A third node is needed to determine which endpoint is at fault");
    string_list_append(&verdict->hosts, sender);
    string_list_append(&verdict->hosts, receiver);
    set_outlier_metrics(verdict, link);
}

// Link faults are attributed to a node if at least 3, and at least half, of its possible links are slow.
static void attribute_link_faults(struct cluster_evaluation *evaluation, const struct outlier_group *groups,
                                  size_t count)
{
    size_t node_count = evaluation->results.node_count, link_count = 0;
    AUTO_FREE int *fault_counts = xcalloc(node_count, sizeof *fault_counts);
    AUTO_FREE bool *node_reported = xcalloc(node_count, sizeof *node_reported);
    for (size_t i = 0; i < 2 * count; i++)
        fault_counts[groups[i / 2].worst->endpoints[i % 2]]++;
    for (const struct outlier_group *group = groups; group < groups + count; group++) {
        struct outlier node_outlier = *group->worst;
        int endpoint = fault_counts[node_outlier.endpoints[1]] > fault_counts[node_outlier.endpoints[0]],
            node = node_outlier.endpoints[endpoint];
        if (fault_counts[node] < 3 || 2 * (size_t)fault_counts[node] < node_count - 1 ||
            fault_counts[node_outlier.endpoints[!endpoint]] == fault_counts[node]) {
            if (link_count++ < MAX_REPORTED_LINKS)
                report_slow_link(evaluation, group);
        } else if (!node_reported[node]) {
            node_reported[node] = true;
            node_outlier.endpoints[!endpoint] = NO_NODE;
            node_outlier.link_count = (int)node_count - 1;
            node_outlier.slow_link_count = fault_counts[node];
            report_slow_node(evaluation,
                             &(struct outlier_group){&node_outlier, group->direction_mask == 3 ? 3 : 1 << endpoint});
        }
    }
    if (link_count > MAX_REPORTED_LINKS)
        cluster_add_verdict(evaluation, VERDICT_WARN, "fabric", HOP_NET, "%zu more links are slow.",
                            link_count - MAX_REPORTED_LINKS);
}

static void report_link_outliers(struct cluster_evaluation *evaluation, const struct outlier_list *outliers)
{
    AUTO_STRING_MAP(group_keys);
    AUTO_FREE struct outlier_group *groups = xcalloc(outliers->count, sizeof *groups);
    const struct outlier *worst_unconfirmed = nullptr;
    size_t unconfirmed_count = 0;
    LIST_FOR_EACH(outliers, link) {
        if (!outlier_is_link(link))
            continue;
        if (!outlier_is_confirmed(link)) { // and so most likely just congested
            worst_unconfirmed = worst_unconfirmed ?: link;
            unconfirmed_count++;
            continue;
        }
        AUTO_FREE char *key = xasprintf("%d %d", MIN(link->endpoints[0], link->endpoints[1]),
                                        MAX(link->endpoints[0], link->endpoints[1]));
        struct outlier_group *group = &groups[string_map_add_key(&group_keys, key)];
        group->worst = group->worst ?: link;
        group->direction_mask |= 1 << (link->endpoints[0] > link->endpoints[1]);
    }
    attribute_link_faults(evaluation, groups, group_keys.count);
    const struct cluster_node *nodes = evaluation->results.nodes;
    if (worst_unconfirmed)
        cluster_add_verdict(evaluation, VERDICT_OK, "unconfirmed", worst_unconfirmed->series->hop,
                            "%zu slow link(s) had too few retests to be confirmed; the worst, from %s to %s, was at "
                            "%.0f%% of the others.",
                            unconfirmed_count, nodes[worst_unconfirmed->endpoints[0]].name,
                            nodes[worst_unconfirmed->endpoints[1]].name, 100 * worst_unconfirmed->ratio);
}

void cluster_evaluate_throughput(struct cluster_evaluation *evaluation)
{
    AUTO_FREE_LIST struct outlier_list outliers = outlier_find_all(&evaluation->results);
    report_node_outliers(evaluation, &outliers);
    report_link_outliers(evaluation, &outliers);
}
