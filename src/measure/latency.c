#include "measure/latency.h"

#include "measure/point.h"

#include <math.h>

static const struct {
    const char *name;
    size_t offset; // in struct latency_record
    double quantile;
} statistics[] = {
    [LATENCY_MEAN] = {"mean", offsetof(struct latency_record, mean), 0.5},
    [LATENCY_P50] = {"p50", offsetof(struct latency_record, p50), 0.5},
    [LATENCY_P90] = {"p90", offsetof(struct latency_record, p90), 0.9},
    [LATENCY_P99] = {"p99", offsetof(struct latency_record, p99), 0.99},
    [LATENCY_P999] = {"p999", offsetof(struct latency_record, p999), 0.999},
    [LATENCY_MAX] = {"max", offsetof(struct latency_record, max), 1},
};

const char *latency_get_name(enum latency_statistic statistic)
{
    return statistics[statistic].name;
}

double latency_get_quantile(enum latency_statistic statistic)
{
    return statistics[statistic].quantile;
}

// The requests after the fall are taken to be the slowest of the histogram.
static double estimate_sustained_quantile_ns(const struct point *point, double quantile)
{
    double sustained_count = (double)point->ops - point->burst_ops_per_s * point->burst_seconds;
    double slower_count = (1 - quantile) * sustained_count;
    for (size_t i = MIN(point->histogram.ns.count, point->histogram.counts.count); i-- > 0;) {
        slower_count -= point->histogram.counts.items[i];
        if (slower_count < 0)
            return fmin(point->histogram.ns.items[i], point->latency_ns.max);
    }
    return NAN;
}

double latency_get_sustained_ns(const struct point *point, enum latency_statistic statistic)
{
    if (statistic == LATENCY_MEAN)
        return point_get_value_for_metric(point, METRIC_LATENCY);
    double ns = *(const double *)((const char *)&point->latency_ns + statistics[statistic].offset);
    return point_has_rate_fall(point) ? fmax(ns, estimate_sustained_quantile_ns(point, statistics[statistic].quantile))
                                      : ns;
}
