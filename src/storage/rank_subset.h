// --ranks N: a point runs on the first N ranks of the job, while the others sleep.
#pragma once

#include "measure/benchmark.h"

#define RANKS_OPTION(field)                                                   \
    {"ranks",                                                                 \
     OPTION_COUNT,                                                            \
     field,                                                                   \
     "Processes that take part; by default, all that mpirun or srun started", \
     .sweepable = true,                                                       \
     .min = 1,                                                                \
     .max = 1e9}

// Zero-initialize before use.
struct rank_subset {
    int64_t count;
    const struct group *group; // null on an idle rank
    struct group *subgroup;    // owns `group`; null if that is the world group
    bool halted;
};

// Called at the start of a sweep. Rejects --ranks above the job size, and defaults it to the job size.
[[nodiscard]] bool rank_subset_validate_settings(struct rank_subset *ranks, const struct sweep *sweep,
                                                 struct settings *settings, struct error *err);

// Collective over the job, like the next two. Fails if an earlier point of the sweep failed.
[[nodiscard]] bool rank_subset_select_ranks(struct rank_subset *ranks, const struct sweep *sweep, int64_t count,
                                            struct error *err);

// Wakes the idle ranks, and broadcasts rank 0's `ok` and `err`.
[[nodiscard]] bool rank_subset_broadcast_status(struct rank_subset *ranks, const struct sweep *sweep, bool ok,
                                                struct error *err);

void rank_subset_release_group(struct rank_subset *ranks);

// Returns a rank, distinct for each caller, whose data should not be in this host's page cache. Sets `all_remote` if
// every rank's peer is on another host, which is impossible if one host has over half the ranks. Collective.
int ranks_find_remote_peer(const struct group *group, bool *all_remote);
