// Establishes one TCP connection between two endpoints that have exchanged their addresses. The follower listens until
// a client sends the follower's random token, and rejects every other client.
#pragma once

#include "net/ip_endpoint.h"

struct tcp_connector {
    struct ip_endpoint local;
    struct link_config config;
    int listen_fd; // or -1
};

[[nodiscard]] bool tcp_init_connector(struct tcp_connector *connector, const struct link_config *config,
                                      struct error *err);

// Returns a connected non-blocking socket, or -1. Closes the listening socket.
[[nodiscard]] int tcp_establish_connection(struct tcp_connector *connector, const struct ip_endpoint *peer,
                                           struct link_attributes *attributes, struct error *err);
