// The message buffers of one link: a send ring and a receive ring. A message starts and ends with its sequence number.
// The bytes in between differ for every buffer and are regenerated for every sample, so that stale data is detected.
#pragma once

#include "base/pattern.h"
#include "machine/buffer.h"
#include "machine/device.h"
#include "net/transport.h"

#include <string.h>

struct buffer_ring {
    char *data;
    uint64_t mask; // buffer count - 1; the count is a power of two
};

struct net_payload {
    size_t size, stride;
    struct buffer_ring send_ring, receive_ring; // the receive ring has at least as many buffers
    struct buffer buffer;
    struct net_region region; // both rings, at the address that the transport uses
    // With a GPU, the rings point into `host_mirror`, which is copied to and from `gpu` between samples.
    struct device_memory gpu, host_mirror;
    struct device_stream stream;
    uint64_t own_key, peer_key;
    // The sender does not write each message, so a buffer keeps its first sequence number of this sample.
    bool fixed_sequence;
    uint64_t first_message; // of this sample
};

// The page-aligned number of bytes for `buffer_count` buffers of `size` bytes.
size_t payload_get_memory_size(size_t size, size_t buffer_count);

// Allocates on `gpu`, or on the calling thread's NUMA node if `gpu` is null.
[[nodiscard]] bool payload_allocate_rings(struct net_payload *payload, size_t size, size_t send_count,
                                          size_t receive_count, struct device *gpu, struct error *err);
void payload_free(struct net_payload *payload);

// Prepares a sample that starts at `first_message`, and fills the send ring if `is_sender`.
[[nodiscard]] bool payload_prepare_sample(struct net_payload *payload, uint64_t first_message, uint64_t own_key,
                                          uint64_t peer_key, bool is_sender, struct error *err);

// Verifies the messages of this sample, which ends before end_message, that are still in the receive ring.
[[nodiscard]] bool payload_verify_sample(struct net_payload *payload, uint64_t end_message, struct error *err);

// Writes the whole content of one message, as an application would before sending it.
void payload_fill_message(const struct net_payload *payload, uint64_t message);

// Verifies every byte of a message that is still in the receive ring.
[[nodiscard]] bool payload_verify_message(const struct net_payload *payload, uint64_t message, struct error *err);

static inline char *payload_get_buffer(const struct net_payload *payload, struct buffer_ring ring, uint64_t message)
{
    return ring.data + (message & ring.mask) * payload->stride;
}

// Translates the host address of a ring buffer to the address that the transport uses.
static inline char *payload_get_link_address(const struct net_payload *payload, const char *buffer)
{
    return payload->region.data + (buffer - payload->send_ring.data);
}

// Sequence numbers start at 1, so that zeroed memory does not match the first messages.
static inline uint64_t payload_get_sequence(const struct net_payload *payload, uint64_t message)
{
    uint64_t mask = payload->fixed_sequence ? payload->send_ring.mask : UINT64_MAX;
    return payload->first_message + ((message - payload->first_message) & mask) + 1;
}

// A message under 16 bytes holds the number once; one under 8 bytes holds only its low bytes.
static inline void payload_write_sequence(char *data, size_t size, uint64_t sequence)
{
    if (size < sizeof sequence) {
        memcpy(data, &sequence, size);
        return;
    }
    memcpy(data, &sequence, sizeof sequence);
    if (size >= 2 * sizeof sequence)
        memcpy(data + size - sizeof sequence, &sequence, sizeof sequence);
}

static inline bool payload_has_sequence(const char *data, size_t size, uint64_t sequence)
{
    if (size < sizeof sequence)
        return !memcmp(data, &sequence, size);
    return !memcmp(data, &sequence, sizeof sequence) &&
           (size < 2 * sizeof sequence || !memcmp(data + size - sizeof sequence, &sequence, sizeof sequence));
}
