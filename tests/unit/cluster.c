// Outlier detection for nodes and links, on simulated fabrics with seeded noise.
#include "unit.h"

#include "advice/cluster_verdict.h"
#include "advice/hostlist.h"
#include "advice/retest.h"

constexpr int MAX_NODES = 64;
constexpr int RETEST_ROUNDS = 24;

struct simulated_fabric {
    int node_count;
    double send_ratios[MAX_NODES], receive_ratios[MAX_NODES]; // fractions of the nominal throughput; 0 means 1
    int bad_link[2];                                          // runs at half throughput, if its endpoints differ
    double noise_probability;                                 // probability that a measurement is slowed
    double retest_ratio;                                      // scales all throughput during retests, if positive
    uint64_t random_state;
    struct record_list records;
};

static const char *format_node_name(int node)
{
    return text_intern_format("n%d", node);
}

static void simulate_link_measurement(struct simulated_fabric *fabric, int sender, int receiver, int attempt,
                                      bool control)
{
    double ratio = fmin(fabric->send_ratios[sender] ?: 1, fabric->receive_ratios[receiver] ?: 1);
    if (MIN(sender, receiver) == fabric->bad_link[0] && MAX(sender, receiver) == fabric->bad_link[1])
        ratio /= 2;
    ratio *= 1 - 0.03 * random_next_double(&fabric->random_state);
    if (random_next_double(&fabric->random_state) < fabric->noise_probability)
        ratio *= 0.3 + 0.7 * random_next_double(&fabric->random_state);
    if (attempt > 0 && fabric->retest_ratio > 0)
        ratio *= fabric->retest_ratio;

    struct point *point = point_create(TEST_NET, (struct value_map){});
    string_list_append(&point->hosts, format_node_name(sender));
    string_list_append(&point->hosts, format_node_name(receiver));
    point->status = STATUS_OK;
    point->hop = HOP_NET;
    point->step = "stream";
    point->metric = METRIC_BYTES;
    point->bytes_per_s = 1e9 * ratio;
    point->again = attempt;
    point->control = control;
    record_list_append(&fabric->records, &point->record);
}

static bool simulate_retest_round(struct simulated_fabric *fabric, int attempt)
{
    struct retest_assignment assignments[MAX_NODES] = {};
    struct cluster_results results = cluster_group_results(&fabric->records, HOP_NET);
    bool pending = retest_select_links(&results, assignments);
    cluster_free_results(&results);
    for (int node = 0; node < fabric->node_count; node++) {
        if (assignments[node].participates) {
            assert_int_equal(assignments[assignments[node].partner].partner, node);
            simulate_link_measurement(fabric, node, assignments[node].partner, attempt, assignments[node].control);
        }
    }
    return pending;
}

// Returns the verdicts other than "ok", as "fail node n3; warn link n1 n2". The caller frees it.
static char *simulate_check(struct simulated_fabric fabric)
{
    for (int node = 0; node < fabric.node_count; node++) {
        struct node_record *record = RECORD_CREATE(node_record);
        record->host = format_node_name(node);
        record_list_append(&fabric.records, &record->record);
    }
    for (int sender = 0; sender < fabric.node_count; sender++)
        for (int receiver = 0; receiver < fabric.node_count; receiver++)
            if (sender != receiver)
                simulate_link_measurement(&fabric, sender, receiver, 0, false);
    for (int attempt = 1; attempt <= RETEST_ROUNDS && simulate_retest_round(&fabric, attempt);)
        attempt++;

    AUTO_CLEAR_RECORDS struct record_list verdicts = cluster_compute_verdicts(&fabric.records);
    char *summary = xstrdup("");
    FOR_EACH_RECORD(&verdicts, verdict, verdict) {
        if (verdict->level == VERDICT_OK)
            continue;
        text_append(&summary, "; ", "%s %s", verdict_level_names[verdict->level], verdict->kind);
        LIST_FOR_EACH(&verdict->hosts, host)
            text_append(&summary, " ", "%s", *host);
    }
    record_list_clear(&fabric.records);
    return summary;
}

static void assert_verdicts(struct simulated_fabric fabric, const char *expected)
{
    AUTO_FREE char *summary = simulate_check(fabric);
    assert_string_equal(summary, expected);
}

static void test_noise_causes_no_false_positives(void **)
{
    int false_positive_count = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        AUTO_FREE char *text =
            simulate_check((struct simulated_fabric){8, .noise_probability = 0.1, .random_state = seed});
        false_positive_count += *text != '\0';
    }
    assert_in_range(false_positive_count, 0, 1);
}

static void test_slow_node_is_detected_despite_noise(void **)
{
    int correct_count = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct simulated_fabric fabric = {3 + (int)(seed % 14), .noise_probability = 0.05, .random_state = seed};
        int slow_node = (int)(seed % (uint64_t)fabric.node_count);
        fabric.send_ratios[slow_node] = fabric.receive_ratios[slow_node] = seed % 2 ? 0.25 : 0.7;
        AUTO_FREE char *text = simulate_check(fabric), *expected = xasprintf("fail node n%d", slow_node);
        correct_count += !strcmp(text, expected);
    }
    assert_in_range(correct_count, 196, 200);
}

