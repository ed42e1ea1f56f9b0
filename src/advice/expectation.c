#include "advice/expectation.h"

#include "advice/verdict.h"
#include "base/clock.h"

#include <math.h>

static bool matches_filter(const struct expectation *expectation, const struct point *point)
{
    LIST_FOR_EACH(&expectation->filter, condition)
        if (!text_equals(value_map_get(&point->params, condition->name).text, condition->value.text))
            return false;
    return true;
}

// Whether the value is a cache's, and so no evidence that the device meets the expectation. A higher latency quantile
// that includes the device's time is an upper bound, and is evidence if it meets the limit too.
static bool is_cache_value(const struct expectation *expectation, const struct point *point)
{
    if (expectation->metric != EXPECT_LATENCY) { // the rate of a cache counts if the step asked for it
        bool is_requested = value_map_has_string(&point->params, "sync", "none") ||
                            value_map_has_string(&point->params, "cache", "warm") ||
                            (text_equals(point->test, TEST_META) && !value_map_contains(&point->params, "sync"));
        return point->cached.value && !is_requested;
    }
    for (enum latency_statistic bound = expectation->statistic; bound <= LATENCY_MAX; bound++)
        if (point_has_device_latency(point, latency_get_quantile(bound)))
            return bound != expectation->statistic && expectation->is_upper_bound &&
                   latency_get_sustained_ns(point, bound) / NS_PER_S > expectation->limit;
    return true;
}

// Returns NAN if `point` lacks the metric.
static double get_metric_value(const struct expectation *expectation, const struct point *point)
{
    switch (expectation->metric) {
    case EXPECT_THROUGHPUT:
        return point_get_bytes_per_s(point);
    case EXPECT_OPS:
        return point_get_value_for_metric(point, METRIC_OPS);
    case EXPECT_CEILING:
        return point_get_bytes_per_s(point) / point->ceiling;
    case EXPECT_SAMPLES:
        return point->samples_per_s;
    case EXPECT_UTILIZATION:
        return point->accelerator_utilization;
    case EXPECT_ACCELERATORS:
        if (point->bottleneck == BOTTLENECK_ABSENT)
            return NAN;
        return point->bottleneck == BOTTLENECK_NONE ? (double)point->accelerators : 0;
    default:
        return latency_get_sustained_ns(point, expectation->statistic) / NS_PER_S;
    }
}

static char *format_metric_value(const struct expectation *expectation, double value)
{
    switch (expectation->metric) {
    case EXPECT_THROUGHPUT:
        return xstrdup(format_byte_rate(value).text);
    case EXPECT_OPS:
        return xasprintf("%s op/s", format_count(value).text);
    case EXPECT_CEILING:
        return xasprintf("%.1f%% of the ceiling", 100 * value);
    case EXPECT_SAMPLES:
        return xasprintf("%s samples/s", format_count(value).text);
    case EXPECT_UTILIZATION:
        return xasprintf("%.1f%% utilization", 100 * value);
    case EXPECT_ACCELERATORS:
        return xasprintf("%.0f accelerator(s) fed", value);
    default:
        return xasprintf("%s %s", latency_get_name(expectation->statistic), format_seconds(value).text);
    }
}

// Returns the parameters of `point` that vary among `points`, as " at op=read size=4K".
static char *format_varying_params(const struct point *point, const struct point_list *points)
{
    char *params_text = xstrdup("");
    LIST_FOR_EACH(&point->params, param) {
        bool varies = false;
        FOR_EACH_POINTER(points, other) {
            struct value other_value = value_map_get(&other->params, param->name);
            varies |= other_value.kind != VALUE_ABSENT && !value_equals(param->value, other_value);
        }
        if (varies)
            text_append(&params_text, "", "%s %s=%s", *params_text ? "" : " at", param->name,
                        param_format_value(param->name, param->value));
    }
    return params_text;
}

struct expectation_counters {
    size_t evaluated_count, missed_count, failed_count, missing_value_count;
    size_t cached_count;                // points whose value is within the limit, but is a cache's
    size_t upper_bound_count;           // the same, where a server's cache may have supplied the data
    const struct point *decisive_point; // the worst point, or the best if `best_only`
    double decisive_value;
};

