// Assigns ranks to pairs, in rounds of disjoint pairs. Rounds are computed on demand, so a schedule for thousands of
// ranks needs little memory.
#pragma once

#include "net/params.h"

struct pair_schedule {
    int round_count;

    // Either all pairs of these ranks,
    int *members;
    size_t member_count;
    // or these explicit pairs.
    struct scheduled_pair {
        int ranks[2], round;
    } *pairs;
    size_t pair_count;
};

// `host_indexes` gives the host of each of the `rank_count` ranks; hosts are numbered in order of first appearance.
[[nodiscard]] bool schedule_build_rounds(struct pair_schedule *schedule, const struct net_params *params,
                                         const int *host_indexes, int rank_count, struct error *err);
void schedule_free(struct pair_schedule *schedule);

// Sets `pair` to the pair of `rank` in `round`, lower rank first. Returns false if `rank` is idle in that round.
bool schedule_get_pair(const struct pair_schedule *schedule, int round, int rank, int pair[2]);
