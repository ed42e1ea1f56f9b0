// The interface of a message transport between two endpoints. A link is reliable and ordered, so its state is a few
// counters. Only connect() and wait_receive() block: the caller polls and enforces the timeout.
#pragma once

#include "base/error.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stddef.h>
#include <stdint.h>

// A negative gid_index, mtu or inline_size selects the transport's default.
struct link_config {
    bool is_leader;              // true at exactly one endpoint
    bool same_host;              // both endpoints run on this host
    bool streaming;              // the sender does not wait for replies
    bool use_events;             // arm_events() will be called
    bool on_gpu;                 // payloads are in GPU memory
    int communicator;            // of the two endpoints, with the leader as rank 0; see struct group
    int max_sends, max_receives; // limits on outstanding requests
    size_t message_size;         // payload bytes
    size_t locked_bytes;         // total memory that this process will lock, including queues
    const char *nic;             // a verbs device; or a network interface, which may be null
    int port;                    // port number on the verbs device
    int gid_index, mtu, inline_size;
    double timeout;
};

// Connection data that the endpoints exchange before connect(). Opaque outside the transport.
struct endpoint_address {
    uint64_t words[160];
};

// The negotiated properties of a link. Strings may be empty; numbers that do not apply are negative.
struct link_attributes {
    char nic[72];
    char kind[64];    // such as "RoCE v2"
    char address[64]; // of the local endpoint
    int gid_index, mtu, inline_size;
    double rate;           // line rate in bytes per second if only the transport knows it; otherwise 0
    const char *gpu_route; // how GPU memory was registered, or null
    bool writes_in_order;  // the last byte of an RDMA write is guaranteed to be placed last
};

#define UNSET_LINK_ATTRIBUTES {.gid_index = -1, .mtu = -1, .inline_size = -1}

// The first member of each transport's own state.
struct net_link {
    uint64_t completed_count; // posted transfers known to have completed; they complete in order
    uint64_t received_count;  // posted receives that have completed; they complete in order
    uint64_t progress_count;  // increases on any progress, including a partial message
    struct link_attributes attributes;
};

struct net_region {
    char *data;
    size_t size;
    bool on_gpu;
    int dmabuf_fd; // file descriptor for GPU memory, or -1
    size_t dmabuf_offset;
    // Set by registration.
    uint32_t local_key, remote_key;
    void *handle;
};

// A buffer in the peer's registered memory.
struct remote_buffer {
    uint64_t address;
    uint32_t key;
};

enum transfer_verb : int { VERB_SEND, VERB_WRITE, VERB_WRITE_IMMEDIATE, VERB_READ };

struct net_transfer {
    enum transfer_verb verb;
    char *data;
    size_t size;
    uint32_t local_key;
    bool on_gpu;
    bool signaled; // if false, its completion may be reported only with that of a later transfer
    struct remote_buffer remote;
    uint32_t immediate; // delivered to the peer as a four-byte message, after the data
};

struct transport {
    // Optional. Fails if this process cannot use the transport, or cannot use it with GPU memory when `gpu` is set.
    bool (*check_available)(bool gpu, struct error *err);

    // Both endpoints call open(), exchange their addresses, and then call the optional connect() concurrently.
    struct net_link *(*open)(const struct link_config *config, struct endpoint_address *address, struct error *err);
    bool (*connect)(struct net_link *link, const struct endpoint_address *peer_address, struct error *err);
    // Returns false if outstanding transfers could not be cancelled; their buffers must then not be freed.
    bool (*close)(struct net_link *link);

    // null in a transport that supports only send and receive.
    bool (*register_region)(struct net_link *link, struct net_region *region, struct error *err);
    void (*release_region)(struct net_region *region);

    bool (*post_receive)(struct net_link *link, char *data, size_t size, uint32_t local_key, struct error *err);
    bool (*post_transfer)(struct net_link *link, const struct net_transfer *transfer, struct error *err);
    bool (*poll)(struct net_link *link, struct error *err);

    // Optional. Like poll(), but blocks until a receive completes, which it detects with lower latency than polling.
    bool (*wait_receive)(struct net_link *link, struct error *err);

    // Optional. Sets `event_fd` to a descriptor that becomes ready for any work that a later poll() leaves pending.
    bool (*arm_events)(struct net_link *link, struct pollfd *event_fd, struct error *err);
};

// A plug-in exports its transport under this prefix plus its name: "iohop_transport_verbs".
#define TRANSPORT_SYMBOL_PREFIX "iohop_transport_"

extern const struct transport tcp_transport;

// TCP addresses and RoCE GIDs are both IPv6 addresses, into which IPv4 addresses are mapped.
static inline void format_ip_address(const struct in6_addr *ip, char *text, size_t size)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(ip);
    inet_ntop(v4 ? AF_INET : AF_INET6, &ip->s6_addr32[v4 ? 3 : 0], text, size);
}

static inline int count_common_prefix_bits(const struct in6_addr *one, const struct in6_addr *other)
{
    int bits = 0;
    while (bits < 128 && !((one->s6_addr[bits / 8] ^ other->s6_addr[bits / 8]) & 0x80 >> bits % 8))
        bits++;
    return bits;
}