static struct expectation_counters evaluate_points(const struct expectation *expectation,
                                                   const struct point_list *points)
{
    struct expectation_counters counters = {};
    bool selects_min = expectation->is_upper_bound == expectation->best_only;
    FOR_EACH_POINTER(points, point) {
        if (!matches_filter(expectation, point))
            continue;
        double value = get_metric_value(expectation, point);
        counters.failed_count += point->status == STATUS_FAILED;
        counters.missing_value_count += point_is_ok(point) && !isfinite(value);
        if (!point_is_ok(point) || !isfinite(value))
            continue;
        counters.evaluated_count++;
        bool is_missed = expectation->is_upper_bound ? value > expectation->limit : value < expectation->limit;
        counters.missed_count += is_missed;
        counters.cached_count += !is_missed && is_cache_value(expectation, point);
        counters.upper_bound_count += !is_missed && point->at_most;
        if (!counters.decisive_point ||
            (selects_min ? value < counters.decisive_value : value > counters.decisive_value)) {
            counters.decisive_point = point;
            counters.decisive_value = value;
        }
    }
    return counters;
}

static char *format_evidence(const struct expectation *expectation, const struct expectation_counters *counters,
                             const struct point_list *points)
{
    char *text = nullptr;
    if (counters->evaluated_count > 1 && counters->missed_count > 0 && !expectation->best_only)
        text_append(&text, "", "%zu of %zu points miss the limit", counters->missed_count, counters->evaluated_count);
    if (counters->evaluated_count > 0) {
        AUTO_FREE char *value_text = format_metric_value(expectation, counters->decisive_value);
        AUTO_FREE char *params_text = format_varying_params(counters->decisive_point, points);
        text_append(&text, "; ", "%s %s%s",
                    counters->evaluated_count == 1 ? "it has"
                    : expectation->best_only       ? "the best has"
                                                   : "the worst has",
                    value_text, params_text);
        if (point_has_rate_fall(counters->decisive_point))
            text_append(&text, " ", "after a burst of %s",
                        format_bytes((double)counters->decisive_point->burst_bytes).text);
    }
    if (counters->cached_count > 0)
        text_append(&text, "; ", "in %zu point(s) that value is a cache's, not the device's%s", counters->cached_count,
                    expectation->metric == EXPECT_LATENCY && text_equals(points->items[0]->test, TEST_IO)
                        ? "; use 'cache: direct' or 'sync: each'"
                        : "");
    if (counters->upper_bound_count > 0)
        text_append(&text, "; ", "that is an upper bound, until the dataset is five times 'server-cache'");
    if (counters->failed_count > 0)
        text_append(&text, "; ", "%zu point(s) failed", counters->failed_count);
    if (counters->missing_value_count > 0)
        text_append(&text, "; ", "no %s is known for %zu point(s)",
                    expectation->metric == EXPECT_CEILING ? "ceiling" : "value of this metric",
                    counters->missing_value_count);
    return text ?: xstrdup("no such point was measured");
}

struct verdict *expectation_evaluate_step(const struct expectation *expectation, const char *step,
                                          const struct point_list *points)
{
    struct expectation_counters counters = evaluate_points(expectation, points);
    size_t unmet_count = counters.missed_count + counters.cached_count;
    bool missed = expectation->best_only
                      ? unmet_count == counters.evaluated_count && counters.evaluated_count + counters.failed_count > 0
                      : unmet_count + counters.failed_count > 0;
    bool unknown = counters.evaluated_count == 0 || counters.upper_bound_count > 0 ||
                   (counters.missing_value_count > 0 && !expectation->best_only);
    AUTO_FREE char *evidence = format_evidence(expectation, &counters, points);
    enum verdict_level level = missed ? VERDICT_FAIL : unknown ? VERDICT_WARN : VERDICT_OK;
    static const char *const verbs[] = {
        [VERDICT_OK] = "meets", [VERDICT_WARN] = "cannot be evaluated against", [VERDICT_FAIL] = "misses"};
    struct verdict *verdict = verdict_create(level, points->count > 0 ? points->items[0]->test : nullptr,
                                             missed ? counters.decisive_point : nullptr, "%s %s '%s': %s.", step,
                                             verbs[level], expectation->text, evidence);
    verdict->step = text_intern(step);
    verdict->expectation = expectation->text;
    verdict->limit = expectation->limit;
    verdict->measured = counters.evaluated_count ? counters.decisive_value : NAN;
    return verdict;
}
