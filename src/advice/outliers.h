// Finds nodes and links that are slower than their peers, using medians, which are robust against the outliers.
// Noise only lowers a score, so one good retest clears an outlier. Stalls are intermittent, so they are counted
// instead.
#pragma once

#include "advice/cluster_results.h"

constexpr int RETESTS_TO_CONFIRM = 3;

// Fractions of the peers' median.
struct outlier_thresholds {
    double fail, warn;
};

struct outlier_thresholds outlier_get_thresholds(const struct cluster_series *series);

// The level for `stall_count` attempts with a stall, of which the longest has `worst_score`. One short stall is noise
// once the retests are complete.
enum verdict_level outlier_classify_stalls(int stall_count, double worst_score, bool retests_complete);

struct outlier {
    const struct cluster_series *series;
    int endpoints[2];         // as in cluster_sample; a node with many slow links has NO_NODE as the other endpoint
    double value, median;     // its best value (for stalls, its worst), and its peers' median
    double threshold;         // minimum ratio that clears it
    double ratio;             // value / median, or the ratio to the controls if that is higher
    double cpu_wait_fraction; // of its best retest, if that is enough to explain a failure; otherwise 0
    int retest_count;
    int stall_count;                 // the attempts with a stall, in a series of stalls
    int link_count, slow_link_count; // of a node outlier in a link series, in the first attempt
};

struct outlier_list {
    LIST_MEMBERS(struct outlier);
};

// Returns the outliers that no retest has cleared so far, worst first. The caller frees `items`.
struct outlier_list outlier_find_all(const struct cluster_results *results);

static inline bool outlier_is_link(const struct outlier *outlier)
{
    return outlier->endpoints[0] != NO_NODE && outlier->endpoints[1] != NO_NODE;
}

static inline bool outlier_is_confirmed(const struct outlier *outlier)
{
    return outlier->retest_count >= RETESTS_TO_CONFIRM;
}

static inline int outlier_get_node(const struct outlier *outlier)
{
    return outlier->endpoints[outlier->endpoints[0] == NO_NODE];
}
