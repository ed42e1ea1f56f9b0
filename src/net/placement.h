// The placement of one endpoint: its transport, its NUMA node, and the ports and GPUs that its links use.
#pragma once

#include "net/params.h"
#include "net/port.h"
#include "net/transport.h"

// Returns null with an error if this process, a member of `world`, cannot use the transport.
[[nodiscard]] const struct transport *placement_load_transport(enum transport_id id, const struct group *world,
                                                               bool gpu, struct error *err);

// The transport for `nic`, which may be null, without --transport. Collective; rank 0 prints why active ports are not
// used.
enum transport_id placement_choose_transport(const char *nic, const struct group *world);

struct net_rail {
    struct rdma_port port;            // verbs only
    struct device *gpu;               // null for host memory
    struct value_map baseline_errors; // the port's error counters before the measurement
};

struct net_placement {
    const struct transport *transport;
    struct group cpu_group; // the ranks that share this host's CPUs
    int numa_node;          // -1: any
    const char *nic;        // the value of --nic or --peer-nic, or null
    int gid_index;
    struct {
        LIST_MEMBERS(struct net_rail);
    } rails; // more than one only with `--nic all`
};

// Collective over `pair`. Call from the main thread, before its CPU affinity is set. The caller frees rails.items, even
// on failure.
[[nodiscard]] bool placement_choose_resources(struct net_placement *placement, const struct net_params *params,
                                              const struct group *pair, bool is_leader, struct group cpu_group,
                                              struct error *err);
