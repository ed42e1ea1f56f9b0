// The protocols, and the step functions that they run on a channel.
#include "net/channel.h"

static char *get_send_buffer(const struct net_channel *channel, uint64_t message)
{
    return payload_get_buffer(&channel->payload, channel->payload.send_ring, message);
}

static char *get_receive_buffer(const struct net_channel *channel, uint64_t message)
{
    return payload_get_buffer(&channel->payload, channel->payload.receive_ring, message);
}

static void prepare_message(const struct net_channel *channel, uint64_t message)
{
    const struct net_payload *payload = &channel->payload;
    if (channel->params->touch)
        payload_fill_message(payload, message);
    else if (!payload->fixed_sequence)
        payload_write_sequence(get_send_buffer(channel, message), payload->size,
                               payload_get_sequence(payload, message));
}

// The memory region that covers the buffer of `role` for `message`.
static const struct net_region *get_message_region(struct net_channel *channel, enum protocol_role role,
                                                   uint64_t message)
{
    const struct net_region *message_region = &channel_get_inflight(channel, role, message)->region;
    return message_region->handle ? message_region : &channel->payload.region;
}

// Makes `data` remotely accessible for one rendezvous, registering it if --register each is set.
[[nodiscard]] static bool expose_buffer(struct net_channel *channel, enum protocol_role role, uint64_t message,
                                        char *data, struct remote_buffer *remote, struct error *err)
{
    struct net_region *message_region = &channel_get_inflight(channel, role, message)->region;
    const struct net_region *ring_region = &channel->payload.region;
    data = payload_get_link_address(&channel->payload, data);
    if (channel->params->registration == REGISTER_EACH) {
        *message_region = (struct net_region){data, channel->payload.size, ring_region->on_gpu, ring_region->dmabuf_fd,
                                              data - ring_region->data};
        if (!channel->transport->register_region(channel->link, message_region, err))
            return false;
    }
    *remote = (struct remote_buffer){(uintptr_t)data, get_message_region(channel, role, message)->remote_key};
    return true;
}

// The address of `message` in the peer's copy of `ring`. Both endpoints lay out their rings alike.
static struct remote_buffer get_remote_buffer(const struct net_channel *channel, struct buffer_ring ring,
                                              uint64_t message)
{
    size_t offset = payload_get_buffer(&channel->payload, ring, message) - channel->payload.send_ring.data;
    return (struct remote_buffer){channel->peer_region.address + offset, channel->peer_region.key};
}

[[nodiscard]] static inline bool post_data_transfer(struct net_channel *channel, enum protocol_role role,
                                                    uint64_t message, enum transfer_verb verb,
                                                    struct remote_buffer remote, struct error *err)
{
    char *data = verb == VERB_READ ? get_receive_buffer(channel, message) : get_send_buffer(channel, message);
    struct net_transfer transfer = {
        .verb = verb,
        .data = payload_get_link_address(&channel->payload, data),
        .size = channel->payload.size,
        .local_key = get_message_region(channel, role, message)->local_key,
        .on_gpu = channel->payload.region.on_gpu,
        .remote = remote,
        .immediate = control_encode_header(ON_DATA, message),
    };
    return channel_post_transfer(channel, role, message, &transfer, err);
}

[[nodiscard]] static bool send_data(struct net_channel *channel, uint64_t message, struct error *err)
{
    prepare_message(channel, message);
    return post_data_transfer(channel, INITIATOR, message, VERB_SEND, (struct remote_buffer){}, err);
}

// Writes to the address from the rendezvous, or else to the peer's receive ring, exchanged at connection time.
[[nodiscard]] static bool write_data(struct net_channel *channel, uint64_t message, struct error *err)
{
    enum transfer_verb verb = channel->protocol->with_immediate ? VERB_WRITE_IMMEDIATE : VERB_WRITE;
    struct remote_buffer remote = channel_get_inflight(channel, INITIATOR, message)->remote;
    if (!channel->protocol->rendezvous) {
        prepare_message(channel, message);
        remote = get_remote_buffer(channel, channel->payload.receive_ring, message);
    }
    return post_data_transfer(channel, INITIATOR, message, verb, remote, err);
}

// The source's sequence numbers are constant, so invalidate the local ones first to detect a read that moves no data.
[[nodiscard]] static bool read_data(struct net_channel *channel, uint64_t message, struct error *err)
{
    const struct net_payload *payload = &channel->payload;
    payload_write_sequence(get_receive_buffer(channel, message), payload->size,
                           ~payload_get_sequence(payload, message));
    struct remote_buffer remote = get_remote_buffer(channel, payload->send_ring, message);
    return post_data_transfer(channel, INITIATOR, message, VERB_READ, remote, err);
}

