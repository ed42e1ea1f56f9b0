// The timing loop of every transport: runs an endpoint's channels in lockstep with the peer's.
#pragma once

#include "net/channel.h"

struct net_traffic {
    const struct net_params *params;
    const struct group *pair; // the leader is its rank 0
    const char *pair_label;   // names both endpoints in error messages
    struct thread_pool *thread_pool;
    struct net_channel *channels;
    size_t channel_count;
    bool stalled; // waiting for the peer failed or timed out

    uint64_t pattern_seed, sample_count;
    uint64_t remaining_count; // messages per channel left in this pass
    double untimed_seconds;   // the longest normal wait for the peer outside the timed part
};

// Used for run time estimates; the actual rule scales with the link's latency.
// clang-format off
#define NET_DEFAULT_RULE {.warm_up_seconds = 0.002, .min_seconds = 0.008, .max_seconds = 0.02, .check_interval = 0.006, .extended_max_seconds = 0.2}
// clang-format on

// Sets the watchdog to abort the job, naming both endpoints, unless called again within --timeout plus a margin.
// Only the watchdog can interrupt a blocked collective, whose own network may be the one that failed.
void traffic_reset_watchdog(const struct net_traffic *traffic);

// Collective over traffic->pair.
[[nodiscard]] bool traffic_run_trial(struct net_traffic *traffic, struct trial *trial, struct error *err);
