#include "advice/baseline.h"

#include "advice/cluster_evaluation.h"
#include "advice/outliers.h"
#include "advice/point_match.h"

#include <math.h>

// The range of a score that did not settle, as a factor in either direction; also the limit of a wider interval.
constexpr double MAX_NOISE_FACTOR = 2;

// `at_once` must match too: per-node throughput on a shared file system falls with the number of concurrent nodes.
static const struct cluster_series *find_matching_series(const struct cluster_results *results,
                                                         const struct cluster_series *target)
{
    for (const struct cluster_series *series = results->series; series < results->series + results->evaluated_count;
         series++)
        if (!strcmp(series->key, target->key) && series->median->point->at_once == target->median->point->at_once)
            return series;
    return nullptr;
}

// The 95% confidence interval of the score of `sample`. The median of 4 or more nodes or links is taken as exact.
static struct number_range get_score_interval(const struct cluster_series *series, const struct cluster_sample *sample)
{
    const struct point *point = sample->point;
    struct number_range interval = point_get_interval(point);
    double value = point_get_metric_value(point), low = interval.low / value, high = interval.high / value;
    if (series->first_attempt_count >= 4 || series->statistic != STATISTIC_METRIC ||
        statistic_uses_median_latency(point) || (isnan(low) && !point_is_unsteady(point)))
        low = high = 1;
    struct number_range factors = {fmax(series->is_latency ? 1 / high : low, 1 / MAX_NOISE_FACTOR),
                                   fmin(series->is_latency ? 1 / low : high, MAX_NOISE_FACTOR)};
    return (struct number_range){sample->value * factors.low, sample->value * factors.high};
}

struct baseline_assessment {
    enum verdict_level level;
    double score;
    const char *doubt; // why the evidence is inconclusive, or nullptr
};

static bool has_completed_retests(const struct cluster_series *series)
{
    return series->first_attempt_count == 1 && series->sample_count > BASELINE_RETEST_COUNT;
}

static int count_samples_below(const struct cluster_series *series, double score)
{
    int count = 0;
    for (size_t i = 0; i < series->sample_count; i++)
        count += series->samples[i].value < score;
    return count;
}

static struct baseline_assessment assess_stalls(const struct cluster_series *current, double reference)
{
    double threshold = reference * outlier_get_thresholds(current).fail, score = current->median->value;
    if (current->first_attempt_count > 1)
        return (struct baseline_assessment){score < threshold ? VERDICT_FAIL : VERDICT_OK, score};
    for (size_t i = 0; i < current->sample_count; i++)
        score = fmin(score, current->samples[i].value);
    int stall_count = count_samples_below(current, threshold);
    return (struct baseline_assessment){outlier_classify_stalls(stall_count, score, has_completed_retests(current)),
                                        score, stall_count == 1 ? "it stalled in only one attempt" : nullptr};
}

// Whether the rate matched the baseline until it fell, after more bytes than the baseline transferred.
static bool is_fall_beyond_baseline(const struct point *current, const struct point *baseline, double min_ratio)
{
    return point_has_rate_fall(current) && !point_has_rate_fall(baseline) && current->burst_bytes > baseline->bytes &&
           current->burst_bytes_per_s >= min_ratio * baseline->bytes_per_s;
}

