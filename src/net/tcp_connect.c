#include "net/tcp_connect.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "machine/watchdog.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <string.h>

constexpr int POLL_TIMEOUT_MS = 50;

bool tcp_init_connector(struct tcp_connector *connector, const struct link_config *config, struct error *err)
{
    *connector = (struct tcp_connector){.config = *config, .listen_fd = -1};
    if (!ip_list_local_addresses(&connector->local, config, IFF_RUNNING, err))
        return false;
    if (config->is_leader)
        return true;
    connector->listen_fd = ip_bind_socket(&connector->local, SOCK_STREAM);
    return (connector->listen_fd >= 0 && listen(connector->listen_fd, SOMAXCONN) == 0) ||
           raise_error(err, "cannot listen for the peer's TCP connection: %m");
}

[[nodiscard]] static bool wait_for_socket(int socket, short events, uint64_t deadline)
{
    while (clock_get_ns() < deadline && !interrupt_get_signal())
        if (poll(&(struct pollfd){socket, events}, 1, POLL_TIMEOUT_MS) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

[[nodiscard]] static bool bind_to_own_address(int socket, const struct ip_endpoint *local, sa_family_t family)
{
    for (int i = 0; i < local->address_count; i++) {
        union socket_address source = ip_make_socket_address(&local->addresses[i].ip, 0);
        if (source.any.sa_family == family)
            return bind(socket, &source.any, sizeof source) == 0;
    }
    errno = EAFNOSUPPORT;
    return false;
}

// Sends the token and waits for the follower's one-byte acknowledgement. Returns -1 with errno set on failure.
[[nodiscard]] static int connect_to_address(const struct tcp_connector *connector, const struct ip_endpoint *peer,
                                            const struct ip_address *address, double seconds)
{
    uint64_t deadline = clock_get_ns() + (uint64_t)(seconds * NS_PER_S);
    union socket_address target = ip_make_socket_address(&address->ip, peer->port);
    int fd = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (!connector->config.nic || bind_to_own_address(fd, &connector->local, target.any.sa_family)) &&
        (connect(fd, &target.any, sizeof target) == 0 || errno == EINPROGRESS) &&
        wait_for_socket(fd, POLLOUT, deadline) && send(fd, peer->token, IP_TOKEN_SIZE, MSG_NOSIGNAL) == IP_TOKEN_SIZE &&
        wait_for_socket(fd, POLLIN, deadline) && (errno = ECONNRESET, recv(fd, &(char){}, 1, 0) == 1))
        return fd;
    ip_close_socket(&fd);
    return -1;
}

// Tries the addresses by descending score. The first gets half of the timeout, the next a quarter, and so on:
// these shares can be shorter than the watchdog's resolution.
[[nodiscard]] static int connect_to_best_address(const struct tcp_connector *connector, const struct ip_endpoint *peer,
                                                 struct error *err)
{
    bool tried[IP_MAX_ADDRESSES] = {};
    double seconds = connector->config.timeout;
    for (int attempt = 0; attempt < peer->address_count; attempt++) {
        int best = ip_find_best_address(&connector->local, peer, tried);
        tried[best] = true;
        seconds /= attempt + 1 < peer->address_count ? 2 : 1;
        int fd = connect_to_address(connector, peer, &peer->addresses[best], seconds);
        if (fd >= 0)
            return fd;
        char text[INET6_ADDRSTRLEN];
        format_ip_address(&peer->addresses[best].ip, text, sizeof text);
        if (attempt == 0)
            raise_error(err, "cannot connect to %s on the peer's interface %s: %m; select an interface with --nic",
                        text, peer->addresses[best].interface);
    }
    return -1;
}

constexpr int MAX_PENDING_CLIENTS = 64;

struct tcp_pending_clients {
    struct pollfd poll_fds[MAX_PENDING_CLIENTS + 1]; // the last entry is the listening socket
    size_t received_bytes[MAX_PENDING_CLIENTS];
    unsigned char tokens[MAX_PENDING_CLIENTS][IP_TOKEN_SIZE];
    size_t oldest;
};

// Compares only a complete token, so that a client cannot learn whether a prefix is correct.
static bool receive_and_match_token(struct tcp_pending_clients *clients, size_t index, const unsigned char *token)
{
    size_t *received_bytes = &clients->received_bytes[index];
    ssize_t byte_count =
        recv(clients->poll_fds[index].fd, clients->tokens[index] + *received_bytes, IP_TOKEN_SIZE - *received_bytes, 0);
    *received_bytes += MAX(byte_count, 0);
    if (*received_bytes == IP_TOKEN_SIZE && !memcmp(clients->tokens[index], token, IP_TOKEN_SIZE))
        return true;
    if (*received_bytes == IP_TOKEN_SIZE || byte_count == 0 || (byte_count < 0 && errno != EAGAIN))
        ip_close_socket(&clients->poll_fds[index].fd);
    return false;
}

// Serves up to MAX_PENDING_CLIENTS at once and evicts the oldest for a new one, so no client can block the leader.
[[nodiscard]] static int accept_leader_connection(const struct tcp_connector *connector, struct error *err)
{
    struct tcp_pending_clients clients = {};
    for (size_t i = 0; i <= MAX_PENDING_CLIENTS; i++)
        clients.poll_fds[i] = (struct pollfd){i < MAX_PENDING_CLIENTS ? -1 : connector->listen_fd, POLLIN};
    int leader_fd = -1;
    struct timeout timeout = timeout_start_countdown((struct timeout){connector->config.timeout});
    raise_error(&timeout.error, "the peer did not connect within %g s", connector->config.timeout);
    while (leader_fd < 0 && interrupt_check_signal(err) && timeout_check_expiry(&timeout, err)) {
        poll(clients.poll_fds, COUNT_OF(clients.poll_fds), POLL_TIMEOUT_MS); // fails under a low ulimit -n
        for (size_t i = 0; leader_fd < 0 && i < MAX_PENDING_CLIENTS; i++)
            if (clients.poll_fds[i].fd >= 0 && receive_and_match_token(&clients, i, connector->local.token))
                leader_fd = clients.poll_fds[i].fd, clients.poll_fds[i].fd = -1;
        int fd = accept4(connector->listen_fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            size_t slot = clients.oldest++ % MAX_PENDING_CLIENTS;
            ip_close_socket(&clients.poll_fds[slot].fd);
            clients.poll_fds[slot].fd = fd;
            clients.received_bytes[slot] = 0;
        }
    }
    for (size_t i = 0; i < MAX_PENDING_CLIENTS; i++)
        ip_close_socket(&clients.poll_fds[i].fd);
    if (leader_fd >= 0)
        send(leader_fd, "+", 1, MSG_NOSIGNAL);
    return leader_fd;
}

static void read_socket_attributes(int fd, const struct ip_endpoint *local, struct link_attributes *attributes)
{
    union socket_address address = {};
    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    struct in6_addr ip = ip_convert_to_ipv6(&address.any, 0);
    format_ip_address(&ip, attributes->address, sizeof attributes->address);
    for (int i = 0; i < local->address_count; i++) {
        if (IN6_ARE_ADDR_EQUAL(&local->addresses[i].ip, &ip)) {
            snprintf(attributes->nic, sizeof attributes->nic, "%s", local->addresses[i].interface);
            attributes->rate = local->addresses[i].speed_mbps * 1e6 / 8;
        }
    }
}

int tcp_establish_connection(struct tcp_connector *connector, const struct ip_endpoint *peer,
                             struct link_attributes *attributes, struct error *err)
{
    int fd = connector->config.is_leader ? connect_to_best_address(connector, peer, err)
                                         : accept_leader_connection(connector, err);
    ip_close_socket(&connector->listen_fd);
    if (fd >= 0) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        read_socket_attributes(fd, &connector->local, attributes);
    }
    return fd;
}