[[nodiscard]] static bool accept_data(struct net_channel *channel, uint64_t message, struct error *)
{
    const struct net_payload *payload = &channel->payload;
    const struct net_params *params = channel->params;
    bool has_wrong_sequence = params->measure.verify != VERIFY_OFF && !payload->region.on_gpu &&
                              !payload_has_sequence(get_receive_buffer(channel, message), payload->size,
                                                    payload_get_sequence(payload, message));
    if ((has_wrong_sequence || params->touch) && !channel->has_mismatch)
        channel->has_mismatch = !payload_verify_message(payload, message, &channel->mismatch_error);
    channel->accepted_count++;
    if (channel->is_leader && params->mode == MODE_PINGPONG && !channel->replies_first)
        channel->accepted_ns = clock_get_fast_ns();
    return true;
}

[[nodiscard]] static bool send_rendezvous_request(struct net_channel *channel, uint64_t message, struct error *err)
{
    struct remote_buffer source;
    prepare_message(channel, message);
    return expose_buffer(channel, INITIATOR, message, get_send_buffer(channel, message), &source, err) &&
           channel_send_control(channel, INITIATOR, message, ON_REQUEST, source, err);
}

[[nodiscard]] static bool send_buffer_address(struct net_channel *channel, uint64_t message, struct error *err)
{
    struct remote_buffer sink;
    return expose_buffer(channel, TARGET, message, get_receive_buffer(channel, message), &sink, err) &&
           channel_send_control(channel, TARGET, message, ON_READY, sink, err);
}

[[nodiscard]] static bool send_finish_message(struct net_channel *channel, uint64_t message, struct error *err)
{
    return channel_send_control(channel, INITIATOR, message, ON_FINISH, (struct remote_buffer){}, err);
}

[[nodiscard]] static bool read_rendezvous_data(struct net_channel *channel, uint64_t message, struct error *err)
{
    struct remote_buffer sink, source = channel_get_inflight(channel, TARGET, message)->remote;
    return expose_buffer(channel, TARGET, message, get_receive_buffer(channel, message), &sink, err) &&
           post_data_transfer(channel, TARGET, message, VERB_READ, source, err);
}

[[nodiscard]] static bool send_finish_and_accept_data(struct net_channel *channel, uint64_t message, struct error *err)
{
    return channel_send_control(channel, TARGET, message, ON_FINISH, (struct remote_buffer){}, err) &&
           accept_data(channel, message, err);
}

[[nodiscard]] static bool complete_message(struct net_channel *, uint64_t, struct error *)
{
    return true;
}

// clang-format off
const struct net_protocol net_protocols[] = {
    [PROTOCOL_SENDRECV] = {{
        {INITIATOR, ON_WINDOW_OPEN,  send_data},
        {TARGET,    ON_DATA,         accept_data},
    }},
    [PROTOCOL_WRITE] = {{
        {INITIATOR, ON_WINDOW_OPEN,  write_data},
        {TARGET,    ON_MEMORY_WRITE, accept_data},
        {INITIATOR, ON_COMPLETION,   complete_message},
    }, .one_sided = true, .passive_target = true},
    [PROTOCOL_WRITE_IMM] = {{
        {INITIATOR, ON_WINDOW_OPEN,  write_data},
        {TARGET,    ON_DATA,         accept_data},
    }, .one_sided = true, .with_immediate = true},
    [PROTOCOL_READ] = {{
        {INITIATOR, ON_WINDOW_OPEN,  read_data},
        {INITIATOR, ON_COMPLETION,   accept_data},
    }, .one_sided = true, .passive_target = true, .reads_remote = true},
    [PROTOCOL_RDV_WRITE] = {{
        {INITIATOR, ON_WINDOW_OPEN,  send_rendezvous_request},
        {TARGET,    ON_REQUEST,      send_buffer_address},
        {INITIATOR, ON_READY,        write_data},
        {INITIATOR, ON_COMPLETION,   send_finish_message},
        {TARGET,    ON_FINISH,       accept_data},
    }, .one_sided = true, .rendezvous = true},
    [PROTOCOL_RDV_WRITE_IMM] = {{
        {INITIATOR, ON_WINDOW_OPEN,  send_rendezvous_request},
        {TARGET,    ON_REQUEST,      send_buffer_address},
        {INITIATOR, ON_READY,        write_data},
        {TARGET,    ON_DATA,         accept_data},
    }, .one_sided = true, .rendezvous = true, .with_immediate = true},
    [PROTOCOL_RDV_READ] = {{
        {INITIATOR, ON_WINDOW_OPEN,  send_rendezvous_request},
        {TARGET,    ON_REQUEST,      read_rendezvous_data},
        {TARGET,    ON_COMPLETION,   send_finish_and_accept_data},
        {INITIATOR, ON_FINISH,       complete_message},
    }, .one_sided = true, .rendezvous = true},
};
// clang-format on
