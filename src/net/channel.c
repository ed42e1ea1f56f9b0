#include "net/channel.h"

#include <inttypes.h>
#include <stdatomic.h>

static size_t round_up_to_power_of_two(size_t min)
{
    size_t power = 1;
    while (power < min)
        power *= 2;
    return power;
}

static struct channel_depths choose_queue_depths(const struct net_params *params, const struct net_protocol *protocol)
{
    struct channel_depths depths = {.window = params->window};
    // A ping-pong must not wait for its previous send's completion, except that a read waits for exactly that.
    if (params->mode == MODE_PINGPONG)
        depths.window = protocol->reads_remote ? 1 : 2 * MAX(params->signal_every, 1);
    // With --verify full, a sample uses each buffer once.
    size_t verified_count = params->measure.verify == VERIFY_FULL ? CLAMP(4 * MIB / params->size, 1, 256) : 1;
    depths.send_ring = round_up_to_power_of_two(MAX(depths.window, verified_count));
    // A verbs send that finds no posted receive is retried after the RNR delay, so post twice as many receives.
    bool needs_extra_receives =
        params->transport == TRANSPORT_VERBS && !protocol->passive_target && !protocol->rendezvous;
    depths.receive_ring = needs_extra_receives ? 2 * depths.send_ring : depths.send_ring;
    depths.sends = protocol->rendezvous ? 4 * depths.send_ring : depths.window;
    // With one receive fewer than buffers, an RDMA write cannot overwrite a buffer that is still unread.
    depths.receives = protocol->rendezvous       ? 4 * depths.send_ring
                      : protocol->passive_target ? 0
                                                 : depths.receive_ring - protocol->one_sided;
    return depths;
}

void channel_init_state(struct net_channel *channel, const struct net_params *params,
                        const struct net_protocol *protocol, const struct transport *transport, bool is_leader)
{
    bool pingpong = params->mode == MODE_PINGPONG;
    bool is_bidirectional = params->mode == MODE_BISTREAM || (pingpong && !protocol->reads_remote);
    bool initiates = is_leader != params->reverse;
    bool has_role[ROLE_COUNT] = {[INITIATOR] = initiates || is_bidirectional,
                                 [TARGET] = !initiates || is_bidirectional};
    *channel = (struct net_channel){params, protocol, transport, .is_leader = is_leader};
    channel->depths = choose_queue_depths(params, protocol);
    channel->sends_data = has_role[protocol->reads_remote ? TARGET : INITIATOR];
    channel->receives_data = has_role[protocol->reads_remote ? INITIATOR : TARGET];
    channel->replies_first = pingpong && !protocol->one_sided && !params->touch;
    channel->payload.fixed_sequence = protocol->reads_remote;
    channel->delivered_count = &channel->accepted_count;
    for (const struct protocol_step *step = protocol->steps; step->execute; step++) {
        // A stream's messages are counted at the endpoint that first learns of their arrival.
        if (!pingpong && step->role == INITIATOR && step->trigger == ON_COMPLETION)
            channel->delivered_count =
                &channel->roles[INITIATOR].cursors[channel->roles[INITIATOR].cursor_count].next_message;
        // A stream of plain RDMA writes has no flow control, so the target cannot observe each message.
        if (!has_role[step->role] || (step->trigger == ON_MEMORY_WRITE && !pingpong))
            continue;
        struct role_state *state = &channel->roles[step->role];
        state->cursors[state->cursor_count++].step = *step;
        channel->polls_memory |= step->trigger == ON_MEMORY_WRITE;
    }
}

static size_t get_control_buffer_size(const struct net_channel *channel)
{
    size_t count = channel->depths.sends + channel->depths.receives;
    bool uses_control_messages = channel->protocol->one_sided && !channel->protocol->passive_target;
    return uses_control_messages ? roundup(count * sizeof(struct control_message), get_page_size()) : 0;
}

size_t channel_get_memory_size(const struct net_channel *channel)
{
    const struct channel_depths *depths = &channel->depths;
    return payload_get_memory_size(channel->params->size, depths->send_ring + depths->receive_ring) +
           get_control_buffer_size(channel);
}

static struct control_message *get_received_control(const struct net_channel *channel, uint64_t arrival_index)
{
    struct control_message *controls = (struct control_message *)channel->control_buffer.data;
    return controls + channel->depths.sends + arrival_index % channel->depths.receives;
}

