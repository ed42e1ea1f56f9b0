#include "net/heartbeat.h"

#include "base/clock.h"
#include "base/memory.h"
#include "net/ip_endpoint.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

constexpr double INTERVAL_SECONDS = 0.02;
constexpr int MIN_OUTAGE_HEARTBEATS = 10; // random loss of 10% drops this many in a row once in 6 years
constexpr double OVERFLOW_SECONDS = 0.1;  // the socket's default buffer holds the heartbeats of twice this time

struct heartbeat_message {
    unsigned char token[IP_TOKEN_SIZE]; // the receiver's
    int64_t sender_rank, sequence;      // the first sequence number is 1
};

struct heartbeat_peer {
    int fd; // one for each peer: datagrams that wait for a lost peer's ARP reply fill the send buffer
    union socket_address address;
    struct heartbeat_message message;
    struct heartbeat_counters counters; // sent_count is the last sequence number received
    int64_t overflow_count;             // at most this many may have been dropped by this host's full socket buffer
};

struct heartbeat {
    struct ip_endpoint local;
    int receive_fd, peer_count;
    struct heartbeat_peer peers[MAX_HEARTBEAT_PEERS];
    int64_t sent_count;
    uint64_t last_read_ns;
    int64_t overflow_sequence; // `sent_count` when the socket buffer may last have overflowed
    pthread_t thread;
    bool is_running;
    atomic_bool should_stop;
};

// Accounts for the heartbeats before `sequence` that have not arrived.
static void record_gap(struct heartbeat_peer *peer, int64_t sequence)
{
    struct heartbeat_counters *counters = &peer->counters;
    int64_t missing_count = sequence - counters->sent_count - 1;
    if (missing_count - peer->overflow_count >= MIN_OUTAGE_HEARTBEATS) {
        counters->outage_count++;
        counters->longest_outage_seconds =
            fmax(counters->longest_outage_seconds, (double)(missing_count - peer->overflow_count) * INTERVAL_SECONDS);
    }
}

// Reads one datagram. The heartbeats of a time in which this thread did not run may have overflowed the socket buffer.
static ssize_t read_datagram(struct heartbeat *heartbeat, struct heartbeat_message *message)
{
    uint64_t start_ns = clock_get_ns();
    ssize_t size = recv(heartbeat->receive_fd, message, sizeof *message, 0);
    double unread_seconds = clock_get_seconds_since(heartbeat->last_read_ns);
    heartbeat->last_read_ns = start_ns;
    for (int i = 0; unread_seconds > OVERFLOW_SECONDS && i < heartbeat->peer_count; i++) {
        heartbeat->peers[i].overflow_count += (int64_t)(unread_seconds / INTERVAL_SECONDS);
        heartbeat->overflow_sequence = heartbeat->sent_count;
    }
    return size;
}

static void receive_heartbeats(struct heartbeat *heartbeat)
{
    struct heartbeat_message message;
    for (ssize_t size; (size = read_datagram(heartbeat, &message)) >= 0;) {
        if (size != sizeof message || memcmp(message.token, heartbeat->local.token, IP_TOKEN_SIZE) != 0)
            continue;
        for (struct heartbeat_peer *peer = heartbeat->peers; peer < heartbeat->peers + heartbeat->peer_count; peer++) {
            if (peer->counters.sender_rank != message.sender_rank || message.sequence <= peer->counters.sent_count)
                continue;
            record_gap(peer, message.sequence);
            if (heartbeat->sent_count > heartbeat->overflow_sequence + 1) // the buffer has been empty since
                peer->overflow_count = 0;
            peer->counters.sent_count = message.sequence;
            peer->counters.received_count++;
        }
    }
}

static void *run_heartbeat_thread(void *context)
{
    struct heartbeat *heartbeat = context;
    for (; !heartbeat->should_stop; clock_sleep_seconds(INTERVAL_SECONDS)) {
        receive_heartbeats(heartbeat);
        heartbeat->sent_count++;
        for (struct heartbeat_peer *peer = heartbeat->peers; peer < heartbeat->peers + heartbeat->peer_count; peer++) {
            peer->message.sequence = heartbeat->sent_count;
            // A failure, as while the interface is down, is a lost heartbeat.
            sendto(peer->fd, &peer->message, sizeof peer->message, 0, &peer->address.any, sizeof peer->address);
        }
    }
    return nullptr;
}

