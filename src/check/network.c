// The network hop of a check, measured in rounds of node-disjoint pairs. A rail is one port index on both endpoints,
// or all ports together.
#include "check/cluster.h"

#include "advice/link_faults.h"
#include "advice/retest.h"
#include "check/link_probes.h"
#include "measure/progress.h"
#include "net/placement.h"
#include "net/schedule.h"

#include <math.h>

constexpr int NO_RAIL = UNSET;
constexpr int MAX_NODES_FOR_ALL_PAIRS = 64;
constexpr int SAMPLED_ROUNDS = 8;      // used above MAX_NODES_FOR_ALL_PAIRS
constexpr int MIN_ROUNDS_PER_RAIL = 3; // distinguishes a slow port from a slow partner
constexpr int RETEST_ROUNDS = 24;      // plus MIN_ROUNDS_PER_RAIL per rail

struct fabric_check {
    struct cluster_check *cluster;
    struct check_context check; // its session holds one round's records
    struct sweep sweep;
    struct pair_schedule schedule;
    struct retest_assignment *assignments; // by node, for the current round
    double *port_counts;                   // active ports by node
    int max_port_count;                    // 0 unless the transport is verbs; also the rail index that means all ports
    const char *transport;
    const char *nic; // the only port or interface to measure, or nullptr
    struct link_probes_record *verbs_loss;
    bool use_gpu_memory;
};

static bool pair_has_rail(const struct fabric_check *fabric, int rail, int node, int partner)
{
    if (fabric->max_port_count == 0)
        return true;
    if (rail == fabric->max_port_count)
        return fabric->port_counts[node] > 1 && fabric->port_counts[node] == fabric->port_counts[partner];
    return MIN(fabric->port_counts[node], fabric->port_counts[partner]) > rail;
}

static void assign_scheduled_pairs(struct fabric_check *fabric, int round, int rail)
{
    for (int node = 0, pair[2]; node < fabric->cluster->nodes->size; node++) {
        bool participates = schedule_get_pair(&fabric->schedule, round % fabric->schedule.round_count, node, pair) &&
                            pair_has_rail(fabric, rail, pair[0], pair[1]);
        fabric->assignments[node] =
            (struct retest_assignment){participates, .partner = participates ? pair[pair[0] == node] : NO_NODE};
    }
}

// Replaces the records of fabric->check.session with this round's; there are none if no pair is assigned.
[[nodiscard]] static bool measure_round(struct fabric_check *fabric, const char *const *option_pairs, struct error *err)
{
    record_list_clear(&fabric->check.session->records);
    AUTO_FREE char *between = nullptr;
    for (int node = 0; node < fabric->cluster->nodes->size; node++)
        if (fabric->assignments[node].partner > node) // 0 or NO_NODE unless it participates
            text_append(&between, ",", "%d:%d", node, fabric->assignments[node].partner);
    if (!between)
        return true;
    // A transfer over MPI cannot be cancelled, so it waits for the end of an outage.
    bool uses_mpi = text_equals(fabric->transport, transport_names[TRANSPORT_MPI]);
    AUTO_FREE char *timeout = xasprintf("%fs", fmax(fabric->cluster->link_monitor.outage_timeout, 1));
    return check_measure_step(
        &fabric->sweep,
        SETTINGS("between", between, "transport", fabric->transport, uses_mpi ? "timeout" : nullptr, timeout),
        option_pairs, err);
}

static void record_round(struct fabric_check *fabric, int rail)
{
    FOR_EACH_RECORD(&fabric->check.session->records, point, point) {
        const struct endpoint_record *endpoint = point->ends.count > 0 ? point->ends.items : nullptr;
        const struct nic_record *nic = endpoint && endpoint->nics.count > 0 ? endpoint->nics.items : nullptr;
        point->control = fabric->assignments[endpoint ? endpoint->rank : 0].control;
        point->rated = nic && nic->emulated.is_present && !nic->emulated.value;
        point->lane = fabric->nic ? NO_RAIL : rail;
        link_probes_add_verbs_loss(point, &fabric->verbs_loss->links);
        cluster_add_point(fabric->cluster, point);
    }
}

