// A multi-node check. One rank per node measures while the others sleep. Unless noted otherwise, every function is
// collective over the measuring ranks.
#pragma once

#include "check/hop.h"
#include "check/link_probes.h"

struct cluster_check {
    struct check_context *check;       // its session holds the records, on the first node
    struct group *nodes;               // one rank per node; nullptr on the sleeping ranks
    int batch_index, batch_count;      // nodes that share a physical machine run in sequential batches
    struct value_map initial_counters; // link error counters at the start
    struct link_monitor link_monitor;
    int warning_count; // warning verdicts received from the nodes
};

// Both are collective over all ranks of the job. cluster_begin_check() starts to monitor the links, then begins the
// session's run and records each node's configuration. If it fails, the check has ended.
[[nodiscard]] bool cluster_begin_check(struct cluster_check *cluster, struct error *err);
void cluster_end_check(struct cluster_check *cluster);

// Measures `hop` on every node, and retests the outliers.
void cluster_run_hop(struct cluster_check *cluster, const struct check_hop *hop, const char *directory);

// Helpers for hops that implement run_on_cluster.

// Runs `task` on each node independently: on all at the same time, or `in_batches` of few nodes. Then retests the
// outliers until they are cleared or confirmed.
void cluster_measure_each_node(struct cluster_check *cluster, check_task *task, const char *directory, bool in_batches);

// Run `task` once: with all nodes as its ranks, or on the first node only.
void cluster_measure_all_nodes(struct cluster_check *cluster, check_task *task, const char *directory);
void cluster_measure_first_node(struct cluster_check *cluster, check_task *task, const char *directory);

// Records every node's `record`, which may be nullptr, in rank order. Takes ownership of it.
void cluster_gather_record(struct cluster_check *cluster, struct record *record);

// Removes the bulk members of `point`, and records a copy of it. First node only; not collective.
void cluster_add_point(struct cluster_check *cluster, struct point *point);

bool cluster_is_interrupted(const struct cluster_check *cluster);
