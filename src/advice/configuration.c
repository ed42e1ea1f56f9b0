#include "advice/configuration.h"

constexpr size_t MAX_REPORTED_DIFFERENCES = 6;

struct peer_groups configuration_group_peers(const struct cluster_results *results)
{
    struct peer_groups peers = {.items = xcalloc(results->node_count, sizeof *peers.items)};
    const struct cluster_node *end = results->nodes + results->node_count;
    for (const struct cluster_node *node = results->nodes; node < end; node++)
        peers.items[string_map_add_key(&peers.kinds, node->kind)].node_count++;
    AUTO_STRING_MAP(vote_keys);
    AUTO_FREE size_t *vote_counts = nullptr; // one per distinct kind, setting and value
    for (const struct cluster_node *node = results->nodes; node < end; node++) {
        struct peer_group *group = &peers.items[string_map_find_key(&peers.kinds, node->kind)];
        if (!node->record)
            continue;
        LIST_FOR_EACH(&node->record->configuration, setting) {
            AUTO_FREE char *key = xasprintf("%s\n%s\n%s", node->kind, setting->name, setting->value.text);
            size_t count = vote_keys.count, index = string_map_add_key(&vote_keys, key);
            if (index == count)
                (void)APPEND(vote_counts, count);
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the first key is always new
            if (++vote_counts[index] == group->node_count / 2 + 1)
                value_map_set(&group->majority, setting->name, setting->value);
        }
    }
    return peers;
}

void configuration_free_peers(struct peer_groups *peers)
{
    for (size_t i = 0; i < peers->kinds.count; i++)
        free(peers->items[i].majority.items);
    free(peers->items);
    string_map_clear(&peers->kinds);
}

const struct peer_group *configuration_find_peers(const struct peer_groups *peers, const char *kind)
{
    static const struct peer_group empty_group;
    ptrdiff_t index = string_map_find_key(&peers->kinds, kind);
    return index >= 0 ? &peers->items[index] : &empty_group;
}

struct setting_difference_record_list configuration_find_differences(const struct cluster_node *node,
                                                                     const struct peer_groups *peers)
{
    struct setting_difference_record_list differences = {.is_present = true};
    if (!node->record || node->record->configuration.count == 0)
        return differences;
    const struct peer_group *group = configuration_find_peers(peers, node->kind);
    LIST_FOR_EACH(&group->majority, setting) {
        struct value value = value_map_get(&node->record->configuration, setting->name);
        if (!value_equals(value, setting->value))
            *LIST_APPEND(&differences) = (struct setting_difference_record){setting->name, value, setting->value};
    }
    return differences;
}

char *configuration_format_differences(const struct setting_difference_record_list *differences,
                                       const char *reference_label)
{
    char *text = xstrdup("");
    for (size_t i = 0; i < MIN(differences->count, MAX_REPORTED_DIFFERENCES); i++) {
        const struct setting_difference_record *difference = &differences->items[i];
        text_append(&text, ", ", "%s %s (%s %s)", difference->setting, difference->value.text ?: "absent",
                    reference_label, difference->usual.text);
    }
    if (differences->count > MAX_REPORTED_DIFFERENCES)
        text_append(&text, ", ", "and %zu more", differences->count - MAX_REPORTED_DIFFERENCES);
    return text;
}