// Evaluates the median of several nodes or links, or the best attempt of one. Repeated results replace the intervals.
static struct baseline_assessment assess_series(const struct cluster_series *current,
                                                const struct cluster_series *baseline)
{
    double reference = baseline->median->value;
    if (current->statistic == STATISTIC_STALL)
        return assess_stalls(current, reference);
    const struct cluster_sample *best = current->median;
    for (size_t i = 1; current->first_attempt_count == 1 && i < current->sample_count; i++)
        best = current->samples[i].value > best->value ? &current->samples[i] : best;
    if (match_has_method_change(baseline->median->point, best->point))
        return (struct baseline_assessment){VERDICT_WARN, best->value,
                                            "the baseline may have measured a client's cache; store a new one"};
    struct outlier_thresholds thresholds = outlier_get_thresholds(current);
    struct number_range interval = get_score_interval(current, best);
    double ratio = best->value / reference;
    if (!(ratio < thresholds.warn)) {
        int acceptable_count = (int)current->sample_count - count_samples_below(current, thresholds.fail * reference);
        if (acceptable_count > 1 || interval.low >= thresholds.fail * reference)
            return (struct baseline_assessment){VERDICT_OK, best->value};
        return (struct baseline_assessment){VERDICT_WARN, best->value, "it is too noisy to exclude a slowdown"};
    }
    if (current->is_throughput &&
        is_fall_beyond_baseline(current->median->point, baseline->median->point, thresholds.warn))
        return (struct baseline_assessment){VERDICT_WARN, best->value,
                                            "its rate fell after more bytes than the baseline transferred"};
    double uncontended_ratio =
        statistic_discount_cpu_wait(current->statistic, best->point, baseline->median->point) / reference;
    if (ratio >= thresholds.fail && uncontended_ratio >= thresholds.warn)
        return (struct baseline_assessment){VERDICT_OK, best->value};
    if (ratio < thresholds.fail && uncontended_ratio >= thresholds.fail)
        return (struct baseline_assessment){VERDICT_WARN, best->value,
                                            text_intern_format("threads waited for a CPU for %.0f%% of the time",
                                                               100 * best->point->cpu_wait_fraction)};
    double max_ratio =
        has_completed_retests(current) ? ratio : interval.high / get_score_interval(baseline, baseline->median).low;
    return (struct baseline_assessment){ratio < thresholds.fail && max_ratio < thresholds.warn ? VERDICT_FAIL
                                                                                               : VERDICT_WARN,
                                        best->value, max_ratio < 1 ? nullptr : "the difference is within the noise"};
}

bool baseline_needs_retest(const struct record_list *records, const struct record_list *baseline_records,
                           const char *hop, const char *path)
{
    struct cluster_results results = cluster_group_results(records, hop),
                           baseline = cluster_group_results(baseline_records, hop);
    bool needs_retest = false;
    for (size_t i = 0; i < results.evaluated_count; i++) {
        const struct cluster_series *current = &results.series[i], *previous = find_matching_series(&baseline, current);
        bool is_repeatable = results.node_count == 1 || current->type == SERIES_AGGREGATE ||
                             current->median->point->reach == REACH_ALONE;
        needs_retest |= previous && is_repeatable && !strcmp(current->path ?: "", path ?: "") &&
                        assess_series(current, previous).level != VERDICT_OK;
    }
    cluster_free_results(&results);
    cluster_free_results(&baseline);
    return needs_retest;
}

static void evaluate_series_slowdown(struct cluster_evaluation *evaluation, const struct cluster_series *current,
                                     const struct cluster_series *baseline)
{
    struct baseline_assessment assessment = assess_series(current, baseline);
    if (assessment.level == VERDICT_OK)
        return;
    double reference = baseline->median->value;
    AUTO_FREE char *text = cluster_format_series_subject(current);
    if (assessment.doubt)
        text_append(&text, " ", "is inconclusive against the baseline, since %s", assessment.doubt);
    else if (current->statistic == STATISTIC_STALL)
        text_append(&text, " ", "stalls repeatedly, unlike in the baseline");
    else
        text_append(&text, " ", "is at %.0f%% of the baseline", 100 * assessment.score / reference);
    text_append(&text, "", "%s (%s: %s, previously %s", current->first_attempt_count > 1 ? ", cluster-wide" : "",
                current->title, cluster_format_score(current, assessment.score).text,
                cluster_format_score(current, reference).text);
    if (current->first_attempt_count == 1 && current->sample_count > 1)
        text_append(&text, "; ", "%zu attempts", current->sample_count);
    cluster_set_verdict_scores(cluster_add_verdict(evaluation, assessment.level,
                                                   assessment.doubt ? "inconclusive" : "baseline", current->hop, "%s).",
                                                   text),
                               current, assessment.score, reference);
}

// Whether `records` cover the hop and directory of `series`. The record of an absent hop has no directory.
static bool has_subject_records(const struct record_list *records, const struct cluster_series *series)
{
    FOR_EACH_POINTER(records, record)
        if (record->type != RECORD_VERDICT && text_equals(record->hop, series->hop) &&
            (!record->path || !series->path || text_equals(record->path, series->path)))
            return true;
    return false;
}

static bool has_subject_series(const struct cluster_results *results, const struct cluster_series *series)
{
    for (size_t i = 0; i < results->series_count; i++)
        if (!strcmp(results->series[i].hop, series->hop) && !strcmp(results->series[i].path ?: "", series->path ?: ""))
            return true;
    return false;
}

