#include "net/loss_probe.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "machine/group_pair.h"
#include "net/tcp_connect.h"

#include <errno.h>
#include <linux/tcp.h>

constexpr int PACKET_SIZE = 1200;       // with its headers, it fits the minimum MTU of IPv6
constexpr int SEND_BUFFER_SIZE = 24576; // limits the packets in flight to about 25
constexpr int CONCLUSIVE_LOSS_COUNT = 60;
constexpr int POLL_TIMEOUT_MS = 20;
constexpr double CONNECT_TIMEOUT_SECONDS = 4;
constexpr double MAX_PROBE_SECONDS = 3;

// Returns a connected socket, or -1.
[[nodiscard]] static int connect_to_peer(const struct group *pair, const char *interface)
{
    struct link_config config = {.is_leader = pair->rank == 0, .nic = interface, .timeout = CONNECT_TIMEOUT_SECONDS};
    struct tcp_connector connector;
    struct ip_endpoint peer = {};
    if (!tcp_init_connector(&connector, &config, IGNORE_ERROR))
        connector.local.address_count = 0;
    group_pair_exchange_bytes(pair, &connector.local, &peer, sizeof peer);
    if (connector.local.address_count > 0 && peer.address_count > 0)
        return tcp_establish_connection(&connector, &peer, &(struct link_attributes){}, IGNORE_ERROR);
    ip_close_socket(&connector.listen_fd);
    return -1;
}

// tcpi_total_retrans omits a packet that the sender's own stack dropped, but tcpi_bytes_sent (Linux 4.19) counts every
// attempt. A retransmission that the receiver reports as a duplicate was no loss, only a late or lost acknowledgement.
static struct loss_probe_result read_loss_counters(int fd, int64_t written_bytes)
{
    struct tcp_info info = {};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    int64_t unique_bytes = written_bytes - info.tcpi_notsent_bytes;
    int64_t repeated_count = MAX(((int64_t)info.tcpi_bytes_sent - unique_bytes) / PACKET_SIZE, info.tcpi_total_retrans);
    return (struct loss_probe_result){MAX(unique_bytes, 0) / PACKET_SIZE + repeated_count,
                                      MAX(repeated_count - info.tcpi_dsack_dups, 0)};
}

// MSG_EOR keeps the kernel from merging packets for segmentation offload, where one drop would lose dozens. Returns
// false once there is nothing more to send.
static bool send_packets(int fd, int64_t total_bytes, int64_t *written_bytes)
{
    static const char packet[PACKET_SIZE];
    for (ssize_t byte_count; *written_bytes < total_bytes; *written_bytes += byte_count)
        if ((byte_count = send(fd, packet, PACKET_SIZE, MSG_EOR | MSG_NOSIGNAL)) < 0)
            return errno == EAGAIN && read_loss_counters(fd, *written_bytes).lost_count < CONCLUSIVE_LOSS_COUNT;
    return false;
}

// Returns false once the peer has finished sending.
static bool discard_received_packets(int fd)
{
    char packets[32 * PACKET_SIZE];
    ssize_t byte_count;
    while ((byte_count = recv(fd, packets, sizeof packets, 0)) > 0)
        continue;
    return byte_count < 0 && errno == EAGAIN;
}

struct loss_probe_result loss_probe_measure_link(const struct group *pair, const char *interface, int packet_count)
{
    int fd = connect_to_peer(pair, interface);
    if (fd < 0)
        return (struct loss_probe_result){};
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &SEND_BUFFER_SIZE, sizeof SEND_BUFFER_SIZE);
    int64_t written_bytes = 0;
    uint64_t start_ns = clock_get_ns();
    struct pollfd pending = {fd, POLLIN | POLLOUT};
    while (pending.events && clock_get_seconds_since(start_ns) < MAX_PROBE_SECONDS && !interrupt_get_signal()) {
        poll(&pending, 1, POLL_TIMEOUT_MS);
        if (pending.events & POLLOUT && !send_packets(fd, (int64_t)packet_count * PACKET_SIZE, &written_bytes)) {
            shutdown(fd, SHUT_WR);
            pending.events &= ~POLLOUT;
        }
        if (!discard_received_packets(fd))
            pending.events &= ~POLLIN;
    }
    struct loss_probe_result result = read_loss_counters(fd, written_bytes);
    ip_close_socket(&fd);
    return result;
}
