// A protocol is the ordered list of steps of one message. Each step has a role, a trigger and an action. A channel
// pipelines many messages through the same steps, so one definition serves both ping-pong and streaming.
#pragma once

#include "base/error.h"

#include <stdint.h>

enum protocol_role : uint8_t { INITIATOR, TARGET, ROLE_COUNT };

enum step_trigger : uint8_t {
    // Control messages from the peer.
    ON_DATA,
    ON_REQUEST,
    ON_READY,
    ON_FINISH,
    CONTROL_KIND_COUNT,

    ON_WINDOW_OPEN = CONTROL_KIND_COUNT, // the mode and the window allow another message to start
    ON_COMPLETION,                       // this role's last transfer for the message has completed
    ON_MEMORY_WRITE,                     // the message's sequence number is visible in the receive buffer
};

struct net_channel;

struct protocol_step {
    enum protocol_role role;
    enum step_trigger trigger;
    bool (*execute)(struct net_channel *channel, uint64_t message, struct error *err);
};

constexpr int MAX_PROTOCOL_STEPS = 5;

struct net_protocol {
    struct protocol_step steps[MAX_PROTOCOL_STEPS + 1]; // terminated by a zeroed entry
    bool one_sided;                                     // needs registered memory
    bool rendezvous;                                    // the endpoints exchange buffer addresses for each message
    bool passive_target;                                // the target receives no notification
    bool with_immediate;                                // its RDMA writes carry an immediate value
    bool reads_remote;                                  // the data moves from the target to the initiator
};

extern const struct net_protocol net_protocols[]; // indexed by enum protocol_id; see protocol_table.c
