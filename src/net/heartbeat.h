// Detects network outages at any time, also those that no counter shows. A thread on each host sends numbered UDP
// datagrams to its neighbors in rank order. An outage is a gap in the numbers, so a host that is only slow to run the
// thread causes none.
#pragma once

#include "machine/group.h"

#include <stdint.h>

constexpr int MAX_HEARTBEAT_PEERS = 4;

// The heartbeats from one peer.
struct heartbeat_counters {
    int sender_rank;
    int64_t sent_count, received_count, outage_count;
    double longest_outage_seconds;
};

// Both functions are collective over `hosts`, which has one rank per host. `interface` may be null.
struct heartbeat *heartbeat_start_thread(const struct group *hosts, const char *interface);

// Frees `heartbeat`. Returns the number of `counters`, which omit a peer that was never heard, as behind a firewall.
int heartbeat_stop_thread(struct heartbeat *heartbeat, const struct group *hosts,
                          struct heartbeat_counters counters[MAX_HEARTBEAT_PEERS]);
