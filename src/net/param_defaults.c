#include "net/param_defaults.h"

#include "net/protocol.h"

#include <inttypes.h>

static void unset_inapplicable_params(struct net_params *params, const struct net_protocol *protocol)
{
    bool pingpong = params->mode == MODE_PINGPONG;
    if (params->transport != TRANSPORT_VERBS)
        params->gid_index = params->peer_gid_index = params->mtu = params->inline_size = UNSET;
    if (params->transport == TRANSPORT_MPI) {
        params->nic = params->peer_nic = nullptr;
        params->queue_pairs = UNSET;
    }
    if (pingpong)
        params->window = params->queue_pairs = UNSET;
    params->reverse &= params->mode == MODE_STREAM;
    if (!protocol->rendezvous)
        params->registration = REGISTER_UNSET;
    if (params->memory == NET_MEMORY_HOST)
        params->device = (struct device_params){BACKEND_UNSET, UNSET};
    if (params->between)
        params->pairs = PAIRS_UNSET;
    if (params->measure.repeat == UNSET)
        params->messages = UNSET;
}

[[nodiscard]] static bool resolve_signal_interval(struct net_params *params, const struct net_protocol *protocol,
                                                  struct error *err)
{
    bool stream = params->mode != MODE_PINGPONG;
    // These configurations wait for every completion, so selective signalling does not apply.
    if (params->transport != TRANSPORT_VERBS || protocol->rendezvous || (protocol->reads_remote && !stream))
        params->signal_every = UNSET;
    else if (params->signal_every == UNSET)
        params->signal_every = stream ? CLAMP(params->window / 4, 1, 16) : 1;
    if (stream && params->signal_every > params->window)
        return raise_usage_error(err, "--signal-every %" PRId64 " would stall a --window of %" PRId64,
                                 params->signal_every, params->window);
    return true;
}

[[nodiscard]] static bool resolve_wait_mode(struct net_params *params, const struct net_protocol *protocol,
                                            struct error *err)
{
    bool pingpong = params->mode == MODE_PINGPONG;
    if (params->wait == WAIT_UNSET)
        params->wait = params->transport == TRANSPORT_TCP && !pingpong ? WAIT_EVENT : WAIT_POLL;
    if (params->wait == WAIT_EVENT && params->transport == TRANSPORT_MPI)
        return raise_usage_error(err, "--transport mpi does not support --wait event; use --wait poll");
    if (params->wait == WAIT_EVENT && pingpong && protocol->passive_target && !protocol->reads_remote)
        return raise_usage_error(
            err, "--protocol write raises no event at the target for --wait event; use --protocol write-imm");
    return true;
}

[[nodiscard]] static bool validate_memory_options(const struct net_params *params, struct error *err)
{
    if (params->memory == NET_MEMORY_HOST)
        return true;
    if (params->touch)
        return raise_usage_error(err,
                                 "--touch needs CPU-accessible buffers, so it cannot be combined with --memory gpu");
    if (params->protocol == PROTOCOL_WRITE && params->mode == MODE_PINGPONG)
        return raise_usage_error(
            err, "--protocol write needs the CPU to poll the buffer, which is impossible with --memory gpu; "
                 "use --protocol write-imm");
    return true;
}

bool net_resolve_params(struct net_params *params, struct error *err)
{
    const struct net_protocol *protocol = &net_protocols[params->protocol];
    unset_inapplicable_params(params, protocol);
    // Each in-flight message has its own buffer, so large messages get a small window: 4 MiB in flight saturate any
    // link.
    int64_t saturating_count = 4 * MIB / params->size / MAX(params->queue_pairs, 1);
    if (params->mode != MODE_PINGPONG && params->window == UNSET)
        params->window = MAX(CLAMP(saturating_count, 2, 64), params->signal_every);
    if (params->measure.repeat != UNSET && params->messages == UNSET)
        params->messages = CLAMP(64 * MIB / params->size, 4, 1000);
    if (params->mtu != UNSET && !powerof2(params->mtu))
        return raise_usage_error(err, "--mtu must be 256, 512, 1024, 2048 or 4096, not %" PRId64, params->mtu);
    return resolve_signal_interval(params, protocol, err) && resolve_wait_mode(params, protocol, err) &&
           validate_memory_options(params, err);
}
