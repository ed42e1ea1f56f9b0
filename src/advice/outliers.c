#include "advice/outliers.h"

#include <math.h>

// A healthy network has far less variance than storage or memory, so links get tighter thresholds. Their
// latency depends on the number of switches between the endpoints.
struct outlier_thresholds outlier_get_thresholds(const struct cluster_series *series)
{
    bool is_link_series = series->type == SERIES_LINKS || series->type == SERIES_HETEROGENEOUS_LINKS;
    if (series->statistic == STATISTIC_STALL)
        return (struct outlier_thresholds){0.25, 0.25};
    if (series->statistic == STATISTIC_TAIL || (is_link_series && series->is_latency))
        return (struct outlier_thresholds){0.2, 1 / 3.0};
    return is_link_series ? (struct outlier_thresholds){0.8, 0.9} : (struct outlier_thresholds){0.65, 0.8};
}

enum verdict_level outlier_classify_stalls(int stall_count, double worst_score, bool retests_complete)
{
    if (stall_count != 1)
        return stall_count > 1 ? VERDICT_FAIL : VERDICT_OK;
    return retests_complete && 1 / worst_score < LONG_STALL_SECONDS ? VERDICT_OK : VERDICT_WARN;
}

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// Sorts `values` and returns the upper median, so that up to half of them may be outliers.
static double compute_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_numbers);
    return values[count / 2];
}

struct outlier_cutoff {
    double median, threshold;
};

