#include "unit.h"

#include "advice/expectation.h"
#include "cli/benchmarks.h"
#include "measure/registry.h"

[[nodiscard]] static bool parse_io_expectation(const char *text, struct expectation *expectation, struct error *err)
{
    struct settings *settings = settings_create(registry_find_benchmark(TEST_IO)->options);
    bool ok = expectation_parse(text, settings, expectation, err);
    settings_free(settings);
    return ok;
}

static void test_valid_expectations_are_parsed(void **)
{
    static const struct {
        const char *text;
        enum expectation_metric metric;
        double limit;
        bool is_upper_bound;
    } cases[] = {
        {"at least 10 GiB/s", EXPECT_THROUGHPUT, 10.0 * GIB},
        {">=10GB/s", EXPECT_THROUGHPUT, 10e9},
        {"500 mib/s", EXPECT_THROUGHPUT, 500.0 * MIB},
        {"2g/s", EXPECT_THROUGHPUT, 2.0 * GIB},
        {"Above 100 Gb/s", EXPECT_THROUGHPUT, 12.5e9},
        {"100 Gbit/s", EXPECT_THROUGHPUT, 12.5e9},
        {"at most 8 Mbps", EXPECT_THROUGHPUT, 1e6, true},
        {"at least 500K IOPS", EXPECT_OPS, 5e5},
        {"1.5 M op/s", EXPECT_OPS, 1.5e6},
        {"90% of the ceiling", EXPECT_CEILING, 0.9},
        {"at least 90 % of ceiling", EXPECT_CEILING, 0.9},
        {"p99 under 2 ms", EXPECT_LATENCY, 2e-3, true},
        {"p99.9 latency < 150us", EXPECT_LATENCY, 150e-6, true},
        {"mean: 2 µs", EXPECT_LATENCY, 2e-6, true},
        {"best at least 1 GiB/s for op=read and size=1m", EXPECT_THROUGHPUT, GIB},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct expectation expectation;
        struct error err;
        if (!parse_io_expectation(cases[i].text, &expectation, &err))
            fail_msg("%s", err.message);
        assert_int_equal(expectation.metric, cases[i].metric);
        assert_near(expectation.limit, cases[i].limit, 1e-9);
        assert_int_equal(expectation.is_upper_bound, cases[i].is_upper_bound);
        expectation_free(&expectation);
    }
}

static void test_invalid_expectations_are_rejected(void **)
{
    static const char *const texts[] = {"",
                                        "fast",
                                        "at least 10",
                                        "at least 10 GiB",
                                        "10 gb/s",
                                        "p99 under 1 GiB/s",
                                        "under 2m",
                                        "at least -1 op/s",
                                        "nan op/s",
                                        "inf Gb/s",
                                        "90%",
                                        "1 GiB/s for reads",
                                        "1 GiB/s for op=reed",
                                        "1 GiB/s for dir=x"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct expectation expectation;
        if (parse_io_expectation(texts[i], &expectation, IGNORE_ERROR))
            fail_msg("'%s' was accepted", texts[i]);
        expectation_free(&expectation);
    }
}

// `lines` ends with nullptr.
static void assert_verdict_on(const char *const *lines, const char *text, const char *expected_level,
                              const char *expected_text)
{
    AUTO_CLEAR_RECORDS struct record_list records = {};
    AUTO_FREE_LIST struct point_list points = {};
    for (size_t i = 0; lines[i]; i++) {
        record_list_append(&records, record_parse_line(lines[i], false));
        point_list_append(&points, RECORD_AS(point, records.items[i]));
    }
    struct expectation expectation;
    assert_true(parse_io_expectation(text, &expectation, IGNORE_ERROR));
    AUTO_FREE_RECORD struct verdict *verdict = expectation_evaluate_step(&expectation, "step", &points);
    assert_string_equal(verdict_level_names[verdict->level], expected_level);
    assert_contains(verdict->text, expected_text);
    expectation_free(&expectation);
}