static void add_peer(struct heartbeat *heartbeat, int own_rank, int rank, const struct ip_endpoint *endpoint)
{
    bool is_known = rank == own_rank;
    for (int i = 0; i < heartbeat->peer_count; i++)
        is_known |= heartbeat->peers[i].counters.sender_rank == rank;
    if (is_known || endpoint->address_count == 0)
        return;
    struct heartbeat_peer *peer = &heartbeat->peers[heartbeat->peer_count++];
    const struct ip_address *best = &endpoint->addresses[ip_find_best_address(&heartbeat->local, endpoint, nullptr)];
    peer->address = ip_make_socket_address(&best->ip, endpoint->port);
    peer->fd = socket(peer->address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    peer->counters.sender_rank = rank;
    peer->message.sender_rank = own_rank;
    memcpy(peer->message.token, endpoint->token, IP_TOKEN_SIZE);
}

// Each rank contributes its own slot to a sum of zeros, which gives every rank all endpoints.
static void add_neighbors(struct heartbeat *heartbeat, const struct group *hosts)
{
    AUTO_FREE union {
        struct ip_endpoint endpoint;
        uint64_t words[howmany(sizeof(struct ip_endpoint), sizeof(uint64_t))];
    } *slots = xcalloc(hosts->size, sizeof *slots);
    slots[hosts->rank].endpoint = heartbeat->local;
    group_reduce_values(hosts, slots, hosts->size * COUNT_OF(slots->words), REDUCE_SUM_UINT64);
    for (int offset = -MAX_HEARTBEAT_PEERS / 2; offset <= MAX_HEARTBEAT_PEERS / 2; offset++) {
        int rank = (hosts->rank + 2 * hosts->size + offset) % hosts->size;
        add_peer(heartbeat, hosts->rank, rank, &slots[rank].endpoint);
    }
}

struct heartbeat *heartbeat_start_thread(const struct group *hosts, const char *interface)
{
    struct heartbeat *heartbeat = xcalloc(1, sizeof *heartbeat);
    // An interface without a carrier is included: it may be flapping.
    bool has_address =
        ip_list_local_addresses(&heartbeat->local, &(struct link_config){.nic = interface}, 0, IGNORE_ERROR);
    heartbeat->receive_fd = has_address ? ip_bind_socket(&heartbeat->local, SOCK_DGRAM) : -1;
    if (heartbeat->receive_fd < 0)
        heartbeat->local.address_count = 0;
    heartbeat->last_read_ns = clock_get_ns();
    add_neighbors(heartbeat, hosts);
    sigset_t all_signals, saved_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
    heartbeat->is_running = !pthread_create(&heartbeat->thread, nullptr, run_heartbeat_thread, heartbeat);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
    return heartbeat;
}

int heartbeat_stop_thread(struct heartbeat *heartbeat, const struct group *hosts,
                          struct heartbeat_counters counters[MAX_HEARTBEAT_PEERS])
{
    // Stop together: a host that sent on would overflow the socket of one that no longer reads.
    group_wait_at_barrier(hosts);
    heartbeat->should_stop = true;
    if (heartbeat->is_running)
        pthread_join(heartbeat->thread, nullptr);
    AUTO_FREE uint64_t *sent_counts = xcalloc(hosts->size, sizeof *sent_counts);
    sent_counts[hosts->rank] = heartbeat->sent_count;
    group_reduce_values(hosts, sent_counts, hosts->size, REDUCE_SUM_UINT64);
    receive_heartbeats(heartbeat);
    int count = 0;
    for (struct heartbeat_peer *peer = heartbeat->peers; peer < heartbeat->peers + heartbeat->peer_count; peer++) {
        int64_t sent_count = (int64_t)sent_counts[peer->counters.sender_rank];
        record_gap(peer, sent_count + 1); // an outage that has not ended
        peer->counters.sent_count = sent_count;
        if (peer->counters.received_count > 0)
            counters[count++] = peer->counters;
        ip_close_socket(&peer->fd);
    }
    ip_close_socket(&heartbeat->receive_fd);
    free(heartbeat);
    return count;
}
