// Selects what to measure again before a fault is attributed: the outliers, and a healthy control as a reference.
#pragma once

#include "advice/cluster_results.h"

// A node's role in one attempt.
struct retest_assignment {
    bool participates, control;
    int partner; // node index of the link's other endpoint
};

// Both functions fill `assignments`, which start zeroed, one per node.

// For per-node steps, in directory `path` unless it is nullptr.
void retest_select_nodes(const struct cluster_results *results, const char *path,
                         struct retest_assignment *assignments);

// Selects one round of node-disjoint links, all from the returned series; nullptr if no outlier needs a retest.
const struct cluster_series *retest_select_links(const struct cluster_results *results,
                                                 struct retest_assignment *assignments);
