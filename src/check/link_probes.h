// The evidence of lossy and flapping links, as link_probes records; advice/link_faults.h evaluates it. Unless noted
// otherwise, every function is collective over the nodes, and returns this node's record.
#pragma once

#include "net/rounds.h"

struct link_monitor {
    struct rank_map nodes;
    const char *interface; // or nullptr
    struct heartbeat *heartbeat;
    double outage_timeout; // seconds that the job waits for a node that MPI cannot reach
};

// Starts the heartbeats, and prepares the job for an outage. `nodes` has one rank per host; `nic` may be nullptr.
void link_probes_start_monitor(struct link_monitor *monitor, const struct group *nodes, const char *nic);
struct record *link_probes_stop_monitor(struct link_monitor *monitor);

// Measures the TCP packet loss of the pairs in the first rounds of `schedule`.
struct record *link_probes_measure_loss(const struct link_monitor *monitor, const struct pair_schedule *schedule);

// Appends the loss that the ports' retransmission counters show, if `point` is a verbs stream. Not collective.
void link_probes_add_verbs_loss(const struct point *point, struct link_probe_record_list *links);