// The threshold is 4 deviations below the median, clamped to [min_threshold, max_threshold]. The deviation is the
// median absolute deviation, scaled to a normal standard deviation. Overwrites `values`.
static struct outlier_cutoff compute_cutoff(double *values, size_t count, double min_threshold, double max_threshold)
{
    double median = compute_median(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    double deviation = 1.4826 * compute_median(values, count) / median;
    return (struct outlier_cutoff){median, fmin(fmax(1 - 4 * deviation, min_threshold), max_threshold)};
}

struct sample_list {
    LIST_MEMBERS(const struct cluster_sample *);
};

struct outlier_search {
    const struct cluster_series *series;
    size_t node_count;
    struct search_node {
        struct sample_list samples[2]; // in which it is endpoints[0] and endpoints[1], in the order of the series
        bool is_outlier;
    } *nodes;
    struct outlier_list *outliers;
};

// Returns the highest value among the controls of `attempt`, or 0.
static double find_best_control_value(const struct cluster_series *series, int attempt)
{
    for (size_t i = series->sample_count; i-- > series->first_attempt_count;)
        if (series->samples[i].control && series->samples[i].attempt == attempt)
            return series->samples[i].value;
    return 0;
}

// A round trip has no direction, and a single link's latency depends on its route, so only nodes are outliers in it.
static bool is_round_trip_series(const struct cluster_series *series)
{
    return series->type == SERIES_LINKS && series->is_latency;
}

// Memory and GPU steps are exempt: a node whose CPUs are busy with another process must still fail one hop.
static bool can_cpu_wait_explain_failure(const struct outlier *outlier, const struct cluster_sample *sample)
{
    const struct cluster_series *series = outlier->series;
    double min_score = outlier->median * outlier_get_thresholds(series).fail;
    return series->path && sample->value < min_score &&
           statistic_discount_cpu_wait(series->statistic, sample->point, series->median->point) >= min_score;
}

// Adds `candidate` and returns true, unless its retests clear it: one reached the threshold, or most matched their
// controls, as during a temporary cluster-wide slowdown. So does a round trip that waiting for a CPU explains.
static bool add_outlier_unless_cleared(struct outlier_search *search, struct outlier candidate)
{
    const struct cluster_series *series = search->series;
    int endpoint = candidate.endpoints[0] == NO_NODE;
    AUTO_FREE double *control_ratios = nullptr;
    size_t ratio_count = 0;
    const struct cluster_sample *best_retest = nullptr;
    FOR_EACH_POINTER(&search->nodes[candidate.endpoints[endpoint]].samples[endpoint], sample) {
        if (outlier_is_link(&candidate) && sample->endpoints[1] != candidate.endpoints[1])
            continue;
        if (is_round_trip_series(series) &&
            statistic_discount_cpu_wait(series->statistic, sample->point, series->median->point) >=
                candidate.median * candidate.threshold)
            return false;
        if (sample->attempt > 0 || outlier_is_link(&candidate))
            candidate.value = fmax(candidate.value, sample->value);
        candidate.retest_count += sample->attempt > 0;
        if (sample->attempt > 0)
            best_retest = sample; // they are sorted
        double control = sample->attempt > 0 ? find_best_control_value(series, sample->attempt) : 0;
        if (control > 0)
            *APPEND(control_ratios, ratio_count) = sample->value / control;
    }
    candidate.ratio = candidate.value / candidate.median;
    if (best_retest && can_cpu_wait_explain_failure(&candidate, best_retest))
        candidate.cpu_wait_fraction = best_retest->point->cpu_wait_fraction;
    if (ratio_count >= RETESTS_TO_CONFIRM) {
        double median_ratio = compute_median(control_ratios, ratio_count), best_ratio = control_ratios[ratio_count - 1];
        // Storage and memory are so noisy that matching a control once suffices.
        candidate.ratio = fmax(candidate.ratio, series->type == SERIES_NODES ? best_ratio : median_ratio);
    }
    if (candidate.ratio < candidate.threshold)
        *LIST_APPEND(search->outliers) = candidate;
    return candidate.ratio < candidate.threshold;
}

static void add_stall_outlier(struct outlier_search *search, struct outlier candidate)
{
    FOR_EACH_POINTER(&search->nodes[candidate.endpoints[0]].samples[0], sample) {
        candidate.value = fmin(candidate.value, sample->value);
        candidate.stall_count += sample->value < candidate.median * candidate.threshold;
        candidate.retest_count += sample->attempt > 0;
    }
    candidate.ratio = candidate.value / candidate.median;
    if (outlier_classify_stalls(candidate.stall_count, candidate.value, outlier_is_confirmed(&candidate)) != VERDICT_OK)
        *LIST_APPEND(search->outliers) = candidate;
}

static int count_first_attempts_below(const struct sample_list *samples, double upper_bound)
{
    int count = 0;
    FOR_EACH_POINTER(samples, sample)
        count += sample->attempt == 0 && sample->value < upper_bound;
    return count;
}

// Returns the node's first-attempt value, or NAN. For links it is the upper quartile: a link is limited by its slower
// endpoint, and slow partners must not lower a healthy node's score.
static double compute_node_score(const struct sample_list *samples)
{
    int count = count_first_attempts_below(samples, INFINITY);
    return count > 0 ? samples->items[(int)ceil(0.75 * (count - 1))]->value : NAN;
}

static void find_node_outliers(struct outlier_search *search, int endpoint)
{
    const struct cluster_series *series = search->series;
    AUTO_FREE double *scores = xcalloc(search->node_count, sizeof *scores);
    size_t count = 0;
    for (int node = 0; node < (int)search->node_count; node++)
        count += !isnan(scores[count] = compute_node_score(&search->nodes[node].samples[endpoint]));
    // With a single link, the fault cannot be attributed to either endpoint.
    if (count < (series->type == SERIES_LINKS ? 3 : 2))
        return;
    struct outlier_thresholds thresholds = outlier_get_thresholds(series);
    struct outlier_cutoff cutoff = compute_cutoff(scores, count, thresholds.fail, thresholds.warn);
    double min_value = cutoff.median * cutoff.threshold;
    for (int node = 0; node < (int)search->node_count; node++) {
        const struct sample_list *samples = &search->nodes[node].samples[endpoint];
        struct outlier candidate = {
            series, {NO_NODE, NO_NODE}, compute_node_score(samples), cutoff.median, cutoff.threshold};
        if (!(candidate.value < min_value))
            continue;
        candidate.endpoints[endpoint] = node;
        candidate.link_count = count_first_attempts_below(samples, INFINITY);
        candidate.slow_link_count = count_first_attempts_below(samples, min_value);
        if (series->statistic == STATISTIC_STALL)
            add_stall_outlier(search, candidate);
        else
            search->nodes[node].is_outlier |= add_outlier_unless_cleared(search, candidate);
    }
}

static bool connects_healthy_nodes(const struct outlier_search *search, const struct cluster_sample *link)
{
    return !search->nodes[link->endpoints[0]].is_outlier && !search->nodes[link->endpoints[1]].is_outlier;
}

// Concurrent flows congest a fabric, so high variance lowers a link's threshold further than a node's.
static void find_link_outliers(struct outlier_search *search)
{
    const struct cluster_series *series = search->series;
    AUTO_FREE double *values = xcalloc(series->first_attempt_count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < series->first_attempt_count; i++)
        if (connects_healthy_nodes(search, &series->samples[i]))
            values[count++] = series->samples[i].value;
    if (count < 2)
        return;
    struct outlier_cutoff cutoff = compute_cutoff(values, count, 0.5, outlier_get_thresholds(series).fail);
    for (size_t i = 0; i < series->first_attempt_count; i++) {
        const struct cluster_sample *link = &series->samples[i];
        struct outlier candidate = {
            series, {link->endpoints[0], link->endpoints[1]}, link->value, cutoff.median, cutoff.threshold};
        if (link->value < cutoff.median * cutoff.threshold && connects_healthy_nodes(search, link))
            add_outlier_unless_cleared(search, candidate);
    }
}

static void find_series_outliers(const struct cluster_series *series, size_t node_count, struct outlier_list *outliers)
{
    AUTO_FREE struct search_node *nodes = xcalloc(node_count, sizeof *nodes);
    struct outlier_search search = {series, node_count, nodes, outliers};
    bool is_round_trip = is_round_trip_series(series);
    for (const struct cluster_sample *sample = series->samples; sample < series->samples + series->sample_count;
         sample++)
        for (int endpoint = 0; endpoint < 2 && sample->endpoints[endpoint] != NO_NODE; endpoint++) {
            struct sample_list *samples = &nodes[sample->endpoints[endpoint]].samples[is_round_trip ? 0 : endpoint];
            *LIST_APPEND(samples) = sample;
        }
    if (series->type != SERIES_HETEROGENEOUS_LINKS)
        find_node_outliers(&search, 0);
    if (series->type == SERIES_LINKS && !is_round_trip)
        find_node_outliers(&search, 1);
    if (series->type != SERIES_NODES && !is_round_trip)
        find_link_outliers(&search);
    for (size_t node = 0; node < node_count; node++) {
        free(nodes[node].samples[0].items);
        free(nodes[node].samples[1].items);
    }
}

static int compare_outliers(const void *left, const void *right)
{
    const struct outlier *a = left, *b = right;
    return compare_numbers(&a->ratio, &b->ratio) ?: memcmp(a->endpoints, b->endpoints, sizeof a->endpoints);
}

// A slow node also slows its links to nodes with different hardware, which form separate series, and its latency
// adds nothing to its verdict.
static void drop_links_of_slow_nodes(struct outlier_list *outliers, size_t node_count)
{
    AUTO_FREE bool *slow = xcalloc(node_count, sizeof *slow);
    LIST_FOR_EACH(outliers, outlier)
        if (outlier->series->type == SERIES_LINKS && outlier->series->is_throughput && !outlier_is_link(outlier))
            slow[outlier_get_node(outlier)] = true;
    size_t kept_count = 0;
    LIST_FOR_EACH(outliers, outlier)
        if (outlier_is_link(outlier) ? !slow[outlier->endpoints[0]] && !slow[outlier->endpoints[1]]
                                     : !is_round_trip_series(outlier->series) || !slow[outlier_get_node(outlier)])
            outliers->items[kept_count++] = *outlier;
    outliers->count = kept_count;
}

struct outlier_list outlier_find_all(const struct cluster_results *results)
{
    struct outlier_list outliers = {};
    for (size_t i = 0; i < results->evaluated_count; i++) {
        const struct cluster_series *series = &results->series[i];
        if (series->type == SERIES_NODES || is_round_trip_series(series) ||
            (series->type != SERIES_AGGREGATE && series->is_throughput))
            find_series_outliers(series, results->node_count, &outliers);
    }
    if (!outliers.items)
        return outliers;
    drop_links_of_slow_nodes(&outliers, results->node_count);
    qsort(outliers.items, outliers.count, sizeof *outliers.items, compare_outliers);
    return outliers;
}