// Messages are 64K unless the transport is verbs: a slow Ethernet link would take seconds per large message.
static void measure_stream(struct fabric_check *fabric, int rail, const char *seconds)
{
    bool verbs = fabric->max_port_count > 0, all_ports = verbs && rail == fabric->max_port_count;
    AUTO_FREE char *nic = all_ports ? xstrdup("all") : xasprintf("%d", rail), *step = xstrdup("stream");
    if (fabric->max_port_count > 1)
        text_append(&step, ", ", all_ports ? "all ports" : "port %s", nic);
    if (fabric->use_gpu_memory)
        text_append(&step, ", ", "GPU memory");
    check_begin_step(&fabric->check, all_ports || fabric->max_port_count <= 1 ? STEP_ON_PATH : STEP_PLAIN, "%s", step);

    bool has_backend = fabric->use_gpu_memory && fabric->check.backends;
    // The error is ignored: an unmeasurable link has its own record and is evaluated as zero throughput.
    (void)measure_round(fabric,
                        SETTINGS("mode", "stream", "reverse", "no,yes", "time", seconds, "size", verbs ? "1M" : "64K",
                                 "nic",
                                 fabric->nic
                                     ?: verbs ? nic
                                              : nullptr,
                                 "memory", fabric->use_gpu_memory ? "gpu" : nullptr, "backend",
                                 has_backend ? backend_names[fabric->check.backend] : nullptr),
                        IGNORE_ERROR);
}

static void measure_rail(struct fabric_check *fabric, int rail)
{
    measure_stream(fabric, rail, fabric->check.low_load ? "0.1" : "0.25");
    record_round(fabric, rail);
}

static void count_ports(struct fabric_check *fabric)
{
    const struct group *nodes = fabric->cluster->nodes;
    struct rdma_port_list ports = port_list_rdma_ports();
    memset(fabric->port_counts, 0, nodes->size * sizeof *fabric->port_counts);
    fabric->port_counts[nodes->rank] = fabric->nic ? 1 : (double)port_count_active_ports(&ports);
    free(ports.entries);
    fabric->max_port_count = (int)group_reduce_max(nodes, fabric->port_counts[nodes->rank]);
    group_reduce_values(nodes, fabric->port_counts, nodes->size, REDUCE_SUM_DOUBLE);
}

static bool can_rail_reach_peer(struct fabric_check *fabric, int rail)
{
    assign_scheduled_pairs(fabric, 0, rail);
    check_begin_step(&fabric->check, STEP_PROBE, "reachability, port %d", rail);
    (void)measure_round(fabric, SETTINGS("size", "8", "time", "0.01", "nic", text_intern_format("%d", rail)),
                        IGNORE_ERROR);
    bool any_ok = false;
    FOR_EACH_RECORD(&fabric->check.session->records, point, point)
        any_ok |= point_is_ok(point);
    return group_reduce_max(fabric->cluster->nodes, any_ok) > 0;
}

// Without root, a management port shows only in that it is slower than the fabric's and reaches no peer on any node.
static void drop_management_rails(struct fabric_check *fabric)
{
    struct rdma_port_list ports = port_list_rdma_ports();
    const struct rdma_port *fastest = port_find_active_port(&ports, nullptr, LINK_LAYER_ANY, 0, IGNORE_ERROR);
    for (int rail = fabric->max_port_count - 1; rail >= 0; rail--) { // so that the lower indexes stay valid
        const struct rdma_port *port =
            port_find_active_port(&ports, text_intern_format("%d", rail), LINK_LAYER_ANY, 0, IGNORE_ERROR);
        bool is_candidate = port && port->may_be_management && port->rate < fastest->rate;
        if (group_reduce_max(fabric->cluster->nodes, is_candidate) == 0 || can_rail_reach_peer(fabric, rail) ||
            !is_candidate)
            continue;
        port_mark_as_management(port->name);
        if (fabric->cluster->nodes->rank == 0)
            print_notice("%s reaches no peer on any node, so it is taken for a management port", port->name);
    }
    free(ports.entries);
    count_ports(fabric);
}

