// One reliable connected (RC) queue pair, with its own device context and completion queue.
#pragma once

#include "net/transport.h"
#include "path.h"

#include <infiniband/verbs.h>

struct verbs_link {
    struct net_link link;
    struct link_config config;
    struct verbs_endpoint local;
    struct ibv_context *context;
    struct ibv_pd *domain;
    struct ibv_comp_channel *completion_channel; // or null
    struct ibv_cq *completion_queue;
    struct ibv_qp *queue_pair;
    uint64_t posted_count;
};

// Fails unless a device opens. sysfs also lists those without a node in /dev/infiniband, as in a container.
[[nodiscard]] bool verbs_check_available(bool gpu, struct error *err);

[[nodiscard]] struct net_link *verbs_open_link(const struct link_config *config, struct endpoint_address *address,
                                               struct error *err);
[[nodiscard]] bool verbs_connect_link(struct net_link *link, const struct endpoint_address *peer_address,
                                      struct error *err);
bool verbs_close_link(struct net_link *link);

// Reports errno for a failed `action` that locks memory, naming the memlock limit if that is too low.
[[nodiscard]] bool verbs_raise_memlock_error(const struct verbs_link *verbs, const char *action, struct error *err);
