#include "advice/cluster_statistic.h"

#include <math.h>

// Scheduling alone causes shorter tails and stalls, so those all get the same score.
static const double min_duration_ns[] = {[STATISTIC_METRIC] = 0, [STATISTIC_TAIL] = 500e3, [STATISTIC_STALL] = 125e6};

constexpr int MIN_TAIL_OP_COUNT = 200;
constexpr double MAX_CPU_WAIT_FRACTION = 0.9; // so that saturated CPUs explain at most a tenfold slowdown

static bool has_single_request_in_flight(const struct point *point)
{
    return value_map_get_number(&point->params, PARAM_DEPTH) * value_map_get_number(&point->params, PARAM_THREADS) == 1;
}

// A ping-pong lasts milliseconds and a cached operation never waits, so their means mostly measure preemption.
bool statistic_uses_median_latency(const struct point *point)
{
    bool is_cpu_bound = text_equals(point->test, TEST_NET) ? point->metric == METRIC_LATENCY
                                                           : text_equals(point->test, TEST_META) && point->cached.value;
    return is_cpu_bound && point->latency_ns.p50 > 0;
}

static double get_duration_ns(enum cluster_statistic statistic, const struct point *point)
{
    if (statistic == STATISTIC_METRIC)
        return statistic_uses_median_latency(point) ? point->latency_ns.p50 : point_get_metric_value(point);
    if (text_equals(point->test, TEST_NET))
        return statistic == STATISTIC_TAIL && point->metric == METRIC_LATENCY && point->ops >= MIN_TAIL_OP_COUNT
                   ? point->latency_ns.p99
                   : NAN;
    // A shared file system's tails and stalls are those of its servers, not of the node that meets them.
    if (!text_equals(point->hop, HOP_STORAGE) || point->reach != REACH_NONE)
        return NAN;
    if (statistic == STATISTIC_TAIL)
        return has_single_request_in_flight(point) && point->ops >= MIN_TAIL_OP_COUNT &&
                       point_has_device_latency(point, 0.99)
                   ? point->latency_ns.p99
                   : NAN;
    // iohop 0.1 recorded no stalls, but with one request in flight the longest is the maximum latency.
    double stall_ns =
        isnan(point->max_stall_ns) && has_single_request_in_flight(point) ? point->latency_ns.max : point->max_stall_ns;
    // A slow device, or one that completes a whole queue at once, pauses for about one request's latency.
    return stall_ns < 2 * point->latency_ns.p50 ? min_duration_ns[statistic] : stall_ns;
}

double statistic_compute_score(enum cluster_statistic statistic, const struct point *point)
{
    if (statistic == STATISTIC_METRIC && point->metric != METRIC_LATENCY)
        return point_get_metric_value(point) *
               (statistic_uses_median_latency(point) ? point->latency_ns.mean / point->latency_ns.p50 : 1);
    double duration_ns = get_duration_ns(statistic, point);
    return duration_ns > 0 ? NS_PER_S / fmax(duration_ns, min_duration_ns[statistic]) : NAN;
}

double statistic_discount_cpu_wait(enum cluster_statistic statistic, const struct point *point,
                                   const struct point *reference)
{
    double score = statistic_compute_score(statistic, point);
    bool is_link = text_equals(point->test, TEST_NET);
    if (!(score > 0) || statistic == STATISTIC_STALL || (is_link && point->metric != METRIC_LATENCY))
        return score;
    // A ping-pong polls, so with equal waits its latency still depends on which threads share a CPU.
    double reference_wait = is_link ? 0 : fmin(fmax(reference->cpu_wait_fraction, 0), MAX_CPU_WAIT_FRACTION),
           wait = fmin(fmax(point->cpu_wait_fraction, reference_wait), MAX_CPU_WAIT_FRACTION);
    if (statistic == STATISTIC_METRIC && !is_link)
        return score * (1 - reference_wait) / (1 - wait);
    // A quantile rises most if the whole wait falls on the requests above it.
    double slower_fraction = statistic == STATISTIC_TAIL ? 0.01 : 0.5;
    double max_delay_ns = (wait - reference_wait) * point->latency_ns.mean / slower_fraction;
    // NOLINTNEXTLINE(*ArrayBound): `statistic` is an enumerator
    return NS_PER_S / fmax(NS_PER_S / score - max_delay_ns, fmax(min_duration_ns[statistic], 1));
}

double statistic_convert_score(enum metric metric, double score)
{
    return metric == METRIC_LATENCY ? NS_PER_S / score : score;
}

struct short_text statistic_format_score(enum cluster_statistic statistic, enum metric metric, double score)
{
    double value = statistic_convert_score(metric, score);
    bool is_clamped = statistic != STATISTIC_METRIC && value < 1.001 * min_duration_ns[statistic];
    return format_short_text("%s%s", is_clamped ? "at most " : "", metric_format_value(metric, value).text);
}
