// The TCP transport. Both endpoints know the message size, so messages need no framing.
#include "net/tcp_connect.h"

#include "base/memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

static_assert(sizeof(struct ip_endpoint) <= sizeof(struct endpoint_address));

// A ring of pending buffers for one direction.
struct tcp_queue {
    struct iovec *buffers;
    size_t capacity;
    uint64_t enqueued_count;
};

struct tcp_link {
    struct net_link link;
    struct tcp_connector connector;
    int socket;
    struct tcp_queue sends, receives;
};

[[nodiscard]] static bool tcp_check_available(bool gpu, struct error *err)
{
    return !gpu || raise_usage_error(err, "TCP cannot send from GPU memory; use --transport verbs or mpi");
}

static bool tcp_close_link(struct net_link *link)
{
    struct tcp_link *tcp = (struct tcp_link *)link;
    ip_close_socket(&tcp->connector.listen_fd);
    ip_close_socket(&tcp->socket);
    free(tcp->sends.buffers);
    free(tcp->receives.buffers);
    free(tcp);
    return true;
}

[[nodiscard]] static struct net_link *tcp_open_link(const struct link_config *config, struct endpoint_address *address,
                                                    struct error *err)
{
    struct tcp_link *tcp = xcalloc(1, sizeof *tcp);
    *tcp = (struct tcp_link){.link.attributes = UNSET_LINK_ATTRIBUTES,
                             .socket = -1,
                             .sends = {xcalloc(config->max_sends, sizeof(struct iovec)), config->max_sends},
                             .receives = {xcalloc(config->max_receives, sizeof(struct iovec)), config->max_receives}};
    strcpy(tcp->link.attributes.kind, "TCP");
    if (!tcp_init_connector(&tcp->connector, config, err)) {
        tcp_close_link(&tcp->link);
        return nullptr;
    }
    memcpy(address, &tcp->connector.local, sizeof tcp->connector.local);
    return &tcp->link;
}

[[nodiscard]] static bool tcp_connect_link(struct net_link *link, const struct endpoint_address *peer_address,
                                           struct error *err)
{
    struct tcp_link *tcp = (struct tcp_link *)link;
    struct ip_endpoint peer;
    memcpy(&peer, peer_address, sizeof peer);
    tcp->socket = tcp_establish_connection(&tcp->connector, &peer, &link->attributes, err);
    return tcp->socket >= 0;
}

static bool enqueue_buffer(struct tcp_queue *queue, char *data, size_t size)
{
    queue->buffers[queue->enqueued_count++ % queue->capacity] = (struct iovec){data, size};
    return true;
}

[[nodiscard]] static bool tcp_post_receive(struct net_link *link, char *data, size_t size, uint32_t, struct error *)
{
    return enqueue_buffer(&((struct tcp_link *)link)->receives, data, size);
}

[[nodiscard]] static bool tcp_post_send(struct net_link *link, const struct net_transfer *transfer, struct error *)
{
    return enqueue_buffer(&((struct tcp_link *)link)->sends, transfer->data, transfer->size);
}

// Sends or receives as many pending buffers as the socket allows, in one system call.
[[nodiscard]] static bool transfer_queued_buffers(struct tcp_link *tcp, struct tcp_queue *queue,
                                                  uint64_t *completed_count, struct error *err)
{
    size_t first = *completed_count % queue->capacity;
    struct msghdr batch = {.msg_iov = &queue->buffers[first]};
    batch.msg_iovlen = MIN(MIN(queue->enqueued_count - *completed_count, queue->capacity - first), IOV_MAX);
    if (batch.msg_iovlen == 0)
        return true;
    ssize_t byte_count =
        queue == &tcp->sends ? sendmsg(tcp->socket, &batch, MSG_NOSIGNAL) : recvmsg(tcp->socket, &batch, 0);
    if (byte_count == 0)
        return raise_error(err, "the peer closed the connection");
    if (byte_count < 0)
        return errno == EAGAIN || raise_error(err, "the TCP connection failed: %m");
    tcp->link.progress_count += byte_count;
    for (struct iovec *buffer = batch.msg_iov; byte_count > 0; buffer++) {
        size_t consumed_bytes = MIN((size_t)byte_count, buffer->iov_len);
        *buffer = (struct iovec){(char *)buffer->iov_base + consumed_bytes, buffer->iov_len - consumed_bytes};
        byte_count -= (ssize_t)consumed_bytes;
        *completed_count += buffer->iov_len == 0;
    }
    return true;
}

[[nodiscard]] static bool tcp_poll_link(struct net_link *link, struct error *err)
{
    struct tcp_link *tcp = (struct tcp_link *)link;
    return transfer_queued_buffers(tcp, &tcp->sends, &link->completed_count, err) &&
           transfer_queued_buffers(tcp, &tcp->receives, &link->received_count, err);
}

[[nodiscard]] static bool tcp_arm_events(struct net_link *link, struct pollfd *event_fd, struct error *)
{
    struct tcp_link *tcp = (struct tcp_link *)link;
    *event_fd =
        (struct pollfd){tcp->socket, POLLIN | (tcp->sends.enqueued_count > link->completed_count ? POLLOUT : 0)};
    return true;
}

const struct transport tcp_transport = {
    .check_available = tcp_check_available,
    .open = tcp_open_link,
    .connect = tcp_connect_link,
    .close = tcp_close_link,
    .post_receive = tcp_post_receive,
    .post_transfer = tcp_post_send,
    .poll = tcp_poll_link,
    .arm_events = tcp_arm_events,
};
