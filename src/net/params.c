#include "net/params.h"

#include "base/memory.h"
#include "base/units.h"
#include "net/protocol.h"

#include <inttypes.h>

#define FIELD(name) offsetof(struct net_params, name)

const char *const transport_names[] = {"mpi", "verbs", "tcp", nullptr};
const char *const protocol_names[] = {"sendrecv",      "write",    "write-imm", "read", "rdv-write",
                                      "rdv-write-imm", "rdv-read", "all",       nullptr};

const struct option_spec net_option_table[] = {
    {"transport", OPTION_CHOICE, FIELD(transport), "The message transport (default: the best available)",
     .sweepable = true, .choices = transport_names},
    {"mode", OPTION_CHOICE, FIELD(mode), "Measure latency, bandwidth, or bidirectional bandwidth", .sweepable = true,
     .default_text = "pingpong", .choices = CHOICES("pingpong", "stream", "bistream")},
    {"reverse", OPTION_FLAG, FIELD(reverse), "Initiate a stream at the higher rank of a pair instead of the lower",
     .sweepable = true},
    {"protocol", OPTION_CHOICE, FIELD(protocol), "The transfer protocol (all but sendrecv need verbs)",
     .sweepable = true, .default_text = "sendrecv", .choices = protocol_names},
    {"nic", OPTION_TEXT, FIELD(nic),
     "The verbs port (mlx5_0, mlx5_0:2, its 0-based index among the active ports, 'each' for one at a time or "
     "'all' for all concurrently) or TCP interface (default: the nearest)",
     .sweepable = true, .value_name = "NAME"},
    {"peer-nic", OPTION_TEXT, FIELD(peer_nic), "The peer's port or interface (default: as --nic)", .sweepable = true,
     .value_name = "NAME"},
    {"gid-index", OPTION_COUNT, FIELD(gid_index), "The GID index (default: the best common to both endpoints)",
     .sweepable = true, .max = 255},
    {"peer-gid-index", OPTION_COUNT, FIELD(peer_gid_index), "The peer's GID index (default: as --gid-index)",
     .sweepable = true, .max = 255},
    {"mtu", OPTION_BYTES, FIELD(mtu), "The path MTU (default: the largest that both endpoints support)",
     .sweepable = true, .min = 256, .max = 4096},
    {"inline-size", OPTION_BYTES, FIELD(inline_size),
     "Send messages up to this size inline (default: the device's limit when 220 bytes are requested)",
     .sweepable = true, .max = 64 * KIB},
    {"window", OPTION_COUNT, FIELD(window),
     "Messages in flight on each queue pair of a stream (default: 64, fewer if they are large)", .sweepable = true,
     .min = 1, .max = 4096},
    {"queue-pairs", OPTION_COUNT, FIELD(queue_pairs), "Queue pairs, or TCP connections, that share a stream",
     .sweepable = true, .default_text = "1", .min = 1, .max = 64},
    {"signal-every", OPTION_COUNT, FIELD(signal_every),
     "Request one completion per this many messages (default: 1, or up to 16 in a stream)", .sweepable = true, .min = 1,
     .max = 2048},
    {"wait", OPTION_CHOICE, FIELD(wait), "Busy-poll, or block until an event (default: only TCP streams block)",
     .sweepable = true, .choices = CHOICES("poll", "event")},
    {"register", OPTION_CHOICE, FIELD(registration),
     "Register memory once in advance, or for each message of a rendezvous", .sweepable = true, .default_text = "once",
     .choices = CHOICES("once", "each")},
    {"touch", OPTION_FLAG, FIELD(touch),
     "Write each payload before it is sent, and read it on arrival, within the measured time", .sweepable = true},
    {"memory", OPTION_CHOICE, FIELD(memory),
     "The location of the message buffers; without --gpu, each port uses its nearest GPU", .sweepable = true,
     .default_text = "host", .choices = CHOICES("host", "gpu")},
    DEVICE_OPTION_ROWS(FIELD(device)),
    {"size", OPTION_BYTES, FIELD(size), "The message size", .sweepable = true, .default_text = "8..4M", .min = 1,
     .max = 64 * GIB},
    {"messages", OPTION_COUNT, FIELD(messages),
     "Round trips or messages in a pass of --repeat (default: 1000, fewer if they are large)", .sweepable = true,
     .min = 1, .max = 1e12},
    {"pairs", OPTION_CHOICE, FIELD(pairs),
     "The first two ranks on different hosts, all pairs of ranks, or all pairs of hosts", .default_text = "first",
     .choices = CHOICES("first", "all", "hosts")},
    {"between", OPTION_TEXT_LIST, FIELD(between), "Measure these pairs of ranks instead, as in 0:5,2:3",
     .value_name = "A:B,...", .unrecorded = true},
    {"rounds", OPTION_COUNT, FIELD(rounds),
     "Run at most this many rounds of disjoint pairs, sampled evenly from the full schedule", .min = 1, .max = 1e9,
     .unrecorded = true},
    {"timeout", OPTION_SECONDS, FIELD(timeout), "Fail a link that makes no progress for this long",
     .default_text = "6s", .min = 0.1, .max = 86400, .unrecorded = true},
    {},
};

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

// Each in-flight message has its own buffer, so large messages get a small window: 4 MiB in flight saturate any link.
static int64_t get_default_window(const struct net_params *params)
{
    int64_t message_count = 4 * MIB / params->size / MAX(params->queue_pairs, 1);
    return MAX(CLAMP(message_count, 2, 64), params->signal_every);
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
    if (params->mode != MODE_PINGPONG && params->window == UNSET)
        params->window = get_default_window(params);
    if (params->measure.repeat != UNSET && params->messages == UNSET)
        params->messages = CLAMP(64 * MIB / params->size, 4, 1000);
    if (params->mtu != UNSET && !powerof2(params->mtu))
        return raise_usage_error(err, "--mtu must be 256, 512, 1024, 2048 or 4096, not %" PRId64, params->mtu);
    return resolve_signal_interval(params, protocol, err) && resolve_wait_mode(params, protocol, err) &&
           validate_memory_options(params, err);
}
