// Verdicts on IOPS, latency, metadata rates and stalls, against peers and a baseline, on simulated drives.
#include "unit.h"

#include "advice/baseline.h"
#include "advice/cluster_verdict.h"
#include "advice/outliers.h"
#include "advice/retest.h"
#include "advice/verdict.h"

constexpr int NODE_COUNT = 8;

enum simulated_step : int { STEP_STREAM, STEP_RANDOM, STEP_SATURATED, STEP_SYNC, STEP_CREATE, STEP_COUNT };

// A zeroed one is healthy.
struct simulated_drive {
    double speed_ratios[STEP_COUNT]; // 0 means 1
    double sustained_ratio;          // if positive, the streaming rate falls to this fraction after `burst_bytes`
    int64_t burst_bytes;
    double p50_ns, p99_ns, stall_seconds;
    unsigned stall_attempt_mask, skipped_step_mask;
    double cpu_wait_fraction;
    double noise_probability; // that a step is slowed
    double relative_margin;   // of the confidence intervals; 0 means 2%
};

static uint64_t random_state;

static struct point *simulate_step(const struct simulated_drive *drive, enum simulated_step step, int attempt)
{
    static const char *const titles[] = {"streaming write", "4K random read, depth 1", nullptr, "4K write and sync",
                                         "create an empty file"};
    double ratio = (drive->speed_ratios[step] ?: 1) * (1 - 0.05 * random_next_double(&random_state));
    if (random_next_double(&random_state) < drive->noise_probability)
        ratio *= 0.3 + 0.7 * random_next_double(&random_state);
    int depth = step == STEP_SATURATED ? 4 << (int)(3 * random_next_double(&random_state)) : 1;

    struct point *point = point_create(step == STEP_CREATE ? TEST_META : TEST_IO, (struct value_map){});
    point_set_param(point, PARAM_DEPTH, value_from_integer(depth));
    point_set_param(point, PARAM_THREADS, value_from_integer(1));
    point->status = drive->skipped_step_mask >> step & 1 ? STATUS_SKIPPED : STATUS_OK;
    point->hop = step == STEP_CREATE ? HOP_METADATA : HOP_STORAGE;
    point->path = "/local";
    point->step = titles[step] ?: text_intern_format("4K random read, saturated at %d", depth);
    point->again = attempt;
    point->metric = step == STEP_STREAM ? METRIC_BYTES : step == STEP_SYNC ? METRIC_LATENCY : METRIC_OPS;
    point->ops = point->bytes = 1000000;
    point->ops_per_s = 1e4 * ratio;
    point->bytes_per_s = 1e9 * ratio;
    point->latency_ns.mean = 1e5 / ratio;
    point->latency_ns.p50 = drive->p50_ns ?: 1e5;
    point->latency_ns.p99 = drive->p99_ns ?: 2e5;
    point->cpu_wait_fraction = drive->cpu_wait_fraction;
    bool stalls = (int)step == attempt % STEP_CREATE && drive->stall_attempt_mask >> attempt & 1;
    point->max_stall_ns = stalls ? drive->stall_seconds * 1e9 : 1e7;
    if (step == STEP_STREAM && drive->sustained_ratio > 0) {
        point->burst_bytes = drive->burst_bytes;
        point->burst_bytes_per_s = point->bytes_per_s;
        point->sustained_bytes_per_s = drive->sustained_ratio * point->bytes_per_s;
        point->sustained_ops_per_s = drive->sustained_ratio * point->ops_per_s;
    }
    double value = point_get_metric_value(point), margin = drive->relative_margin ?: 0.02;
    point->interval = (struct number_range){value * (1 - margin), value * (1 + margin)};
    return point;
}

static void simulate_attempt(struct record_list *records, const struct simulated_drive *drive, int node, int attempt,
                             bool control)
{
    const char *host = text_intern_format("n%d", node);
    if (attempt == 0) {
        struct node_record *record = RECORD_CREATE(node_record);
        record->host = host;
        record_list_append(records, &record->record);
    }
    for (enum simulated_step step = 0; step < STEP_COUNT; step++) {
        struct point *point = simulate_step(drive, step, attempt);
        string_list_append(&point->hosts, host);
        point->control = control;
        record_list_append(records, &point->record);
    }
}