[[nodiscard]] static bool post_receives(struct net_channel *channel, struct error *err)
{
    const struct net_payload *payload = &channel->payload;
    uint64_t consumed_count = channel->protocol->rendezvous ? channel->arrivals_read : channel->accepted_count;
    while (channel->depths.receives && channel->receives_posted < consumed_count + channel->depths.receives) {
        uint64_t arrival_index = channel->receives_posted++;
        bool is_control = channel->control_buffer.data;
        char *data =
            is_control
                ? (char *)get_received_control(channel, arrival_index)
                : payload_get_link_address(payload, payload_get_buffer(payload, payload->receive_ring, arrival_index));
        if (!channel->transport->post_receive(
                channel->link, data, is_control ? sizeof(struct control_message) : payload->size,
                (is_control ? &channel->control_region : &payload->region)->local_key, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool register_region(const struct net_channel *channel, struct net_region *region,
                                          struct error *err)
{
    return !channel->transport->register_region || channel->transport->register_region(channel->link, region, err);
}

static void release_region(const struct net_channel *channel, struct net_region *region)
{
    if (region->handle)
        channel->transport->release_region(region);
    region->handle = nullptr;
}

bool channel_allocate_buffers(struct net_channel *channel, struct device *gpu, struct error *err)
{
    const struct net_params *params = channel->params;
    const struct channel_depths *depths = &channel->depths;
    for (int role = 0; role < ROLE_COUNT; role++)
        channel->roles[role].inflight = xcalloc(depths->receive_ring, sizeof(struct inflight_message));
    if (!payload_allocate_rings(&channel->payload, params->size, depths->send_ring, depths->receive_ring, gpu, err) ||
        (params->registration != REGISTER_EACH && !register_region(channel, &channel->payload.region, err)))
        return false;
    size_t control_size = get_control_buffer_size(channel);
    if (control_size > 0 && !buffer_allocate(&channel->control_buffer, control_size, -1, err))
        return false;
    channel->control_region = (struct net_region){channel->control_buffer.data, control_size};
    return (control_size == 0 || register_region(channel, &channel->control_region, err)) &&
           post_receives(channel, err);
}

void channel_close(struct net_channel *channel)
{
    for (struct role_state *state = channel->roles; state < channel->roles + ROLE_COUNT; state++) {
        for (size_t i = 0; state->inflight && i < channel->depths.receive_ring; i++)
            release_region(channel, &state->inflight[i].region);
        free(state->inflight);
    }
    release_region(channel, &channel->payload.region);
    release_region(channel, &channel->control_region);
    if (!channel->link || channel->transport->close(channel->link))
        payload_free(&channel->payload);
    buffer_free(&channel->control_buffer);
}

bool channel_post_transfer(struct net_channel *channel, enum protocol_role role, uint64_t message,
                           struct net_transfer *transfer, struct error *err)
{
    channel_get_inflight(channel, role, message)->last_transfer = ++channel->posted_count;
    transfer->signaled = message + 1 == channel->batch_end ||
                         (int64_t)(channel->posted_count - channel->last_signaled) >= channel->params->signal_every;
    if (transfer->signaled)
        channel->last_signaled = channel->posted_count;
    return channel->transport->post_transfer(channel->link, transfer, err);
}

bool channel_send_control(struct net_channel *channel, enum protocol_role role, uint64_t message,
                          enum step_trigger kind, struct remote_buffer buffer, struct error *err)
{
    struct control_message *controls = (struct control_message *)channel->control_buffer.data;
    struct control_message *control = &controls[channel->posted_count % channel->depths.sends];
    *control = (struct control_message){control_encode_header(kind, message), buffer.key, buffer.address};
    struct net_transfer transfer = {VERB_SEND, (char *)control, sizeof *control, channel->control_region.local_key};
    return channel_post_transfer(channel, role, message, &transfer, err);
}

[[nodiscard]] static bool process_arrivals(struct net_channel *channel, struct error *err)
{
    if (!channel->control_buffer.data) {
        channel->control_counts[ON_DATA] = channel->link->received_count;
        return true;
    }
    for (; channel->arrivals_read < channel->link->received_count; channel->arrivals_read++) {
        const struct control_message *control = get_received_control(channel, channel->arrivals_read);
        enum step_trigger kind = control->header % CONTROL_KIND_COUNT;
        uint64_t message = channel->control_counts[kind]++;
        if (control->header != control_encode_header(kind, message))
            return raise_error(err, "the control message for message %" PRIu64 " is out of sequence", message + 1);
        if (kind == ON_REQUEST || kind == ON_READY)
            channel_get_inflight(channel, kind == ON_REQUEST ? TARGET : INITIATOR, message)->remote =
                (struct remote_buffer){control->address, control->key};
    }
    return true;
}

static inline bool is_message_in_memory(const struct net_payload *payload, uint64_t message)
{
    bool is_present = payload_has_sequence(payload_get_buffer(payload, payload->receive_ring, message), payload->size,
                                           payload_get_sequence(payload, message));
    atomic_thread_fence(memory_order_acquire);
    return is_present;
}

static inline bool is_step_triggered(struct net_channel *channel, const struct protocol_step *step, uint64_t message)
{
    switch (step->trigger) {
    case ON_WINDOW_OPEN:
        return channel->params->mode != MODE_PINGPONG || message < channel->accepted_count + channel->is_leader;
    case ON_COMPLETION:
        return channel_get_inflight(channel, step->role, message)->last_transfer <= channel->link->completed_count;
    case ON_MEMORY_WRITE:
        return is_message_in_memory(&channel->payload, message);
    default:
        return message < channel->control_counts[step->trigger];
    }
}

// A message retires once it has executed the role's last step and its last transfer has completed.
static inline void retire_messages(struct net_channel *channel, enum protocol_role role)
{
    struct role_state *state = &channel->roles[role];
    // NOLINTNEXTLINE(*ArrayBound): it is called only for a role that has cursors
    for (; state->retired_count < state->cursors[state->cursor_count - 1].next_message; state->retired_count++) {
        struct inflight_message *inflight = channel_get_inflight(channel, role, state->retired_count);
        if (inflight->last_transfer > channel->link->completed_count)
            return;
        release_region(channel, &inflight->region);
    }
}

// Executes every ready step of one role. Later steps run first, since they free slots for new messages.
[[nodiscard]] static inline bool run_role_steps(struct net_channel *channel, enum protocol_role role, struct error *err)
{
    struct role_state *state = &channel->roles[role];
    for (struct step_cursor *cursor = state->cursors + state->cursor_count; cursor-- > state->cursors;) {
        bool is_first_step = cursor == state->cursors;
        if (is_first_step)
            retire_messages(channel, role);
        uint64_t capacity = role == INITIATOR ? channel->depths.window : channel->depths.receive_ring;
        uint64_t limit =
            is_first_step ? MIN(channel->batch_end, state->retired_count + capacity) : cursor[-1].next_message;
        for (; cursor->next_message < limit && is_step_triggered(channel, &cursor->step, cursor->next_message);
             cursor->next_message++)
            if (!cursor->step.execute(channel, cursor->next_message, err))
                return false;
    }
    return true;
}

// This order sends a reply before retiring messages and reposting receives.
[[nodiscard]] static inline bool run_ready_steps(struct net_channel *channel, struct error *err)
{
    if (!run_role_steps(channel, TARGET, err) || !run_role_steps(channel, INITIATOR, err))
        return false;
    if (channel->roles[TARGET].cursor_count)
        retire_messages(channel, TARGET);
    return post_receives(channel, err);
}

bool channel_begin_batch(struct net_channel *channel, uint64_t count, struct error *err)
{
    channel->batch_end += count;
    return run_ready_steps(channel, err);
}

// Fast path: over shared memory, the general path from an arrival to its reply adds 10% to the latency.
[[nodiscard]] static inline bool send_early_reply(struct net_channel *channel, struct error *err)
{
    if (channel->link->received_count == channel->accepted_count)
        return true;
    struct role_state *state = &channel->roles[INITIATOR];
    struct step_cursor *send = state->cursors;
    bool is_due = send->next_message < channel->link->received_count + channel->is_leader;
    bool has_capacity = send->next_message != MIN(channel->batch_end, state->retired_count + channel->depths.window);
    bool ok = is_due && has_capacity ? send->step.execute(channel, send->next_message++, err) : true;
    if (channel->is_leader) // overlaps the next ping's transfer; each interval still spans one full round trip
        channel->accepted_ns = clock_get_fast_ns();
    return ok;
}

// True if this endpoint can send nothing more until the peer's next message arrives.
static inline bool is_awaiting_reply(const struct net_channel *channel)
{
    return channel->replies_first && channel->accepted_count < channel->batch_end &&
           channel->roles[INITIATOR].cursors->next_message == channel->accepted_count + channel->is_leader;
}

bool channel_make_progress(struct net_channel *channel, bool may_block, struct error *err)
{
    const struct transport *transport = channel->transport;
    bool blocks = may_block && transport->wait_receive && is_awaiting_reply(channel);
    if (!(blocks ? transport->wait_receive : transport->poll)(channel->link, err))
        return false;
    if (channel->link->progress_count == channel->last_progress && !channel->polls_memory)
        return true;
    channel->last_progress = channel->link->progress_count;
    if (channel->replies_first && !send_early_reply(channel, err))
        return false;
    return process_arrivals(channel, err) && run_ready_steps(channel, err);
}

bool channel_verify_batch(struct net_channel *channel, struct error *err)
{
    if (channel->has_mismatch)
        *err = channel->mismatch_error;
    return !channel->has_mismatch &&
           (!channel->receives_data || payload_verify_sample(&channel->payload, channel->batch_end, err));
}