static void test_unidirectional_slowdown_is_detected(void **)
{
    assert_verdicts((struct simulated_fabric){8, .send_ratios[0] = 0.5}, "fail node n0");
    assert_verdicts((struct simulated_fabric){8, .receive_ratios[7] = 0.5}, "fail node n7");
}

static void test_small_slowdown_is_warning(void **)
{
    assert_verdicts((struct simulated_fabric){8, .send_ratios[2] = 0.86, .receive_ratios[2] = 0.86}, "warn node n2");
    assert_verdicts((struct simulated_fabric){8, .send_ratios[2] = 0.95, .receive_ratios[2] = 0.95}, "");
}

static void test_slow_link_is_distinguished_from_slow_node(void **)
{
    AUTO_FREE char *text = simulate_check((struct simulated_fabric){64, .bad_link = {5, 40}, .send_ratios[9] = 0.1});
    assert_true(!strcmp(text, "fail node n9; fail link n5 n40") || !strcmp(text, "fail node n9; fail link n40 n5"));
}

static void test_half_of_nodes_can_be_outliers(void **)
{
    assert_verdicts((struct simulated_fabric){8, {0.2, 0.3, 0.4, 0.5}, {0.2, 0.3, 0.4, 0.5}},
                    "fail node n0; fail node n1; fail node n2; fail node n3");
}

static void test_controls_clear_global_slowdown_but_not_slow_node(void **)
{
    for (uint64_t seed = 0; seed < 20; seed++)
        assert_verdicts(
            (struct simulated_fabric){8, .noise_probability = 0.02, .retest_ratio = 0.5, .random_state = seed}, "");
    assert_verdicts((struct simulated_fabric){8, .send_ratios[4] = 0.25, .retest_ratio = 0.5}, "fail node n4");
}

static void test_hostlist_uses_slurm_syntax(void **)
{
    const char *names[] = {"n10", "gpu009", "n8", "login", "gpu010", "n9", "gpu008", "n2", "n3", "gpu012", "n9"};
    assert_string_equal(hostlist_format(&(struct string_list){COUNT_OF(names), names}),
                        "gpu[008-010],gpu012,login,n2,n3,n[8-10]");
    assert_string_equal(hostlist_format(&(struct string_list){}), "");
}

static void test_long_host_lists_are_not_truncated(void **)
{
    AUTO_CLEAR_RECORDS struct record_list records = {};
    struct run_record *run = RECORD_CREATE(run_record);
    record_list_append(&records, &run->record);
    for (int i = 0; i < 400; i++) { // the first 100 have no peers, and the next 100 differ from theirs
        struct host_record *host = SCHEMA_APPEND(host_record, &run->hosts);
        struct node_record *node = RECORD_CREATE(node_record);
        node->host = host->name = text_intern_format("node%d.cluster", i);
        host->cpu = i < 100 ? host->name : "common";
        value_map_set(&node->configuration, "kernel", value_from_string(i < 200 ? "6.1" : "6.8"));
        record_list_append(&records, &node->record);
    }
    AUTO_CLEAR_RECORDS struct record_list verdicts = cluster_compute_verdicts(&records);
    assert_non_null(strstr(RECORD_AS(verdict, verdicts.items[0])->text, "node99.cluster, so there was no peer"));
    assert_non_null(strstr(RECORD_AS(verdict, verdicts.items[1])->text, "node199.cluster differ in kernel"));
}

static void test_long_step_list_is_not_truncated(void **)
{
    AUTO_CLEAR_RECORDS struct record_list records = {};
    for (int node = 0; node < 4; node++) {
        struct node_record *record = RECORD_CREATE(node_record);
        record->host = format_node_name(node);
        record_list_append(&records, &record->record);
        for (int step = 0; step < 20; step++) {
            struct point *point = point_create(TEST_COPY, (struct value_map){});
            string_list_append(&point->hosts, format_node_name(node));
            point->status = STATUS_OK;
            point->hop = HOP_MEMORY;
            point->step = text_intern_format("copy in step %02d", step);
            point->metric = METRIC_BYTES;
            point->bytes_per_s = node == 0 ? 1e8 + step : 1e9;
            record_list_append(&records, &point->record);
        }
    }
    AUTO_CLEAR_RECORDS struct record_list verdicts = cluster_compute_verdicts(&records);
    assert_non_null(strstr(RECORD_AS(verdict, verdicts.items[0])->text, "copy in step 18; copy in step 19)"));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_noise_causes_no_false_positives),
        cmocka_unit_test(test_slow_node_is_detected_despite_noise),
        cmocka_unit_test(test_unidirectional_slowdown_is_detected),
        cmocka_unit_test(test_small_slowdown_is_warning),
        cmocka_unit_test(test_slow_link_is_distinguished_from_slow_node),
        cmocka_unit_test(test_half_of_nodes_can_be_outliers),
        cmocka_unit_test(test_controls_clear_global_slowdown_but_not_slow_node),
        cmocka_unit_test(test_hostlist_uses_slurm_syntax),
        cmocka_unit_test(test_long_host_lists_are_not_truncated),
        cmocka_unit_test(test_long_step_list_is_not_truncated),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
