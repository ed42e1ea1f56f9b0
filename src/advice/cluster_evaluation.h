// The state that the evaluation passes over a check share, and the verdicts that they add to it.
#pragma once

#include "advice/configuration.h"
#include "advice/verdict.h"

struct cluster_evaluation {
    struct cluster_results results;
    struct peer_groups peers;
    struct record_list verdicts;
    struct node_evaluation {
        bool has_verdict, has_failed;
    } *nodes; // parallel to results.nodes
};

struct cluster_evaluation cluster_begin_evaluation(const struct record_list *records);

// Frees `evaluation`, and returns its verdicts.
struct record_list cluster_end_evaluation(struct cluster_evaluation *evaluation);

// Appends a verdict that is attributed to no node.
PRINTF_LIKE(5)
struct verdict *cluster_add_verdict(struct cluster_evaluation *evaluation, enum verdict_level level, const char *kind,
                                    const char *hop, const char *format, ...);

// Appends a verdict on node `node_index`: its name, the formatted text and, the first time, its configuration
// differences.
PRINTF_LIKE(6)
struct verdict *cluster_add_node_verdict(struct cluster_evaluation *evaluation, int node_index,
                                         enum verdict_level level, const char *kind, const char *hop,
                                         const char *format, ...);

// Sets the members of `verdict` that compare `score` of `series` with `reference_score`.
void cluster_set_verdict_scores(struct verdict *verdict, const struct cluster_series *series, double score,
                                double reference_score);

// Warns of each node without a verdict that lacks a storage or metadata step which most of its peers have.
void cluster_report_missing_steps(struct cluster_evaluation *evaluation);

// Converts outliers to verdicts: one per node and hop, and one per link.
void cluster_evaluate_throughput(struct cluster_evaluation *evaluation);

// Adds verdicts on failed measurements, missing GPUs and ports, error counters, and configuration differences.
void cluster_evaluate_health(struct cluster_evaluation *evaluation, const struct record_list *records);
