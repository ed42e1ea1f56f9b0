// Tests of the stopping rule, on seeded traces whose true mean is 1.
#include "unit.h"

#include "base/memory.h"
#include "cli/benchmarks.h"
#include "measure/registry.h"

constexpr double TICK_SECONDS = 0.01;

struct ar1_process {
    double noise, correlation; // correlation is between consecutive ticks
    double drift;              // per second
};

struct simulated_trial {
    struct steady_state steady_state;
    double seconds, mean;
};

static struct simulated_trial simulate_trial(struct ar1_process process, uint64_t *seed)
{
    const struct stopping_rule *rule = &registry_find_benchmark(TEST_IO)->default_rule;
    struct rate_trace trace = {};
    double deviation = random_next_normal(seed), work = 0, seconds = 0, next_check_seconds = rule->min_seconds;
    for (int tick_count = 1;
         seconds < next_check_seconds || !stopping_rule_is_met(rule, &trace, seconds, &next_check_seconds);
         tick_count++) {
        deviation = process.correlation * deviation + sqrt(1 - pow(process.correlation, 2)) * random_next_normal(seed);
        double added_work = TICK_SECONDS * (1 + process.noise * deviation + process.drift * seconds);
        rate_trace_add_work(&trace, seconds, tick_count * TICK_SECONDS, added_work);
        seconds = tick_count * TICK_SECONDS;
        work += added_work;
    }
    return (struct simulated_trial){steady_state_evaluate(&trace, 0, seconds, rule->max_seconds), seconds,
                                    work / seconds};
}

static void test_confidence_intervals_cover_true_mean(void **)
{
    static const double correlations[] = {0, 0.5, 0.95}, noises[] = {0.01, 0.02, 0.05, 0.1, 0.2};
    uint64_t seed = 1;
    for (size_t c = 0; c < COUNT_OF(correlations); c++) {
        int steady_count = 0, covered_count = 0;
        for (size_t iteration = 0; iteration < 1000; iteration++) {
            struct simulated_trial outcome =
                simulate_trial((struct ar1_process){noises[iteration % COUNT_OF(noises)], correlations[c]}, &seed);
            steady_count += outcome.steady_state.is_steady;
            covered_count += outcome.steady_state.is_steady &&
                             fabs(outcome.mean - 1) <= outcome.steady_state.relative_margin * outcome.mean;
        }
        print_message("# correlation %.2f: %d of %d steady intervals cover the true mean\n", correlations[c],
                      covered_count, steady_count);
        assert_true(steady_count >= 200);
        assert_true(covered_count >= 0.9 * steady_count);
    }
}

static void test_low_noise_traces_stop_early(void **)
{
    static const struct ar1_process low_noise[] = {{0.01, 0}, {0.03, 0}, {0.02, 0.5}};
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(low_noise); i++) {
        int early_count = 0;
        for (int iteration = 0; iteration < 200; iteration++) {
            struct simulated_trial outcome = simulate_trial(low_noise[i], &seed);
            assert_true(outcome.seconds >= 1);
            early_count += outcome.steady_state.is_steady && outcome.seconds <= 2.05;
        }
        print_message("# noise %.2f: %d of 200 stop within 2 s\n", low_noise[i].noise, early_count);
        assert_true(early_count >= 180);
    }
}

static void test_drifting_traces_are_never_steady(void **)
{
    static const double drifts[] = {-0.15, -0.06, -0.03, 0.03, 0.06, 0.3}, noises[] = {0, 0.02, 0.04};
    uint64_t seed = 3;
    for (size_t iteration = 0; iteration < 900; iteration++) {
        struct ar1_process process = {noises[iteration / 300], iteration / 6 % 2 ? 0.5 : 0,
                                      drifts[iteration % COUNT_OF(drifts)]};
        struct simulated_trial outcome = simulate_trial(process, &seed);
        if (outcome.steady_state.is_steady)
            fail_msg("drift %g in noise %g was steady at %g s", process.drift, process.noise, outcome.seconds);
        assert_near(outcome.seconds, 5, 0.01);
    }
}

static void test_trace_conserves_work_when_bins_merge(void **)
{
    uint64_t seed = 4;
    struct rate_trace trace = {};
    double seconds = 0, work = 0, rates[7], total = 0;
    for (int i = 0; i < 3000; i++) {
        double span = exp(-12 * random_next_double(&seed)), added_work = random_next_double(&seed);
        rate_trace_add_work(&trace, seconds, seconds + span, added_work);
        seconds += span;
        work += added_work;
    }
    rate_trace_compute_rates(&trace, 0, seconds, rates, COUNT_OF(rates));
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        total += rates[i] * seconds / 7;
    assert_near(total, work, 1e-9);
}

static void test_single_observation_has_no_interval(void **)
{
    struct rate_trace trace = {};
    rate_trace_add_work(&trace, 0, 2, 1000);
    struct steady_state state = steady_state_evaluate(&trace, 0, 2, 5);
    assert_true(isinf(state.relative_margin) && !state.is_steady);
}

int main()
{
    benchmarks_register_all();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_confidence_intervals_cover_true_mean),
        cmocka_unit_test(test_low_noise_traces_stop_early),
        cmocka_unit_test(test_drifting_traces_are_never_steady),
        cmocka_unit_test(test_trace_conserves_work_when_bins_merge),
        cmocka_unit_test(test_single_observation_has_no_interval),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
