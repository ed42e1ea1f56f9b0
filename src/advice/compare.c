#include "advice/compare.h"

#include "advice/point_match.h"

#include <math.h>

// Probability that any point of two equivalent runs is flagged. Half of the documented 5%, because the points'
// confidence intervals are only estimates.
constexpr double FALSE_POSITIVE_RATE = 0.025;
constexpr double Z_SCORE_95 = 1.959964;  // standard errors in the half-width of a 95% confidence interval
constexpr double MAX_UNKNOWN_LOSS = 0.2; // a larger estimated loss is a regression, however wide its interval

// The points of one side that have the same identity: key, step, path and hosts.
struct compare_entry {
    const struct point *point; // the first successful point, if there is one
    const char *key;
    size_t count; // successful points
    const struct point *failed_point;
    double log_sum, log_square_sum, variance_sum; // of log(value); the variances come from each point's interval
    const struct compare_entry *match;
    struct compare_entry *next; // the next unmatched entry with the same key
};

struct compare_side {
    LIST_MEMBERS(struct compare_entry);
    struct string_map identities; // the index of `items`
};

// Returns the variance of log(value) implied by the point's confidence interval, or NAN if it has none.
static double estimate_log_variance(const struct point *point)
{
    double value = point_get_metric_value(point);
    struct number_range interval = point_get_interval(point);
    return pow(fmax(interval.high - value, value - interval.low) / value / Z_SCORE_95, 2);
}

static void accumulate_point(struct compare_side *side, const struct point *point)
{
    const char *key = match_format_stable_key(point);
    AUTO_FREE char *identity = xasprintf("%s\n%s\n%s\n%s", key, match_format_stable_step(point), point->path ?: "",
                                         string_list_join(&point->hosts, ","));
    size_t index = string_map_add_key(&side->identities, identity);
    if (index == side->count)
        *LIST_APPEND(side) = (struct compare_entry){point, key};
    struct compare_entry *entry = &side->items[index];
    double logarithm = log(point_get_metric_value(point));
    if (point->status == STATUS_FAILED)
        entry->failed_point = point;
    if (!point_is_ok(point) || isnan(logarithm))
        return;
    entry->point = entry->count++ ? entry->point : point;
    entry->log_sum += logarithm;
    entry->log_square_sum += logarithm * logarithm;
    entry->variance_sum += estimate_log_variance(point);
}

// Omits a check's probes and retests, which depend on its earlier results.
static struct compare_side group_points(const struct record_list *records)
{
    struct compare_side side = {};
    FOR_EACH_RECORD(records, point, point)
        if (!point->probe && point->again <= 0 && (point_is_ok(point) || point->status == STATUS_FAILED))
            accumulate_point(&side, point);
    return side;
}

static void pair_entries(struct compare_entry *before, struct compare_entry *after)
{
    before->match = after;
    after->match = before;
}

// Pairs entries of equal identity first, then the rest by key in order of appearance, so that different directories or
// hosts can be compared.
static void match_entries(struct compare_side *before, struct compare_side *after)
{
    for (size_t i = 0; i < before->count; i++) {
        ptrdiff_t index = string_map_find_key(&after->identities, before->identities.keys[i]);
        if (index >= 0)
            pair_entries(&before->items[i], &after->items[index]);
    }
    AUTO_STRING_MAP(keys);
    AUTO_FREE struct compare_entry **queues = xcalloc(before->count + after->count, sizeof *queues); // by key
    for (size_t i = after->count; i-- > 0;) {
        struct compare_entry *entry = &after->items[i];
        struct compare_entry **queue = &queues[string_map_add_key(&keys, entry->key)];
        if (!entry->match) {
            entry->next = *queue;
            *queue = entry;
        }
    }
    LIST_FOR_EACH(before, entry) {
        struct compare_entry **queue = &queues[string_map_add_key(&keys, entry->key)];
        if (!entry->match && *queue) {
            pair_entries(entry, *queue);
            *queue = (*queue)->next;
        }
    }
}