// Returns the verdicts other than "ok", as "fail node n3; warn inconclusive". Interned. Clears `verdicts`.
static const char *summarize_verdicts(struct record_list verdicts)
{
    AUTO_FREE char *summary = xstrdup("");
    FOR_EACH_RECORD(&verdicts, verdict, verdict)
        if (verdict->level != VERDICT_OK)
            text_append(&summary, "; ", "%s %s%s%s", verdict_level_names[verdict->level], verdict->kind,
                        verdict->hosts.count ? " " : "", string_list_join(&verdict->hosts, " "));
    record_list_clear(&verdicts);
    return text_intern(summary);
}

static const char *check_against_baseline(struct simulated_drive drive, int max_retest_count)
{
    AUTO_CLEAR_RECORDS struct record_list baseline = {}, records = {};
    simulate_attempt(&baseline, &(struct simulated_drive){.relative_margin = drive.relative_margin}, 0, 0, false);
    int attempt = 0;
    do
        simulate_attempt(&records, &drive, 0, attempt, false);
    while (attempt++ < max_retest_count && baseline_needs_retest(&records, &baseline, nullptr, "/local"));
    return summarize_verdicts(baseline_compute_verdicts(&records, true, &baseline, "baseline.jsonl"));
}

// Node n3 has `drive`, and the others a healthy one with the same noise.
static const char *check_against_peers(struct simulated_drive drive)
{
    AUTO_CLEAR_RECORDS struct record_list records = {};
    struct simulated_drive healthy = {.noise_probability = drive.noise_probability};
    for (int attempt = 0; attempt <= RETESTS_TO_CONFIRM; attempt++) {
        struct retest_assignment assignments[NODE_COUNT] = {};
        struct cluster_results results = cluster_group_results(&records, nullptr);
        retest_select_nodes(&results, "/local", assignments);
        cluster_free_results(&results);
        for (int node = 0; node < NODE_COUNT; node++)
            if (attempt == 0 || assignments[node].participates)
                simulate_attempt(&records, node == 3 ? &drive : &healthy, node, attempt, assignments[node].control);
    }
    return summarize_verdicts(cluster_compute_verdicts(&records));
}

static void assert_verdicts(struct simulated_drive drive, const char *expected_baseline, const char *expected_peers)
{
    assert_string_equal(check_against_baseline(drive, BASELINE_RETEST_COUNT), expected_baseline);
    assert_string_equal(check_against_peers(drive), expected_peers);
}

static void test_every_step_is_evaluated(void **)
{
    for (enum simulated_step step = 0; step < STEP_COUNT; step++) {
        struct simulated_drive drive = {};
        drive.speed_ratios[step] = 0.5;
        assert_verdicts(drive, "fail baseline", "fail node n3");
        drive.speed_ratios[step] = 0.73;
        assert_verdicts(drive, "warn baseline", "warn node n3");
        drive.speed_ratios[step] = 3;
        assert_verdicts(drive, "", "");
    }
}

static void test_latency_tail_is_evaluated(void **)
{
    assert_string_equal(check_against_peers((struct simulated_drive){.p99_ns = 4e6}), "fail node n3");
    assert_non_null(strstr(check_against_baseline((struct simulated_drive){.p99_ns = 4e6}, 2), "fail baseline"));
    assert_verdicts((struct simulated_drive){.p99_ns = 1e6}, "", "");
}

static void test_cpu_contention_is_no_failure(void **)
{
    struct simulated_drive drive = {.speed_ratios[STEP_CREATE] = 0.4, .cpu_wait_fraction = 0.6};
    assert_verdicts(drive, "warn inconclusive", "warn node n3");
    assert_verdicts((struct simulated_drive){.p99_ns = 4e6, .cpu_wait_fraction = 0.4},
                    "warn inconclusive; warn inconclusive; warn inconclusive", "warn node n3");
    assert_verdicts((struct simulated_drive){.cpu_wait_fraction = 0.9}, "", "");
    drive.speed_ratios[STEP_CREATE] = 0.73;
    assert_string_equal(check_against_baseline(drive, BASELINE_RETEST_COUNT), "");
}