static void assert_verdict(const char *text, const char *expected_level, const char *expected_text)
{
    // clang-format off
    static const char *const lines[] = {
        "{'type':'point','status':'ok','params':{'op':'write'},'bytes_per_s':1e6,'latency_ns':{'p99':3e6}}",
        "{'type':'point','status':'ok','params':{'op':'read'},'bytes_per_s':9e6,'ceiling':1e7,'latency_ns':{'p99':1e6}}",
        "{'type':'point','status':'skipped','params':{'op':'mixed'}}", nullptr};
    // clang-format on
    assert_verdict_on(lines, text, expected_level, expected_text);
}

static void test_points_are_evaluated(void **)
{
    assert_verdict("at least 1 MB/s", "ok", "at op=write");
    assert_verdict("at least 2 MB/s", "fail", "1 of 2 points");
    assert_verdict("best 2 MB/s", "ok", "at op=read");
    assert_verdict("best 10 MB/s", "fail", "the best has");
    assert_verdict("p99 under 2 ms", "fail", "p99 3.00 ms at op=write");
    assert_verdict("p99 under 2 ms for op=read", "ok", "p99 1.00 ms");
    assert_verdict("85% of the ceiling", "warn", "no ceiling is known for 1");
    assert_verdict("95% of the ceiling", "fail", "90.0% of the ceiling");
    assert_verdict("1 MB/s for op=mixed", "warn", "no such point");
}

static void test_sustained_values_are_evaluated(void **)
{
    const char *const *lines = CHOICES(
        "{'type':'point','status':'ok','ops':1020,'bytes_per_s':85e6,'ops_per_s':85,'ceiling':1e8,'burst_bytes':1e9,"
        "'burst_seconds':10,'burst_ops_per_s':100,'sustained_bytes_per_s':1e7,'sustained_ops_per_s':10,"
        "'latency_ns':{'mean':11.765e6,'p50':1e7,'max':1e8},'histogram':{'ns':[1e7,1e8],'counts':[1000,20]}}");
    assert_verdict_on(lines, "at least 60 MB/s", "fail", "after a burst of");
    assert_verdict_on(lines, "at least 9 MB/s", "ok", "9.54 MiB/s");
    assert_verdict_on(lines, "at least 60 op/s", "fail", "it has 10");
    assert_verdict_on(lines, "50% of the ceiling", "fail", "10.0% of the ceiling");
    assert_verdict_on(lines, "mean under 50 ms", "fail", "mean 100 ms");
    assert_verdict_on(lines, "p50 under 50 ms", "fail", "p50 100 ms");
}

#define LATENCIES "'bytes_per_s':1e9,'latency_ns':{'mean':4e5,'p50':2e3,'p90':3e3,'p99':5e3,'p999':1e8,'max':2e8}}"

static void test_cache_values_meet_no_expectation(void **)
{
    const char *const *buffered = CHOICES("{'type':'point','status':'ok','cached_op_fraction':0.996," LATENCIES);
    assert_verdict_on(buffered, "p99 under 1 ms", "fail", "is a cache's");
    assert_verdict_on(buffered, "best mean under 1 ms", "fail", "is a cache's");
    assert_verdict_on(buffered, "p99 under 150 ms", "ok", "p99"); // p99.9 includes the device's time, and meets it
    assert_verdict_on(buffered, "max under 1 s", "ok", "max 200 ms");
    assert_verdict_on(buffered, "at least 1 MB/s", "ok", "it has");

    const char *const *unsynced =
        CHOICES("{'type':'point','status':'ok','params':{'sync':'none'},'cached':true," LATENCIES);
    assert_verdict_on(unsynced, "max under 1 s", "fail", "is a cache's");
    assert_verdict_on(unsynced, "at least 1 MB/s", "ok", "it has");

    const char *const *dropped_sync =
        CHOICES("{'type':'point','status':'ok','params':{'sync':'end'},'cached':true," LATENCIES);
    assert_verdict_on(dropped_sync, "at least 1 MB/s", "fail", "is a cache's");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_valid_expectations_are_parsed),
        cmocka_unit_test(test_invalid_expectations_are_rejected),
        cmocka_unit_test(test_points_are_evaluated),
        cmocka_unit_test(test_sustained_values_are_evaluated),
        cmocka_unit_test(test_cache_values_meet_no_expectation),
    };
    benchmarks_register_all();
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