// Sets `transport` and `nic`, and for verbs `port_counts` and `max_port_count`.
static void choose_transport(struct fabric_check *fabric)
{
    const char *nic = fabric->check.nic;
    fabric->transport =
        fabric->check.transport ?: transport_names[placement_choose_transport(nic, fabric->cluster->nodes)];
    if (!text_equals(fabric->transport, transport_names[TRANSPORT_MPI]) && !text_equals(nic, "each"))
        fabric->nic = nic;
    if (!text_equals(fabric->transport, transport_names[TRANSPORT_VERBS]))
        return;
    count_ports(fabric);
    if (!fabric->nic)
        drop_management_rails(fabric);
}

[[nodiscard]] static bool measure_latency(struct fabric_check *fabric, struct error *err)
{
    check_begin_step(&fabric->check, STEP_PLAIN, "8-byte latency");
    if (!measure_round(fabric, SETTINGS("size", "8", "time", "0.1", "nic", fabric->nic), err))
        return false;
    record_round(fabric, NO_RAIL);
    return true;
}

// Only the first round's error is reported: if a later link is unmeasurable, so is its stream.
[[nodiscard]] static bool measure_latency_rounds(struct fabric_check *fabric, struct error *err)
{
    int round_count = MIN(fabric->schedule.round_count, MIN_ROUNDS_PER_RAIL);
    for (int round = 0; round < round_count && !cluster_is_interrupted(fabric->cluster); round++) {
        assign_scheduled_pairs(fabric, round, 0);
        if (!measure_latency(fabric, round == 0 ? err : IGNORE_ERROR) && round == 0)
            return false;
    }
    return true;
}

// Returns true if every node has a GPU and most pairs can send from GPU memory.
static bool probe_gpu_memory_support(struct fabric_check *fabric)
{
    const struct group *nodes = fabric->cluster->nodes;
    if (fabric->max_port_count == 0 || fabric->check.low_load ||
        group_reduce_min(nodes,
                         device_list_for_backend(fabric->check.backend, &(struct device_list){}, IGNORE_ERROR)) == 0)
        return false;
    fabric->use_gpu_memory = true;
    assign_scheduled_pairs(fabric, 0, 0);
    measure_stream(fabric, 0, "0.02");
    double success_margin = 0;
    FOR_EACH_RECORD(&fabric->check.session->records, point, point)
        success_margin += point_is_ok(point) ? 1 : -1;
    return group_reduce_max(nodes, success_margin) > 0;
}

// The rounds are divided among the rails, so that all pairs are measured regardless of the port count.
static void measure_all_rails(struct fabric_check *fabric)
{
    int round_count = fabric->schedule.round_count, port_count = MAX(fabric->max_port_count, 1), round = 0;
    progress_set_remaining_steps(2 * (size_t)round_count, 0.4);
    for (int rail = 0; rail < port_count + (port_count > 1); rail++) {
        int rail_round_count =
            MIN(round_count, MAX(rail < port_count ? howmany(round_count, port_count) : 0, MIN_ROUNDS_PER_RAIL));
        for (int i = 0; i < rail_round_count && !cluster_is_interrupted(fabric->cluster); i++) {
            assign_scheduled_pairs(fabric, round++, rail);
            measure_rail(fabric, rail);
        }
    }
}

struct link_retest {
    enum metric metric; // METRIC_NONE if no outlier is left
    int rail;
};

