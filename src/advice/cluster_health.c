#include "advice/cluster_evaluation.h"

#include "advice/hostlist.h"

constexpr size_t MAX_REPORTED_GROUPS = 10;

// Data corruption and I/O errors are not noise, so they need no retest. Reports each node and hop once.
static void report_failed_point(struct cluster_evaluation *evaluation, const struct point *point,
                                struct string_map *reported)
{
    const char *hop = point->hop ?: "";
    int node = point->hosts.count == 1 ? cluster_find_node(&evaluation->results, point->hosts.items[0]) : NO_NODE;
    AUTO_FREE char *key = xasprintf("%d %s", node, hop);
    if (node != NO_NODE && string_map_add_new_key(reported, key))
        cluster_add_node_verdict(evaluation, node, VERDICT_FAIL, "error", hop, "%s failed (%s): %s", hop,
                                 point->step ?: "during setup", point->reason ?: "");
}

static const struct counted_resource {
    const char *setting, *hop;
} resources[] = {{SETTING_GPUS, HOP_GPU}, {SETTING_ACTIVE_PORTS, HOP_NET}, {SETTING_NETWORK_MOUNTS, HOP_STORAGE}};

// Reports each node that has less of a resource than the majority of its peers. If over a quarter of them do, that may
// be by design and is only a warning. The first pass counts those nodes.
static void report_missing_resources(struct cluster_evaluation *evaluation)
{
    size_t (*lacking_counts)[COUNT_OF(resources)] = xcalloc(evaluation->peers.kinds.count, sizeof *lacking_counts);
    for (int pass = 0; pass < 2; pass++) {
        for (int index = 0; index < (int)evaluation->results.node_count; index++) {
            const struct cluster_node *node = &evaluation->results.nodes[index];
            const struct peer_group *peers = configuration_find_peers(&evaluation->peers, node->kind);
            for (size_t i = 0; node->record && i < COUNT_OF(resources); i++) {
                double expected = value_map_get_number(&peers->majority, resources[i].setting),
                       missing = expected - value_map_get_number(&node->record->configuration, resources[i].setting);
                size_t *lacking_count = &lacking_counts[peers - evaluation->peers.items][i];
                if (missing > 0 && pass == 0)
                    ++*lacking_count;
                else if (missing > 0)
                    cluster_add_node_verdict(evaluation, index,
                                             *lacking_count <= MAX(1, peers->node_count / 4) ? VERDICT_FAIL
                                                                                             : VERDICT_WARN,
                                             "missing", resources[i].hop, "%.0f of its peers' %.0f %s missing", missing,
                                             expected, resources[i].setting);
            }
        }
    }
    free(lacking_counts);
}

// Nodes with identical differences share one verdict.
static void report_configuration_differences(struct cluster_evaluation *evaluation)
{
    const struct cluster_results *results = &evaluation->results;
    AUTO_STRING_MAP(texts);
    struct string_list hosts[MAX_REPORTED_GROUPS] = {};
    for (size_t i = 0; i < results->node_count; i++) {
        AUTO_FREE_LIST struct setting_difference_record_list differences =
            configuration_find_differences(&results->nodes[i], &evaluation->peers);
        if (differences.count == 0 || evaluation->nodes[i].has_verdict)
            continue;
        AUTO_FREE char *text = configuration_format_differences(&differences, "usually");
        size_t group = string_map_add_key(&texts, text);
        if (group < MAX_REPORTED_GROUPS)
            string_list_append(&hosts[group], results->nodes[i].name);
    }
    for (size_t group = 0; group < MIN(texts.count, MAX_REPORTED_GROUPS); group++) {
        cluster_add_verdict(evaluation, VERDICT_OK, "differs", HOP_HOST, "%s differ%s in %s.",
                            hostlist_format(&hosts[group]), hosts[group].count > 1 ? "" : "s", texts.keys[group]);
        free(hosts[group].items);
    }
    if (texts.count > MAX_REPORTED_GROUPS)
        cluster_add_verdict(evaluation, VERDICT_OK, "differs", HOP_HOST,
                            "Nodes differ in %zu more ways; see their records.", texts.count - MAX_REPORTED_GROUPS);
}

void cluster_evaluate_health(struct cluster_evaluation *evaluation, const struct record_list *records)
{
    AUTO_STRING_MAP(reported);
    report_missing_resources(evaluation);
    FOR_EACH_RECORD(records, point, point)
        if (point->status == STATUS_FAILED)
            report_failed_point(evaluation, point, &reported);
    report_configuration_differences(evaluation);
}
