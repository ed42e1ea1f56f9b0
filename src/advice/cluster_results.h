// The points of a check, grouped into series: one step on all nodes with the same hardware. These structures borrow
// from the records, which must outlive them.
#pragma once

#include "advice/cluster_statistic.h"

constexpr int NO_NODE = -1;

struct cluster_node {
    const char *name;
    const char *kind;                 // CPU model; nodes of the same kind are peers
    const struct node_record *record; // or nullptr
};

struct cluster_sample {
    int endpoints[2]; // {node, NO_NODE}, a link's {sender, receiver}, or {NO_NODE, NO_NODE} for an aggregate
    int attempt;      // 0 for the first measurement, then the retest number
    bool control;     // a healthy node or link, retested with the outliers as a reference
    double value;     // the score of the series' statistic; 0 for a link that transferred no data
    const struct point *point;
};

enum cluster_series_type : uint8_t { SERIES_NODES, SERIES_LINKS, SERIES_HETEROGENEOUS_LINKS, SERIES_AGGREGATE };

struct cluster_series {
    const char *key;   // stable across checks of the same hardware
    const char *title; // "host to device, GPU 3"
    const char *hop, *path, *kind;
    enum cluster_series_type type;
    size_t sample_count;
    struct cluster_sample *samples; // first attempt, then retests; each sorted from worst to best
    size_t first_attempt_count;
    const struct cluster_sample *median; // of the first attempt
    bool is_throughput, is_latency;      // by the metric
    enum cluster_statistic statistic;
};

struct cluster_results {
    size_t node_count, series_count;
    size_t evaluated_count;     // also counts the series of tails and stalls, which follow those of the steps
    struct cluster_node *nodes; // in rank order
    struct cluster_series *series;
    struct string_map node_names; // the index of `nodes`
};

// Groups the points of `hop`, or of all hops if it is nullptr.
struct cluster_results cluster_group_results(const struct record_list *records, const char *hop);
void cluster_free_results(struct cluster_results *results);

// Returns the index of the node called `name`, or NO_NODE.
int cluster_find_node(const struct cluster_results *results, const char *name);

// True if `records` hold exactly one multi-node check with at least one successful or failed measurement.
bool cluster_has_multi_node_results(const struct record_list *records);

enum metric cluster_get_series_metric(const struct cluster_series *series);

// Formats a sample's `value` with its unit.
struct short_text cluster_format_score(const struct cluster_series *series, double score);

// Returns e.g. "network" or "storage /scratch". The caller frees it.
char *cluster_format_series_subject(const struct cluster_series *series);
