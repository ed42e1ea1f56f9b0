// Tests of the sweep: how settings become points, and outcomes become records.
#include "unit.h"

#include "fake_benchmark.h"

static struct session session;
static struct error err;

static int create_session(void **)
{
    session = session_create_child(&(struct session){}, &group_singleton);
    fake_calls = (struct fake_calls){};
    return 0;
}

static int free_session(void **)
{
    session_free(&session);
    return 0;
}

#define RUN_SWEEP(...) sweep_run_with_options(&session, &fake_benchmark, SETTINGS(__VA_ARGS__), &err)

static const struct point *get_point(size_t index)
{
    return RECORD_AS(point, record_list_get(&session.records, index));
}

static void test_lists_expand_and_equal_points_are_measured_once(void **)
{
    static const char *const expected_keys[] = {"fake size=1 verify=sample", "fake depth=4 size=2 verify=sample",
                                                "fake depth=8 size=2 verify=sample"};
    assert_true(RUN_SWEEP("size", "1,2,2", "depth", "4..8"));
    assert_int_equal(session.records.count, COUNT_OF(expected_keys));
    assert_int_equal(fake_calls.measure_count, COUNT_OF(expected_keys));
    for (size_t i = 0; i < COUNT_OF(expected_keys); i++)
        assert_string_equal(get_point(i)->key, expected_keys[i]);
}

static void test_points_that_differ_only_in_duration_are_distinct(void **)
{
    assert_true(RUN_SWEEP("repeat", "1,1000000,1000001"));
    assert_int_equal(session.records.count, 3);
    assert_string_equal(get_point(0)->key, get_point(2)->key);
}

static void test_parameter_resolved_by_measuring_is_recorded_outside_the_key(void **)
{
    assert_true(RUN_SWEEP("verify", "full"));
    assert_true(value_map_get_number(&get_point(0)->params, PARAM_VOLUME) == 100);
    assert_false(point_is_key_param(get_point(0), PARAM_VOLUME));
    assert_string_equal(get_point(0)->verify, "full");
}

static void test_rejected_point_is_skipped_without_results(void **)
{
    assert_true(RUN_SWEEP("size", "1,2", "fault", "unavailable"));
    assert_true(RUN_SWEEP("size", "2,3", "fault", "reject"));
    assert_string_equal(format_statuses(&session.records), "ok skipped skipped ok");
    assert_string_equal(get_point(1)->reason, "no such device");
    assert_string_equal(get_point(2)->reason, "too large");
    assert_true(isnan(get_point(2)->bytes_per_s));
    assert_int_equal(session.status, EXIT_OK);
}

static void test_failed_point_sets_exit_status_and_sweep_continues(void **)
{
    assert_true(RUN_SWEEP("size", "1,2,3", "fault", "fail"));
    assert_string_equal(format_statuses(&session.records), "ok failed ok");
    assert_string_equal(get_point(1)->reason, "broken");
    assert_true(isnan(get_point(1)->bytes_per_s));
    assert_int_equal(session.status, EXIT_FAILED);
}

static void test_sweep_without_runnable_point_is_rejected_and_closed(void **)
{
    assert_false(RUN_SWEEP("size", "2", "fault", "unavailable"));
    assert_true(error_is_unavailable(&err));
    assert_false(RUN_SWEEP("time", "1", "repeat", "1"));
    assert_int_equal(err.code, ERROR_USAGE);
    assert_int_equal(session.records.count, 0);
    assert_false(RUN_SWEEP("size", "2", "fault", "reject"));
    assert_string_equal(err.message, "too large");
    assert_int_equal(fake_calls.close_count, 3);
}

static void test_dry_run_estimates_without_measuring(void **)
{
    session.options.dry_run = true;
    assert_true(RUN_SWEEP("size", "1,2", "fault", "unavailable"));
    assert_true(RUN_SWEEP("repeat", "5"));
    assert_string_equal(format_statuses(&session.records), "planned skipped planned");
    assert_true(get_point(0)->least_seconds == 3 && get_point(0)->most_seconds == 5);
    assert_true(isnan(get_point(2)->most_seconds));
    assert_int_equal(fake_calls.measure_count, 0);
}

static void test_additional_result_follows_its_point_and_finishes_it(void **)
{
    session.is_resumable = true;
    assert_true(RUN_SWEEP("size", "2", "fault", "split", "time", "0.5"));
    assert_string_equal(get_point(1)->key, "fake direction=back size=2 verify=sample");
    assert_null(get_point(0)->finishes);
    assert_string_equal(get_point(1)->finishes, "fake size=2 verify=sample time=0.5");
}

#define SWEEP_TEST(function) cmocka_unit_test_setup_teardown(function, create_session, free_session)

int main()
{
    const struct CMUnitTest tests[] = {
        SWEEP_TEST(test_lists_expand_and_equal_points_are_measured_once),
        SWEEP_TEST(test_points_that_differ_only_in_duration_are_distinct),
        SWEEP_TEST(test_parameter_resolved_by_measuring_is_recorded_outside_the_key),
        SWEEP_TEST(test_rejected_point_is_skipped_without_results),
        SWEEP_TEST(test_failed_point_sets_exit_status_and_sweep_continues),
        SWEEP_TEST(test_sweep_without_runnable_point_is_rejected_and_closed),
        SWEEP_TEST(test_dry_run_estimates_without_measuring),
        SWEEP_TEST(test_additional_result_follows_its_point_and_finishes_it),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
