// Selects the path between two ports. Both endpoints compute it from the same two descriptions, so they agree without
// further communication.
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <stdint.h>

enum gid_kind : uint8_t { GID_INFINIBAND, GID_ROCE_V1, GID_ROCE_V2 };

struct verbs_gid {
    struct in6_addr address;
    uint16_t index;
    enum gid_kind kind;
};

constexpr int MAX_GIDS = 48;

struct verbs_endpoint {
    bool infiniband;
    bool needs_grh; // global route header (GRH) required even within the subnet
    uint16_t lid;
    int mtu;       // in bytes
    int max_reads; // limit on outstanding RDMA reads
    int inline_size;
    uint32_t queue_pair_number, initial_psn;
    int gid_count;
    struct verbs_gid gids[MAX_GIDS];
};

struct verbs_path {
    bool is_global;                  // addressed by GID, not by LID alone
    const struct verbs_gid *gids[2]; // the leader's and the follower's, if is_global
    int mtu, max_reads, inline_size;
};

[[nodiscard]] bool verbs_choose_path(const struct verbs_endpoint *leader, const struct verbs_endpoint *follower,
                                     struct verbs_path *path, struct error *err);
