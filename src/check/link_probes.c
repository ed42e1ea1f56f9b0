#include "check/link_probes.h"

#include "base/interrupt.h"
#include "machine/rank_timeout.h"
#include "measure/progress.h"
#include "net/heartbeat.h"
#include "net/loss_probe.h"
#include "net/port.h"

#include <math.h>
#include <net/if.h>

// TCP doubles its retransmission timeout, so MPI resumes after up to twice the length of an outage.
constexpr double OUTAGE_TIMEOUT_SECONDS = 120;
constexpr int MAX_PRECONNECTED_NODES = 64;
constexpr int MAX_PROBE_ROUNDS = 8;
constexpr int MAX_UNCONNECTED_ROUNDS = 3; // then a firewall blocks the probes
// At 1% loss, a link loses 15 or more packets, and a node 80 or more.
constexpr int MIN_PACKETS_PER_LINK = 1500;
constexpr int MIN_PACKETS_PER_NODE = 8000;

// MPI over TCP connects two ranks at their first message. A connection outlasts an outage, but an attempt to connect
// during one ends the job.
static void connect_all_pairs(const struct group *nodes)
{
    struct pair_schedule schedule;
    if (!schedule_build_rounds(&schedule, &(struct net_params){.pairs = PAIRS_ALL, .rounds = UNSET}, nullptr,
                               nodes->size, IGNORE_ERROR))
        return;
    for (int round = 0, ranks[2]; round < schedule.round_count; round++)
        group_free(
            group_split_by_color(nodes, schedule_get_pair(&schedule, round, nodes->rank, ranks) ? ranks[0] : -1));
    schedule_free(&schedule);
}

void link_probes_start_monitor(struct link_monitor *monitor, const struct group *nodes, const char *nic)
{
    monitor->outage_timeout = ranks_tolerate_outages(OUTAGE_TIMEOUT_SECONDS);
    monitor->interface = nic && if_nametoindex(nic) ? nic : nullptr; // it may also be a verbs port
    monitor->heartbeat = heartbeat_start_thread(nodes, monitor->interface);
    rank_map_gather_hosts(&monitor->nodes, nodes);
    if (nodes->size <= MAX_PRECONNECTED_NODES)
        connect_all_pairs(nodes);
}

static void add_link(struct link_probes_record *probes, const struct rank_map *rank_map, int sender, int receiver,
                     struct link_probe_record link)
{
    link.from = rank_map_get_host_name(rank_map, sender);
    link.to = rank_map_get_host_name(rank_map, receiver);
    *LIST_APPEND(&probes->links) = link;
}

struct record *link_probes_stop_monitor(struct link_monitor *monitor)
{
    struct heartbeat_counters counters[MAX_HEARTBEAT_PEERS];
    int peer_count = heartbeat_stop_thread(monitor->heartbeat, monitor->nodes.world, counters);
    struct link_probes_record *probes = RECORD_CREATE(link_probes_record);
    for (const struct heartbeat_counters *peer = counters; peer < counters + peer_count; peer++)
        add_link(probes, &monitor->nodes, peer->sender_rank, monitor->nodes.world->rank,
                 (struct link_probe_record){.method = PROBE_HEARTBEAT,
                                            .packets = peer->sent_count,
                                            .lost = peer->sent_count - peer->received_count,
                                            .outages = peer->outage_count,
                                            .outage_seconds = peer->longest_outage_seconds ?: NAN});
    rank_map_free(&monitor->nodes);
    return &probes->record;
}

struct record *link_probes_measure_loss(const struct link_monitor *monitor, const struct pair_schedule *schedule)
{
    const struct group *nodes = monitor->nodes.world;
    int round_count = MIN(schedule->round_count, MAX_PROBE_ROUNDS);
    int packet_count = MAX(MIN_PACKETS_PER_NODE / MIN(round_count, nodes->size - 1), MIN_PACKETS_PER_LINK);
    struct link_probes_record *probes = RECORD_CREATE(link_probes_record);
    bool any_connected = false;
    progress_begin_step("packet loss");
    for (int round = 0, ranks[2]; round < round_count && (any_connected || round < MAX_UNCONNECTED_ROUNDS) &&
                                  group_reduce_max(nodes, interrupt_get_signal()) == 0;
         round++) {
        struct group *pair =
            group_split_by_color(nodes, schedule_get_pair(schedule, round, nodes->rank, ranks) ? ranks[0] : -1);
        if (pair) {
            struct loss_probe_result result = loss_probe_measure_link(pair, monitor->interface, packet_count);
            add_link(probes, &monitor->nodes, nodes->rank, ranks[!pair->rank],
                     (struct link_probe_record){
                         .method = PROBE_TCP, result.sent_count, result.lost_count, .outage_seconds = NAN});
            any_connected |= result.sent_count > 0;
        }
        group_free(pair);
        any_connected = group_reduce_max(nodes, any_connected) > 0;
    }
    progress_end_step("done");
    return &probes->record;
}

void link_probes_add_verbs_loss(const struct point *point, struct link_probe_record_list *links)
{
    if (!point_is_ok(point) || point->metric != METRIC_BYTES || point->ends.count != 2)
        return;
    bool reversed = value_map_get_bool(&point->params, PARAM_REVERSE);
    const struct endpoint_record *sender = &point->ends.items[reversed], *receiver = &point->ends.items[!reversed];
    const struct nic_record *port = sender->nics.items;
    if (sender->nics.count != 1 || port->mtu <= 0)
        return;
    int64_t lost_count = 0;
    LIST_FOR_EACH(&port->errors, counter)
        lost_count += port_is_retransmission_counter(counter->name) ? (int64_t)counter->value.number : 0;
    *LIST_APPEND(links) = (struct link_probe_record){sender->host,
                                                     receiver->host,
                                                     PROBE_VERBS,
                                                     point->bytes / port->mtu + lost_count,
                                                     lost_count,
                                                     .outage_seconds = NAN,
                                                     .lane = MAX(point->lane, 0)};
}