// Uses the variance between repeats if it exceeds the variance implied by their confidence intervals. Alone, it has few
// degrees of freedom, so it is scaled by a polynomial fit of the 97.5% quantile of Student's t.
static double estimate_variance_of_mean(const struct compare_entry *entry)
{
    double count = (double)entry->count, within_variance = entry->variance_sum / count, inverse_dof = 1 / (count - 1);
    double between_variance = (entry->log_square_sum - entry->log_sum * entry->log_sum / count) * inverse_dof;
    if (isnan(within_variance))
        between_variance *= pow(1 + inverse_dof * (1.3 + 4.2 * inverse_dof * inverse_dof), 2);
    return (entry->count > 1 ? fmax(within_variance, between_variance) : within_variance) / count;
}

// Returns the z-score that any of `count` normal deviates exceeds with probability FALSE_POSITIVE_RATE (Bonferroni).
static double compute_critical_value(size_t count)
{
    double low = 0, high = 10;
    while (high - low > 1e-6) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) * (double)count > FALSE_POSITIVE_RATE ? &low : &high) = middle;
    }
    return high;
}

static double compute_geometric_mean(const struct compare_entry *entry)
{
    return entry->count ? exp(entry->log_sum / (double)entry->count) : NAN;
}

// Sets the outcome from the ratio and its interval, which is NAN if a side has none.
static void classify_change(struct change *change, double tolerance)
{
    bool is_latency = (int)change->metric == METRIC_LATENCY;
    struct number_range interval = change->interval;
    double loss = is_latency ? change->ratio - 1 : 1 - change->ratio;
    double min_loss = is_latency ? interval.low - 1 : 1 - interval.high,
           max_loss = is_latency ? interval.high - 1 : 1 - interval.low;
    change->outcome = min_loss > 0 && loss > tolerance    ? OUTCOME_WORSE
                      : max_loss < 0 && loss < -tolerance ? OUTCOME_BETTER
                      : max_loss <= tolerance             ? OUTCOME_SAME
                                                          : OUTCOME_UNKNOWN;
    change->regression = change->outcome == OUTCOME_WORSE || loss > fmax(MAX_UNKNOWN_LOSS, tolerance);
    if (change->outcome != OUTCOME_UNKNOWN)
        return;
    change->reason = isnan(max_loss) ? "no confidence interval" : "too noisy to exclude a loss";
    if (change->regression)
        change->reason = text_intern_format("%s, but the estimate is %.0f%% worse",
                                            isnan(max_loss) ? change->reason : "noisy", 100 * loss);
}

static void add_entry_change(struct comparison *comparison, const struct compare_entry *before, double critical_value,
                             double tolerance)
{
    const struct compare_entry *after = before->match;
    enum metric metric = point_get_metric(before->count ? before->point : after->point);
    struct change *change =
        comparison_add_change(comparison, match_get_point_key(after->point), (enum change_metric)metric,
                              compute_geometric_mean(before), compute_geometric_mean(after));
    double ratio = change->ratio;
    double noise = critical_value * sqrt(estimate_variance_of_mean(before) + estimate_variance_of_mean(after));
    change->point = after->point;
    if (isfinite(ratio * exp(noise)))
        change->interval = (struct number_range){ratio * exp(-noise), ratio * exp(noise)};
    classify_change(change, tolerance);

    const char *failure = after->failed_point ? after->failed_point->reason ?: "cause unknown" : nullptr;
    if (failure && (!before->failed_point || (before->count && !after->count))) {
        change->outcome = OUTCOME_FAILED;
        change->regression = true;
        change->reason = failure;
    } else if (failure && !change->regression) {
        change->outcome = OUTCOME_UNKNOWN;
        change->reason = text_intern_format("failed in both runs: %s", failure);
    } else if (before->failed_point && before->count == 0) {
        change->outcome = OUTCOME_BETTER;
        change->reason = nullptr;
    } else if (match_has_method_change(before->point, after->point)) {
        change->outcome = OUTCOME_UNKNOWN;
        change->regression = false;
        change->reason = "not comparable, since the old point may have measured a client's cache";
    } else if (after->point->cached.value && !before->point->cached.value && !change->regression) {
        change->outcome = OUTCOME_UNKNOWN;
        change->reason = "a cache served the new point";
    }
}

