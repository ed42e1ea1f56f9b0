// A socket's addresses, port and random token, which two hosts exchange over MPI before they use the socket.
#pragma once

#include "net/transport.h"

constexpr int IP_TOKEN_SIZE = 16;
constexpr int IP_MAX_ADDRESSES = 24;

// IPv4 addresses are mapped into IPv6.
struct ip_address {
    struct in6_addr ip;
    int prefix_length; // of the subnet, in bits
    int speed_mbps;    // link speed of the interface in Mbit/s; 0 if unknown
    char interface[16];
};

struct ip_endpoint {
    unsigned char token[IP_TOKEN_SIZE];
    in_port_t port;
    int address_count;
    struct ip_address addresses[IP_MAX_ADDRESSES];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

union socket_address ip_make_socket_address(const struct in6_addr *ip, in_port_t port);

// `fill` supplies the upper 80 bits when mapping IPv4: 0 for an address, UINT32_MAX for a netmask.
struct in6_addr ip_convert_to_ipv6(const struct sockaddr *address, uint32_t fill);

// Adds the addresses of the interfaces that `nic` and `same_host` of `config` select, and that have `required_flags`,
// such as IFF_RUNNING. Fails if there is none.
[[nodiscard]] bool ip_list_local_addresses(struct ip_endpoint *local, const struct link_config *config,
                                           unsigned required_flags, struct error *err);

// Binds a non-blocking socket of `type` to the only address, or to the wildcard address if there are several
// (dual-stack if the host has IPv6). Sets the port and the token of `local`. Returns -1 with errno set on failure.
[[nodiscard]] int ip_bind_socket(struct ip_endpoint *local, int type);

// Closes *fd unless it is -1, and sets it to -1. Preserves errno.
void ip_close_socket(int *fd);

// The connection priority of the peer's address `target`; higher scores are tried first.
int64_t ip_score_address(const struct ip_endpoint *local, const struct ip_address *target);

// The index of the peer's address with the highest score, or -1. `excluded`, by index, may be null.
int ip_find_best_address(const struct ip_endpoint *local, const struct ip_endpoint *peer, const bool *excluded);