// Warns once for each hop and directory. `subjects` holds those that have a warning.
static void report_unmatched_series(struct cluster_evaluation *evaluation, const struct cluster_series *series,
                                    const char *lacking_check, struct string_map *subjects)
{
    AUTO_FREE char *subject = cluster_format_series_subject(series);
    size_t known_count = subjects->count;
    if (string_map_add_key(subjects, subject) == known_count)
        cluster_add_verdict(evaluation, VERDICT_WARN, "inconclusive", series->hop,
                            "%s is inconclusive against the baseline, since %s has no comparable result (%s).", subject,
                            lacking_check, series->title)
            ->path = series->path;
}

// It is no gap if a finished check covers fewer hops than its baseline, or if a hop has gained a step.
static void report_missing_evidence(struct cluster_evaluation *evaluation, const struct record_list *records,
                                    bool is_complete, const struct cluster_results *baseline)
{
    AUTO_STRING_MAP(subjects);
    const struct cluster_results *results = &evaluation->results;
    for (const struct cluster_series *series = baseline->series; series < baseline->series + baseline->series_count;
         series++)
        if (!find_matching_series(results, series) && (!is_complete || has_subject_records(records, series)))
            report_unmatched_series(evaluation, series, "this check", &subjects);
    for (const struct cluster_series *series = results->series; series < results->series + results->series_count;
         series++)
        if (!has_subject_series(baseline, series))
            report_unmatched_series(evaluation, series, "the baseline", &subjects);
}

static void evaluate_configuration_changes(struct cluster_evaluation *evaluation, const struct value_map *current,
                                           const struct value_map *baseline)
{
    struct setting_difference_record_list changes = {};
    bool has_lost_hardware = false;
    LIST_FOR_EACH(baseline, setting) {
        struct value value = value_map_get(current, setting->name);
        if (value.kind == VALUE_ABSENT || value_equals(value, setting->value)) // --only leaves some settings unread
            continue;
        *LIST_APPEND(&changes) = (struct setting_difference_record){setting->name, value, setting->value};
        has_lost_hardware |=
            (text_equals(setting->name, SETTING_GPUS) || text_equals(setting->name, SETTING_ACTIVE_PORTS)) &&
            value.number < setting->value.number;
    }
    AUTO_FREE char *text = configuration_format_differences(&changes, "was");
    if (changes.count > 0)
        cluster_add_verdict(evaluation, has_lost_hardware ? VERDICT_FAIL : VERDICT_OK, "baseline", HOP_HOST,
                            "Since the baseline, most nodes have changed in %s.", text)
            ->differs = changes;
}

struct record_list baseline_compute_verdicts(const struct record_list *records, bool is_complete,
                                             const struct record_list *baseline_records, const char *baseline_name)
{
    struct cluster_evaluation evaluation = cluster_begin_evaluation(records),
                              baseline = cluster_begin_evaluation(baseline_records);
    size_t matched_count = 0;
    for (size_t i = 0; i < evaluation.results.evaluated_count; i++) {
        const struct cluster_series *current = &evaluation.results.series[i],
                                    *previous = find_matching_series(&baseline.results, current);
        if (!previous || previous->median->value == 0)
            continue;
        matched_count += current->statistic == STATISTIC_METRIC;
        evaluate_series_slowdown(&evaluation, current, previous);
    }
    if (matched_count > 0)
        report_missing_evidence(&evaluation, records, is_complete, &baseline.results);
    if (matched_count == 0)
        cluster_add_verdict(
            &evaluation, VERDICT_WARN, "baseline", HOP_HOST,
            "%s has no matching steps for this hardware and these directories, so nothing was compared.",
            baseline_name);
    else if (evaluation.verdicts.count == 0)
        cluster_add_verdict(&evaluation, VERDICT_OK, "baseline", HOP_HOST,
                            "No slowdown since %s, which has %zu of these %zu measurements.", baseline_name,
                            matched_count, evaluation.results.series_count);
    for (size_t i = 0; i < evaluation.peers.kinds.count; i++)
        evaluate_configuration_changes(
            &evaluation, &evaluation.peers.items[i].majority,
            &configuration_find_peers(&baseline.peers, evaluation.peers.kinds.keys[i])->majority);
    cluster_end_evaluation(&baseline); // which has no verdicts
    return cluster_end_evaluation(&evaluation);
}
