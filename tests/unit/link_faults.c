// The attribution of packet loss, outages, flaps and latency, on simulated probes with seeded random loss.
#include "unit.h"

#include "advice/cluster_verdict.h"
#include "advice/outliers.h"
#include "advice/retest.h"

constexpr int MAX_NODES = 8;

struct simulated_faults {
    int node_count;
    double send_loss[MAX_NODES], receive_loss[MAX_NODES], outage_seconds[MAX_NODES];
    double first_link_loss;                               // between nodes 0 and 1 only
    double delay_ns[MAX_NODES], tail_delay_ns[MAX_NODES]; // of every round trip, and of its p99
    double cpu_wait_fraction;
    const char *risen_counters[MAX_NODES];
    bool uses_verbs, is_firewalled;
    uint64_t random_state;
};

static const char *format_node_name(int node)
{
    return text_intern_format("n%d", node);
}

static void simulate_probes(struct simulated_faults *faults, int sender, int receiver,
                            struct link_probes_record *probes)
{
    struct link_probe_record probe = {format_node_name(sender), format_node_name(receiver),
                                      faults->uses_verbs ? PROBE_VERBS : PROBE_TCP,
                                      faults->is_firewalled ? 0 : MAX(8000 / (faults->node_count - 1), 1500)};
    double loss = faults->send_loss[sender] + faults->receive_loss[receiver] +
                  (sender + receiver == 1 ? faults->first_link_loss : 0);
    for (int i = 0; loss > 0 && i < probe.packets; i++)
        probe.lost += random_next_double(&faults->random_state) < loss;
    *LIST_APPEND(&probes->links) = probe;
    double seconds = fmax(faults->outage_seconds[sender], faults->outage_seconds[receiver]);
    *LIST_APPEND(&probes->links) = (struct link_probe_record){
        probe.from, probe.to, PROBE_HEARTBEAT, .packets = 1000, .outages = seconds > 0, .outage_seconds = seconds};
}

static void simulate_round_trips(const struct simulated_faults *faults, int first, int second, int attempt,
                                 bool control, struct record_list *records)
{
    struct point *point = point_create(TEST_NET, (struct value_map){});
    point->status = STATUS_OK;
    point->hop = HOP_NET;
    point->step = "8-byte latency";
    point->metric = METRIC_LATENCY;
    point->again = attempt;
    point->control = control;
    point->ops = 1000;
    point->cpu_wait_fraction = faults->cpu_wait_fraction;
    point->latency_ns.mean = point->latency_ns.p50 = 2e4 + faults->delay_ns[first] + faults->delay_ns[second];
    point->latency_ns.p99 = point->latency_ns.p50 + faults->tail_delay_ns[first] + faults->tail_delay_ns[second];
    string_list_append(&point->hosts, format_node_name(first));
    string_list_append(&point->hosts, format_node_name(second));
    record_list_append(records, &point->record);
}

static void simulate_latency_step(const struct simulated_faults *faults, struct record_list *records)
{
    for (int first = 0; first < faults->node_count; first++)
        for (int second = first + 1; second < faults->node_count; second++)
            simulate_round_trips(faults, first, second, 0, false, records);
    for (int attempt = 1; attempt <= RETESTS_TO_CONFIRM; attempt++) {
        struct retest_assignment assignments[MAX_NODES] = {};
        struct cluster_results results = cluster_group_results(records, HOP_NET);
        retest_select_links(&results, assignments);
        cluster_free_results(&results);
        for (int node = 0; node < faults->node_count; node++)
            if (assignments[node].partner > node)
                simulate_round_trips(faults, node, assignments[node].partner, attempt, assignments[node].control,
                                     records);
    }
}

// `expected` lists the verdicts other than "ok", as "fail loss n3; warn link n1 n2".
static void assert_verdicts(struct simulated_faults faults, const char *expected)
{
    AUTO_CLEAR_RECORDS struct record_list records = {};
    for (int node = 0; node < faults.node_count; node++) {
        struct node_record *description = RECORD_CREATE(node_record);
        struct link_errors_record *errors = RECORD_CREATE(link_errors_record);
        struct link_probes_record *probes = RECORD_CREATE(link_probes_record);
        description->host = errors->host = format_node_name(node);
        string_list_append(&description->ports, "mlx5_0:1");
        if (faults.risen_counters[node])
            value_map_set(&errors->rises, faults.risen_counters[node], value_from_integer(2));
        for (int receiver = 0; receiver < faults.node_count; receiver++)
            if (receiver != node)
                simulate_probes(&faults, node, receiver, probes);
        record_list_append(&records, &description->record);
        record_list_append(&records, &errors->record);
        record_list_append(&records, &probes->record);
    }
    simulate_latency_step(&faults, &records);
    AUTO_CLEAR_RECORDS struct record_list verdicts = cluster_compute_verdicts(&records);
    AUTO_FREE char *summary = xstrdup("");
    FOR_EACH_RECORD(&verdicts, verdict, verdict) {
        if (verdict->level == VERDICT_OK)
            continue;
        text_append(&summary, "; ", "%s %s", verdict_level_names[verdict->level], verdict->kind);
        LIST_FOR_EACH(&verdict->hosts, host)
            text_append(&summary, " ", "%s", *host);
    }
    assert_string_equal(summary, expected);
}