// Assigns the pairs of the next retest round.
static struct link_retest plan_link_retest(struct fabric_check *fabric)
{
    const struct group *nodes = fabric->cluster->nodes;
    struct link_retest retest = {};
    memset(fabric->assignments, 0, nodes->size * sizeof *fabric->assignments);
    if (nodes->rank == 0) {
        // A lossy node needs no retest, and is no partner for one.
        const struct record_list *records = &fabric->cluster->check->session->records;
        struct cluster_evaluation evaluation = cluster_begin_evaluation(records);
        cluster_evaluate_link_faults(&evaluation, records);
        const struct cluster_series *series = retest_select_links(&evaluation.results, fabric->assignments);
        if (series)
            retest = (struct link_retest){cluster_get_series_metric(series), (int)MAX(series->median->point->lane, 0)};
        struct record_list verdicts = cluster_end_evaluation(&evaluation);
        record_list_clear(&verdicts);
    }
    group_broadcast_bytes(nodes, &retest, sizeof retest, 0);
    group_broadcast_bytes(nodes, fabric->assignments, nodes->size * sizeof *fabric->assignments, 0);
    return retest;
}

static void retest_outlier_links(struct fabric_check *fabric)
{
    int max_attempts = RETEST_ROUNDS + MIN_ROUNDS_PER_RAIL * fabric->max_port_count;
    for (int attempt = 1; attempt <= max_attempts && !cluster_is_interrupted(fabric->cluster); attempt++) {
        struct link_retest retest = plan_link_retest(fabric);
        fabric->check.session->labels.again = attempt;
        if (retest.metric == METRIC_NONE)
            break;
        if (retest.metric == METRIC_LATENCY)
            (void)measure_latency(fabric, IGNORE_ERROR); // the outlier then stays unconfirmed
        else
            measure_rail(fabric, retest.rail);
    }
}

[[nodiscard]] static bool check_fabric(struct cluster_check *cluster, const char *, struct error *err)
{
    int node_count = cluster->nodes->size;
    struct session child_session = session_create_child(cluster->check->session, cluster->nodes);
    AUTO_FREE struct retest_assignment *assignments = xcalloc(node_count, sizeof *assignments);
    AUTO_FREE double *port_counts = xcalloc(node_count, sizeof *port_counts);
    AUTO_FREE int *hosts = xcalloc(node_count, sizeof *hosts);
    for (int node = 0; node < node_count; node++)
        hosts[node] = node;
    struct fabric_check fabric = {cluster, *cluster->check,
                                  sweep_begin(&child_session, registry_find_benchmark(TEST_NET)),
                                  .assignments = assignments, port_counts};
    fabric.check.session = &child_session;
    struct net_params pairing = {.pairs = PAIRS_HOSTS,
                                 .rounds = node_count > MAX_NODES_FOR_ALL_PAIRS ? SAMPLED_ROUNDS : UNSET};
    fabric.verbs_loss = RECORD_CREATE(link_probes_record);
    bool ok = schedule_build_rounds(&fabric.schedule, &pairing, hosts, node_count, err);
    if (ok)
        choose_transport(&fabric);
    ok = ok && measure_latency_rounds(&fabric, err);
    if (ok) {
        cluster_gather_record(cluster, link_probes_measure_loss(&cluster->link_monitor, &fabric.schedule));
        fabric.use_gpu_memory = probe_gpu_memory_support(&fabric);
        measure_all_rails(&fabric);
        retest_outlier_links(&fabric);
    }
    if (fabric.verbs_loss->links.count > 0)
        session_add_record(cluster->check->session, &fabric.verbs_loss->record);
    else
        record_free(fabric.verbs_loss);
    ok = sweep_end(&fabric.sweep, ok, err);
    schedule_free(&fabric.schedule);
    session_free(&child_session);
    return ok;
}

[[nodiscard]] static bool reject_single_node(struct check_context *, const char *, struct error *err)
{
    return raise_usage_error(err, "the net hop needs at least two hosts; start iohop with srun or mpirun");
}

const struct check_hop network_hop = {HOP_NET, .run = reject_single_node, .run_on_cluster = check_fabric};
