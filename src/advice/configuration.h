// The majority configuration of each node kind, and each node's differences from it.
#pragma once

#include "advice/cluster_results.h"

// The nodes of one kind.
struct peer_group {
    size_t node_count;
    struct value_map majority; // the settings on which more than half of them agree
};

struct peer_groups {
    struct string_map kinds; // the index of `items`
    struct peer_group *items;
};

struct peer_groups configuration_group_peers(const struct cluster_results *results);
void configuration_free_peers(struct peer_groups *peers);

// An empty group if no node is of this kind.
const struct peer_group *configuration_find_peers(const struct peer_groups *peers, const char *kind);

// Returns the majority settings of its peers that `node` lacks or differs in. The caller frees `items`.
struct setting_difference_record_list configuration_find_differences(const struct cluster_node *node,
                                                                     const struct peer_groups *peers);

// Returns "kernel 6.1 (usually 6.8), ...", where "usually" is `reference_label`. The caller frees it.
char *configuration_format_differences(const struct setting_difference_record_list *differences,
                                       const char *reference_label);
