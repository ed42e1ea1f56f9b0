// Tests of fall detection on seeded traces.
#include "unit.h"

#include "base/memory.h"
#include "base/rate_fall.h"

constexpr double TICK_SECONDS = 0.01;

struct rate_phase {
    double seconds, rate; // a rate of 0 is a stall
};

// The noise is log-normal, with a correlation time of 0.1 s.
static struct rate_fall detect_in_phases(const struct rate_phase *phases, size_t phase_count, double noise,
                                         uint64_t *seed)
{
    struct rate_trace trace = {};
    double seconds = 0, max_stall_seconds = TICK_SECONDS, deviation = random_next_normal(seed);
    for (const struct rate_phase *end = phases + phase_count; phases < end; phases++) {
        if (phases->rate == 0) { // the stalled request completes at its end
            rate_trace_add_work(&trace, seconds, seconds + phases->seconds, 1);
            seconds += phases->seconds;
            max_stall_seconds = fmax(max_stall_seconds, phases->seconds);
            continue;
        }
        for (long tick = lround(phases->seconds / TICK_SECONDS); tick > 0; tick--) {
            deviation = 0.9 * deviation + sqrt(1 - 0.9 * 0.9) * random_next_normal(seed);
            rate_trace_add_work(&trace, seconds, seconds + TICK_SECONDS,
                                phases->rate * TICK_SECONDS * exp(noise * deviation));
            seconds += TICK_SECONDS;
        }
    }
    return rate_fall_detect(&trace, seconds, max_stall_seconds);
}

#define DETECT(noise, seed, ...) \
    detect_in_phases((struct rate_phase[]){__VA_ARGS__}, COUNT_OF(((struct rate_phase[]){__VA_ARGS__})), noise, seed)

static void test_falls_of_any_depth_and_position_are_measured(void **)
{
    static const double ratios[] = {2, 3, 5, 10, 20, 100}, burst_durations[] = {1, 3, 6, 9, 11};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(ratios); i++) {
        for (size_t j = 0; j < COUNT_OF(burst_durations); j++) {
            double burst_seconds = burst_durations[j], sustained_rate = 1000 / ratios[i];
            struct rate_fall fall = DETECT(0.03, &seed, {burst_seconds, 1000}, {12.5 - burst_seconds, sustained_rate});
            assert_int_equal(fall.status, RATE_FALL_CONFIRMED);
            assert_near(fall.sustained_rate, sustained_rate, 0.05);
            assert_near(fall.burst_work, 1000 * burst_seconds, 0.05);
            assert_near(fall.burst_work / fall.burst_seconds, 1000, 0.05);
        }
    }
}

static void test_deep_fall_is_found_in_noise(void **)
{
    uint64_t seed = 8;
    for (int i = 0; i < 20; i++)
        assert_near(DETECT(0.3, &seed, {4, 1000}, {8, 200}).sustained_rate, 210, 0.15);
}

static void test_short_burst_is_excluded(void **)
{
    struct rate_fall fall = DETECT(0.03, &(uint64_t){2}, {0.05, 100000}, {5, 1000});
    assert_near(fall.sustained_rate, 1000, 0.03);
}

static void test_last_of_several_steps_is_sustained(void **)
{
    struct rate_fall fall = DETECT(0.03, &(uint64_t){3}, {2, 10000}, {5, 1000}, {3, 300});
    assert_near(fall.sustained_rate, 300, 0.05);
    assert_near(fall.burst_work, 20000, 0.05);
    assert_near(DETECT(0.03, &(uint64_t){4}, {3, 1000}, {3, 500}, {6, 50}).sustained_rate, 50, 0.05);
}

static void test_earlier_stall_does_not_hide_a_fall(void **)
{
    struct rate_fall fall = DETECT(0.03, &(uint64_t){5}, {3, 1000}, {1.5, 0}, {5, 1000}, {2.5, 100});
    assert_near(fall.sustained_rate, 100, 0.05);
}

static void test_stalls_and_slowdowns_that_end_are_not_falls(void **)
{
    uint64_t seed = 6;
    assert_int_equal(DETECT(0.03, &seed, {3, 1000}, {3, 0}).status, RATE_FALL_SUSPECTED);
    assert_int_equal(DETECT(0.03, &seed, {3, 1000}, {3, 0}, {0.05, 1000}).status, RATE_FALL_SUSPECTED);
    assert_int_equal(DETECT(0.03, &seed, {3, 1000}, {3, 0}, {0.55, 1000}).status, RATE_FALL_NONE);
    assert_int_equal(DETECT(0.03, &seed, {3, 1000}, {3, 0}, {3, 1000}, {3, 0}, {1, 1000}).status, RATE_FALL_NONE);
    assert_int_equal(DETECT(0.03, &seed, {2, 1000}, {2, 200}, {2, 1000}, {2, 200}).status, RATE_FALL_NONE);
    assert_int_equal(DETECT(0.03, &seed, {3, 1000}, {4, 100}, {1, 1000}).status, RATE_FALL_NONE);
    assert_int_equal(DETECT(0.03, &seed, {3, 100}, {3, 1000}).status, RATE_FALL_NONE);
    assert_int_equal(DETECT(0.03, &seed, {5, 1000}, {0.3, 100}).status, RATE_FALL_NONE);
}

static void test_noise_is_rarely_a_fall(void **)
{
    uint64_t seed = 7;
    int fall_count = 0;
    for (int i = 0; i < 300; i++)
        fall_count += DETECT(0.5, &seed, {1 + i % 12, 1000}).status != RATE_FALL_NONE;
    assert_in_range(fall_count, 0, 3);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_falls_of_any_depth_and_position_are_measured),
        cmocka_unit_test(test_deep_fall_is_found_in_noise),
        cmocka_unit_test(test_short_burst_is_excluded),
        cmocka_unit_test(test_last_of_several_steps_is_sustained),
        cmocka_unit_test(test_earlier_stall_does_not_hide_a_fall),
        cmocka_unit_test(test_stalls_and_slowdowns_that_end_are_not_falls),
        cmocka_unit_test(test_noise_is_rarely_a_fall),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