static struct unmatched_point_list list_unmatched_points(const struct compare_side *side)
{
    struct unmatched_point_list points = {};
    LIST_FOR_EACH(side, entry)
        if (!entry->match)
            *LIST_APPEND(&points) = (struct unmatched_point){entry->point};
    return points;
}

// Groups the measured points of `only_new` whose parameter took its default by their changed_default key.
static struct point_groups group_by_changed_default(const struct unmatched_point_list *only_new,
                                                    const struct record_list *records)
{
    struct point_groups groups = {};
    const char *previous_param = nullptr;
    bool is_explicit = false;
    LIST_FOR_EACH(only_new, unmatched) {
        struct changed_default changed = match_find_changed_default(unmatched->point);
        if (!changed.param || !point_is_ok(unmatched->point))
            continue;
        if (changed.param != previous_param)
            is_explicit = match_has_explicit_option(records, changed.param);
        previous_param = changed.param;
        if (!is_explicit)
            point_groups_add(&groups, changed.key, unmatched->point);
    }
    return groups;
}

// Marks each point of `only_old` as a regression, unless it differs from one of `only_new` only by a default.
static void explain_missing_points(struct comparison *comparison, const struct record_list *new_records)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups skipped = {},
                                                counterparts =
                                                    group_by_changed_default(&comparison->only_new, new_records);
    FOR_EACH_RECORD(new_records, point, point)
        if (point->status == STATUS_SKIPPED && point->reason)
            point_groups_add(&skipped, match_format_stable_key(point), point);
    bool is_complete = match_is_run_complete(new_records);
    LIST_FOR_EACH(&comparison->only_old, unmatched) {
        const struct point *point = unmatched->point;
        struct changed_default changed = match_find_changed_default(point);
        struct point_list skips = point_groups_find(&skipped, match_format_stable_key(point));
        unmatched->regression = !changed.is_old_default || point_groups_find(&counterparts, changed.key).count == 0;
        if (!unmatched->regression) {
            unmatched->reason = text_intern_format("the default of --%s differs", changed.param);
            unmatched->option =
                text_intern_format("--%s %s", changed.param,
                                   param_format_value(changed.param, value_map_get(&point->params, changed.param)));
        } else if (skips.count > 0) {
            unmatched->reason = text_intern_format("skipped: %s", skips.items[0]->reason);
        } else if (!is_complete) {
            unmatched->reason = "the new run did not finish";
        }
    }
}

// Uses only the run records and the points that succeeded on both sides.
static struct machine_facts collect_machine_facts(const struct record_list *records, const struct compare_side *side)
{
    struct machine_facts facts = {};
    FOR_EACH_RECORD(records, run_record, run)
        machine_facts_add_record(&facts, &run->record);
    LIST_FOR_EACH(side, entry)
        if (entry->count && entry->match && entry->match->count)
            machine_facts_add_record(&facts, &entry->point->record);
    return facts;
}

static void free_side(struct compare_side *side)
{
    free(side->items);
    string_map_clear(&side->identities);
}

struct comparison compare_results(const struct record_list *before, const struct record_list *after, double tolerance)
{
    [[gnu::cleanup(free_side)]] struct compare_side old = group_points(before), new = group_points(after);
    match_entries(&old, &new);
    struct comparison comparison = {.only_old = list_unmatched_points(&old), .only_new = list_unmatched_points(&new)};
    explain_missing_points(&comparison, after);
    double critical_value = compute_critical_value(old.count - comparison.only_old.count);
    LIST_FOR_EACH(&old, entry)
        if (entry->match)
            add_entry_change(&comparison, entry, critical_value, tolerance);
    AUTO_CLEAR_FACTS struct machine_facts old_facts = collect_machine_facts(before, &old),
                                          new_facts = collect_machine_facts(after, &new);
    comparison.differences = machine_facts_find_differences(&old_facts, &new_facts);
    return comparison;
}
