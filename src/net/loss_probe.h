// Measures a link's packet loss from the counters of a TCP connection. A stream's retransmissions would not do: it
// fills the queues of a healthy link until they overflow. The probe keeps so few packets in flight that no queue
// overflows.
#pragma once

#include "machine/group.h"

#include <stdint.h>

struct loss_probe_result {
    int64_t sent_count, lost_count; // packets from this rank to its peer; both 0 if there was no connection
};

// Sends `packet_count` packets each way, or fewer on a slow or very lossy link. Collective over `pair`, whose two ranks
// are on different hosts. `interface` may be null.
struct loss_probe_result loss_probe_measure_link(const struct group *pair, const char *interface, int packet_count);
