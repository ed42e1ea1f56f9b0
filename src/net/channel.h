// A channel is one link, its buffers, and the state of the in-flight messages in a protocol's steps.
#pragma once

#include "base/clock.h"
#include "net/params.h"
#include "net/payload.h"
#include "net/protocol.h"

// A rendezvous control message, sent separately from the payload.
struct control_message {
    uint32_t header; // the only field that an RDMA write with immediate carries
    uint32_t key;
    uint64_t address;
};

static inline uint32_t control_encode_header(enum step_trigger kind, uint64_t message)
{
    return (uint32_t)(message * CONTROL_KIND_COUNT + kind);
}

// One role's state for an in-flight message.
struct inflight_message {
    uint64_t last_transfer; // the link's completed_count at which this message's last transfer has completed
    struct remote_buffer remote;
    struct net_region region; // used only with --register each
};

// The state of the initiator or target role. Message numbers start at 0 when the channel opens.
struct role_state {
    struct step_cursor {
        struct protocol_step step;
        uint64_t next_message; // the next message to execute this step
    } cursors[MAX_PROTOCOL_STEPS];
    int cursor_count; // 0 if this endpoint does not have the role
    uint64_t retired_count;
    struct inflight_message *inflight; // one per buffer of the receive ring
};

// The sizes of the rings and queues.
struct channel_depths {
    size_t window, send_ring, receive_ring, sends, receives;
};

struct net_channel {
    const struct net_params *params;
    const struct net_protocol *protocol;
    const struct transport *transport;
    struct net_link *link;
    bool is_leader;
    bool polls_memory;  // the link does not report every arrival
    bool replies_first; // replies to a ping before verifying its sequence numbers
    bool sends_data, receives_data;
    struct channel_depths depths;
    struct net_payload payload;
    struct remote_buffer peer_region; // the start of the peer's rings
    struct role_state roles[ROLE_COUNT];

    uint64_t batch_end;              // total message count at the end of the current batch
    uint64_t accepted_count;         // payloads received
    uint64_t accepted_ns;            // clock_get_fast_ns() at the last arrival, on the endpoint that times a ping-pong
    const uint64_t *delivered_count; // payloads known to have arrived; each is counted at exactly one endpoint
    uint64_t control_counts[CONTROL_KIND_COUNT];
    uint64_t posted_count, last_signaled, receives_posted, arrivals_read, last_progress;
    struct buffer control_buffer; // control messages: depths.sends outgoing, then depths.receives incoming
    struct net_region control_region;

    // A payload mismatch is reported only at the end of the batch, so that the peer does not wait indefinitely.
    bool has_mismatch;
    struct error mismatch_error;
};

// Initializes the fields that need neither a link nor buffers.
void channel_init_state(struct net_channel *channel, const struct net_params *params,
                        const struct net_protocol *protocol, const struct transport *transport, bool is_leader);
size_t channel_get_memory_size(const struct net_channel *channel);

// Requires channel->link. Allocates and registers the buffers, and posts the receives.
[[nodiscard]] bool channel_allocate_buffers(struct net_channel *channel, struct device *gpu, struct error *err);
void channel_close(struct net_channel *channel);

// Starts a batch of `count` messages or round trips. Both endpoints must pass the same count.
[[nodiscard]] bool channel_begin_batch(struct net_channel *channel, uint64_t count, struct error *err);

// Polls the link once and executes every step that is ready. With `may_block`, a ping-pong blocks until the reply
// arrives instead; only the watchdog's timeout then applies.
[[nodiscard]] bool channel_make_progress(struct net_channel *channel, bool may_block, struct error *err);

static inline bool channel_is_batch_complete(const struct net_channel *channel)
{
    const struct role_state *initiator = &channel->roles[INITIATOR], *target = &channel->roles[TARGET];
    return (!initiator->cursor_count || initiator->retired_count == channel->batch_end) &&
           (!target->cursor_count || target->retired_count == channel->batch_end);
}

// Verifies the payloads of the last batch that are still in the receive ring.
[[nodiscard]] bool channel_verify_batch(struct net_channel *channel, struct error *err);

// Used by the step functions in protocol_table.c.

static inline struct inflight_message *channel_get_inflight(struct net_channel *channel, enum protocol_role role,
                                                            uint64_t message)
{
    return &channel->roles[role].inflight[message & channel->payload.receive_ring.mask];
}

[[nodiscard]] bool channel_post_transfer(struct net_channel *channel, enum protocol_role role, uint64_t message,
                                         struct net_transfer *transfer, struct error *err);
[[nodiscard]] bool channel_send_control(struct net_channel *channel, enum protocol_role role, uint64_t message,
                                        enum step_trigger kind, struct remote_buffer buffer, struct error *err);
