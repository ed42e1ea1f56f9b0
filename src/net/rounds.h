// Measures one point for every pair of a schedule, and gathers the results on rank 0.
#pragma once

#include "net/schedule.h"

struct rank_map {
    const struct group *world;
    int rank_count;                 // at least 2: a single process runs both endpoints
    int *host_indexes;              // indexed by rank
    char *host_names;               // indexed by rank, with a stride of HOST_NAME_SIZE
    struct string_map failed_links; // of this rank, so that a sweep waits for each link's timeout only once
};

// Collective.
void rank_map_gather_hosts(struct rank_map *rank_map, const struct group *world);
void rank_map_free(struct rank_map *rank_map);

// Returns an interned string.
const char *rank_map_get_host_name(const struct rank_map *rank_map, int rank);

// Collective. With several pairs, each gets its own result, which can fail independently.
[[nodiscard]] bool rounds_measure_pairs(struct sweep *sweep, struct rank_map *rank_map,
                                        const struct pair_schedule *schedule, const struct net_params *params,
                                        struct point *point, struct error *err);