static void test_only_the_lossy_node_fails(void **)
{
    for (int node_count = 3; node_count <= MAX_NODES; node_count++) {
        assert_verdicts((struct simulated_faults){node_count}, "");
        for (int node = 0; node < node_count; node++) {
            for (const double *loss = (double[]){0.01, 0.03, 0.1, 0}; *loss > 0; loss++) {
                for (int side_mask = 1; side_mask <= 3; side_mask++) {
                    struct simulated_faults faults = {node_count, .random_state = 8 * node + side_mask};
                    faults.send_loss[node] = side_mask & 1 ? *loss : 0;
                    faults.receive_loss[node] = side_mask & 2 ? *loss : 0;
                    assert_verdicts(faults, text_intern_format("fail loss n%d", node));
                }
            }
        }
    }
}

static void test_the_partner_of_two_lossy_nodes_does_not_fail(void **)
{
    const char *expected = "fail loss n0; fail loss n2";
    for (int node_count = 3; node_count <= MAX_NODES; node_count++) {
        assert_verdicts((struct simulated_faults){node_count, .receive_loss = {0.01, 0, 0.01}}, expected);
        assert_verdicts((struct simulated_faults){node_count, .send_loss = {0.1, 0, 0.01}}, expected);
        assert_verdicts((struct simulated_faults){node_count, {0.01}, {0, 0, 0.1}}, expected);
        if (node_count > 3)
            assert_verdicts((struct simulated_faults){node_count, {0.03, 0, 0.01}, {0.03, 0, 0.01}}, expected);
    }
}

static void test_loss_that_identifies_no_node(void **)
{
    assert_verdicts((struct simulated_faults){2, .receive_loss = {0, 0.03}}, "fail link n0 n1");
    assert_verdicts((struct simulated_faults){4, .send_loss = {0.02, 0.02, 0.02, 0.02}}, "fail fabric");
    assert_verdicts((struct simulated_faults){4, .is_firewalled = true}, "warn loss");
    assert_verdicts((struct simulated_faults){4, .first_link_loss = 0.03}, "fail link n0 n1");
}

static void test_loss_under_the_limit_is_a_warning(void **)
{
    assert_verdicts((struct simulated_faults){3, .receive_loss = {0.003}}, "warn loss n0");
}

static void test_an_outage_or_a_flap_fails_its_node_once(void **)
{
    assert_verdicts((struct simulated_faults){3, .outage_seconds = {10}}, "fail outage n0");
    assert_verdicts((struct simulated_faults){5, .outage_seconds = {0.3, 10}}, "fail outage n0; fail outage n1");
    assert_verdicts(
        (struct simulated_faults){4, {0.05}, .outage_seconds = {1}, .risen_counters = {"eth0 carrier_down_count"}},
        "fail counters n0");
}

static void test_retransmission_counters_of_partners_are_no_warning(void **)
{
    const char *counter = "mlx5_0:1 packet_seq_err";
    assert_verdicts(
        (struct simulated_faults){3, .receive_loss = {0.01}, .risen_counters = {nullptr, counter, counter}, true},
        "fail loss n0");
    assert_verdicts((struct simulated_faults){3, .risen_counters = {nullptr, counter}, true}, "warn counters n1");
}

static void test_only_the_node_with_a_high_latency_or_tail_fails(void **)
{
    for (int node_count = 3; node_count <= MAX_NODES; node_count++) {
        for (int node = 0; node < node_count; node++) {
            struct simulated_faults delayed = {node_count}, jittery = {node_count};
            delayed.delay_ns[node] = 2e5;
            jittery.tail_delay_ns[node] = 1e7;
            assert_verdicts(delayed, text_intern_format("fail node n%d", node));
            assert_verdicts(jittery, text_intern_format("fail node n%d", node));
        }
    }
    assert_verdicts((struct simulated_faults){4, .delay_ns = {4e5}, .cpu_wait_fraction = 0.6}, "");
    assert_verdicts((struct simulated_faults){4, .delay_ns = {4e5}, .cpu_wait_fraction = 0.1}, "fail node n0");
    assert_verdicts((struct simulated_faults){4, .delay_ns = {2e4}, .tail_delay_ns = {1e6}}, "");
    assert_verdicts((struct simulated_faults){4, .send_loss = {0.03}, .tail_delay_ns = {2e8}}, "fail loss n0");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_the_lossy_node_fails),
        cmocka_unit_test(test_the_partner_of_two_lossy_nodes_does_not_fail),
        cmocka_unit_test(test_loss_that_identifies_no_node),
        cmocka_unit_test(test_loss_under_the_limit_is_a_warning),
        cmocka_unit_test(test_an_outage_or_a_flap_fails_its_node_once),
        cmocka_unit_test(test_retransmission_counters_of_partners_are_no_warning),
        cmocka_unit_test(test_only_the_node_with_a_high_latency_or_tail_fails),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
