// One endpoint of a pairwise measurement: connects, runs the traffic, and records the result.
#pragma once

#include "net/placement.h"
#include "net/traffic.h"

struct net_endpoint {
    struct net_traffic traffic; // the caller sets its params, pair and pair_label
    struct net_placement placement;
    int rank; // in the world group
};

// Collective over traffic.pair, whose leader (rank 0) fills `point`. Afterwards, both endpoints agree on
// traffic.stalled.
[[nodiscard]] bool endpoint_run_measurement(struct net_endpoint *endpoint, struct point *point, struct error *err);
