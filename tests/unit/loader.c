// The loader's step schedule and its search, on synthetic times.
#include "unit.h"

#include "workload/accelerator_search.h"
#include "workload/loader_trial.h"
#include "workload/step_schedule.h"

constexpr uint64_t MS = 1'000'000;

// Two accelerators with four workers each, and steps of 10 ms. The second accelerator gets a batch from each worker
// every `round_ns`, and the first has its batches earlier.
static struct step_schedule *run_rounds(uint64_t round_ns, uint64_t round_count)
{
    struct step_schedule *schedule =
        schedule_create((struct schedule_config){&group_singleton, 2, 4, 2, 10 * MS, UINT64_MAX});
    for (uint64_t round = 0; round < round_count; round++) {
        for (uint64_t worker = 4; worker-- > 0;) {
            schedule_complete_batch(schedule, 4 * round + worker, round * round_ns);
            schedule_complete_batch(schedule, 4 * round + worker, (round + 1) * round_ns);
        }
    }
    return schedule;
}

static double compute_utilization(const struct step_schedule *schedule, uint64_t now_ns)
{
    struct step_rate rate = schedule_compute_rate(schedule, now_ns);
    return (double)rate.step_count * 0.01 / rate.seconds;
}

static void test_slowest_accelerator_sets_utilization(void **)
{
    for (uint64_t round_ms = 10; round_ms <= 400; round_ms += 13) {
        struct step_schedule *schedule = run_rounds(round_ms * MS, 3);
        assert_int_equal(schedule->scheduled_count, 12);
        assert_near(compute_utilization(schedule, 3 * round_ms * MS), fmin(40.0 / (double)round_ms, 1), 1e-9);
        assert_int_equal(schedule->batch_wait.max, round_ms > 40 ? (round_ms - 40) * MS : 0);
        schedule_destroy(schedule);
    }
}

static void test_final_stall_lowers_utilization(void **)
{
    struct step_schedule *schedule = run_rounds(40 * MS, 50);
    assert_near(compute_utilization(schedule, 2000 * MS), 1, 1e-9);
    assert_near(compute_utilization(schedule, 4000 * MS), 0.5, 0.02);
    assert_false(schedule_compute_rate(schedule, 4000 * MS).steady_state.is_steady);
    schedule_destroy(schedule);
}

// The storage feeds `capacity` accelerators fully. With an `exponent` other than 1, its rate depends on their count.
static void test_search_finds_exact_count(void **)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        double capacity = 0.3 * pow(3000, random_next_double(&seed));
        double exponent = i % 2 ? 1 : 0.3 + 2 * random_next_double(&seed);
        struct accelerator_search search = {0.9, 512};
        int trial_count = 0;
        for (int64_t count = 1 + i % 5; count > 0; trial_count++) {
            double load = (double)count / capacity;
            count = search_add_trial(&search, count, fmin(pow(load, -exponent), 1), fmin(load, 1));
        }
        assert_int_equal(search.fed_count, (int64_t)fmin(capacity / pow(0.9, 1 / exponent), 512));
        assert_true(trial_count <= (exponent == 1 ? 8 : 18) + 1); // the last confirms the boundary
    }
}

static void test_search_recovers_from_disturbed_trial(void **)
{
    for (int capacity = 1; capacity <= 60; capacity++) {
        for (int disturbed_index = 0; disturbed_index < 8; disturbed_index++) {
            struct accelerator_search search = {0.9, 512};
            double best_utilization[513] = {};
            for (int64_t count = 1, index = 0; count > 0; index++) {
                double load = (double)count / (capacity + 0.05);
                double utilization = fmin(1 / load, 1) * (index == disturbed_index ? 0.4 : 1);
                best_utilization[count] = fmax(best_utilization[count], utilization);
                count = search_add_trial(&search, count, best_utilization[count], fmin(load, 1));
            }
            assert_int_equal(search.fed_count, (int64_t)((capacity + 0.05) / 0.9));
        }
    }
}

static void test_cpu_wait_makes_storage_bottleneck_ambiguous(void **)
{
    struct point point = {.accelerator_utilization = 0.6, .bottleneck = BOTTLENECK_STORAGE, .cpu_wait_fraction = 0.5};
    assert_true(loader_is_bottleneck_ambiguous(&point, 0.9));
    point.accelerator_utilization = 0.2;
    assert_false(loader_is_bottleneck_ambiguous(&point, 0.9));
    point.accelerator_utilization = 0.89;
    point.cpu_wait_fraction = 0.1;
    assert_false(loader_is_bottleneck_ambiguous(&point, 0.9));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slowest_accelerator_sets_utilization),
        cmocka_unit_test(test_final_stall_lowers_utilization),
        cmocka_unit_test(test_search_finds_exact_count),
        cmocka_unit_test(test_search_recovers_from_disturbed_trial),
        cmocka_unit_test(test_cpu_wait_makes_storage_bottleneck_ambiguous),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
