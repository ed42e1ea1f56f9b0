// The detection rate and the false positive rate of compare_results().
#include "unit.h"

#include "advice/compare.h"

constexpr int ROUNDS = 100;

// Each point has relative noise `standard_error` and a matching confidence interval. The first is slower by `slowdown`.
static struct record_list simulate_run(uint64_t *state, int point_count, double standard_error, double slowdown)
{
    struct record_list records = {};
    for (int i = 0; i < point_count; i++) {
        struct point *point = point_create(TEST_IO, (struct value_map){});
        point_set_param(point, PARAM_SIZE, value_from_integer(i + 1));
        point->status = STATUS_OK;
        point->bytes_per_s = 1e9 * (i ? 1 : 1 - slowdown) * (1 + standard_error * random_next_normal(state));
        double margin = 1.96 * standard_error * point->bytes_per_s;
        point->interval = (struct number_range){point->bytes_per_s - margin, point->bytes_per_s + margin};
        record_list_append(&records, &point->record);
    }
    return records;
}

// Counts the comparisons, out of ROUNDS, that flag the slower point; if `slowdown` is 0, that flag any point.
static int count_flagged_comparisons(int point_count, double standard_error, double slowdown)
{
    uint64_t state = point_count;
    int flagged_count = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_CLEAR_RECORDS struct record_list before = simulate_run(&state, point_count, standard_error, 0);
        AUTO_CLEAR_RECORDS struct record_list after = simulate_run(&state, point_count, standard_error, slowdown);
        AUTO_CLEAR_COMPARISON struct comparison comparison = compare_results(&before, &after, 0.05);
        flagged_count += slowdown > 0 ? comparison.changes.items[0].outcome == OUTCOME_WORSE
                                      : comparison_has_regression(&comparison) ||
                                            comparison_count_outcomes(&comparison, OUTCOME_BETTER);
    }
    return flagged_count;
}

// A precision of 2% may mean the 95% confidence interval or the standard error, so both are tested.
static void test_slowdown_is_detected_and_noise_is_ignored(void **)
{
    for (int point_count = 1; point_count <= 100; point_count *= 10)
        for (int percent = 1; percent <= 2; percent++) {
            assert_in_range(count_flagged_comparisons(point_count, percent / 100.0, 0.15), 95, ROUNDS);
            assert_in_range(count_flagged_comparisons(point_count, percent / 100.0, 0), 0, 5);
        }
}

struct outcome_counts {
    int same_count, regression_count;
};

// Compares ROUNDS pairs of runs with `repeat_count` repeats of one point.
static struct outcome_counts count_outcomes(double standard_error, double slowdown, int repeat_count,
                                            bool has_intervals)
{
    uint64_t state = 1;
    struct outcome_counts counts = {};
    for (int round = 0; round < ROUNDS; round++) {
        struct record_list sides[2] = {};
        for (int i = 0; i < 2 * repeat_count; i++) {
            AUTO_CLEAR_RECORDS struct record_list run = simulate_run(&state, 1, standard_error, i % 2 * slowdown);
            if (!has_intervals)
                RECORD_AS(point, run.items[0])->interval = (struct number_range){NAN, NAN};
            record_list_move(&sides[i % 2], &run);
        }
        AUTO_CLEAR_COMPARISON struct comparison comparison = compare_results(&sides[0], &sides[1], 0.05);
        counts.same_count += comparison.changes.items[0].outcome == OUTCOME_SAME;
        counts.regression_count += comparison_has_regression(&comparison);
        record_list_clear(&sides[0]);
        record_list_clear(&sides[1]);
    }
    return counts;
}

static void test_loss_beyond_tolerance_is_rarely_same(void **)
{
    for (int percent = 1; percent <= 32; percent *= 2) {
        assert_in_range(count_outcomes(percent / 100.0, 0.06, 1, true).same_count, 0, 3);
        assert_in_range(count_outcomes(percent / 100.0, 0.06, 2, false).same_count, 0, 3);
    }
}

static void test_large_loss_fails_at_any_noise(void **)
{
    for (int percent = 1; percent <= 32; percent *= 2)
        assert_in_range(count_outcomes(percent / 100.0, 0.74, 1, true).regression_count, 95, ROUNDS);
}

static void test_equal_runs_are_same_if_precise_and_rarely_fail_if_noisy(void **)
{
    assert_in_range(count_outcomes(0.005, 0, 1, true).same_count, 98, ROUNDS);
    for (int percent = 1; percent <= 4; percent *= 2) // beyond that, an estimate can lose 20% by chance
        assert_in_range(count_outcomes(percent / 100.0, 0, 1, true).regression_count, 0, 5);
}

static void test_variance_between_repeats_counts_as_noise(void **)
{
    uint64_t seed = 1;
    AUTO_CLEAR_RECORDS struct record_list before = simulate_run(&seed, 1, 0.001, 0),
                                          after = simulate_run(&seed, 1, 0.001, 0);
    AUTO_CLEAR_RECORDS struct record_list slow = simulate_run(&seed, 1, 0.001, 0.4);
    record_list_move(&after, &slow);
    AUTO_CLEAR_COMPARISON struct comparison comparison = compare_results(&before, &after, 0.05);
    assert_near(comparison.changes.items[0].ratio, sqrt(0.6), 0.01);
    assert_int_equal(comparison.changes.items[0].outcome, OUTCOME_UNKNOWN);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slowdown_is_detected_and_noise_is_ignored),
        cmocka_unit_test(test_loss_beyond_tolerance_is_rarely_same),
        cmocka_unit_test(test_large_loss_fails_at_any_noise),
        cmocka_unit_test(test_equal_runs_are_same_if_precise_and_rarely_fail_if_noisy),
        cmocka_unit_test(test_variance_between_repeats_counts_as_noise),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