static void test_slowdown_beyond_cpu_contention_fails(void **)
{
    assert_verdicts((struct simulated_drive){.speed_ratios[STEP_CREATE] = 0.4, .cpu_wait_fraction = 0.2},
                    "fail baseline", "fail node n3");
    assert_verdicts((struct simulated_drive){.speed_ratios[STEP_RANDOM] = 0.02, .cpu_wait_fraction = 1},
                    "fail baseline", "fail node n3");
}

static void test_sustained_rate_is_evaluated(void **)
{
    assert_verdicts((struct simulated_drive){.sustained_ratio = 0.1, .burst_bytes = 500000}, "fail baseline",
                    "fail node n3");
    // The baseline did not write enough to show whether its drive's cache was any larger.
    assert_verdicts((struct simulated_drive){.sustained_ratio = 0.1, .burst_bytes = 2000000}, "warn inconclusive",
                    "fail node n3");
}

static void test_clean_retest_does_not_clear_stalls(void **)
{
    assert_verdicts((struct simulated_drive){.stall_seconds = 0.7, .stall_attempt_mask = 0b101}, "fail baseline",
                    "fail node n3");
    assert_verdicts((struct simulated_drive){.stall_seconds = 3, .stall_attempt_mask = 1}, "warn inconclusive",
                    "warn node n3");
    assert_verdicts((struct simulated_drive){.stall_seconds = 0.7, .stall_attempt_mask = 1}, "", "");
}

static void test_pause_of_one_request_latency_is_no_stall(void **)
{
    assert_verdicts((struct simulated_drive){.p50_ns = 1.5e9, .stall_seconds = 1.6, .stall_attempt_mask = 0b1111}, "",
                    "");
}

static void test_long_stall_is_reported_without_reference(void **)
{
    for (int tenths = 7; tenths <= 14; tenths += 7) {
        AUTO_CLEAR_RECORDS struct record_list records = {};
        simulate_attempt(&records, &(struct simulated_drive){.stall_seconds = tenths / 10.0, .stall_attempt_mask = 1},
                         0, 0, false);
        assert_string_equal(summarize_verdicts(verdict_find_stalls(&records)), tenths < 10 ? "" : "warn stall");
    }
}

static void test_missing_step_is_inconclusive(void **)
{
    assert_verdicts((struct simulated_drive){.skipped_step_mask = 1 << STEP_SYNC}, "warn inconclusive",
                    "warn inconclusive n3");
}

static void test_noisy_result_is_inconclusive_until_retested(void **)
{
    struct simulated_drive drive = {.relative_margin = 0.8};
    assert_non_null(strstr(check_against_baseline(drive, 0), "warn inconclusive"));
    assert_string_equal(check_against_baseline(drive, BASELINE_RETEST_COUNT), "");
    drive.speed_ratios[STEP_CREATE] = 0.5;
    assert_string_equal(check_against_baseline(drive, BASELINE_RETEST_COUNT), "fail baseline");
    drive.speed_ratios[STEP_CREATE] = 0.01;
    assert_non_null(strstr(check_against_baseline(drive, 0), "fail baseline"));
}

static void test_noise_rarely_causes_a_warning(void **)
{
    int baseline_warning_count = 0, peer_warning_count = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        random_state = seed;
        baseline_warning_count +=
            *check_against_baseline((struct simulated_drive){.noise_probability = 0.15}, BASELINE_RETEST_COUNT) != '\0';
        peer_warning_count += *check_against_peers((struct simulated_drive){.noise_probability = 0.15}) != '\0';
    }
    assert_in_range(baseline_warning_count, 0, 5);
    assert_in_range(peer_warning_count, 0, 5);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_step_is_evaluated),
        cmocka_unit_test(test_latency_tail_is_evaluated),
        cmocka_unit_test(test_cpu_contention_is_no_failure),
        cmocka_unit_test(test_slowdown_beyond_cpu_contention_fails),
        cmocka_unit_test(test_sustained_rate_is_evaluated),
        cmocka_unit_test(test_clean_retest_does_not_clear_stalls),
        cmocka_unit_test(test_pause_of_one_request_latency_is_no_stall),
        cmocka_unit_test(test_long_stall_is_reported_without_reference),
        cmocka_unit_test(test_missing_step_is_inconclusive),
        cmocka_unit_test(test_noisy_result_is_inconclusive_until_retested),
        cmocka_unit_test(test_noise_rarely_causes_a_warning),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
