// The parameters of one network measurement.
#pragma once

#include "machine/device.h"
#include "measure/benchmark.h"

// Each enum is in the order of its option's choices.
enum transport_id : int { TRANSPORT_MPI, TRANSPORT_VERBS, TRANSPORT_TCP };
enum net_mode : int { MODE_PINGPONG, MODE_STREAM, MODE_BISTREAM };
enum net_wait_mode : int { WAIT_UNSET = -1, WAIT_POLL, WAIT_EVENT };
enum registration_mode : int { REGISTER_UNSET = -1, REGISTER_ONCE, REGISTER_EACH };
enum net_memory_location : int { NET_MEMORY_HOST, NET_MEMORY_GPU };
enum pair_selection : int { PAIRS_UNSET = -1, PAIRS_FIRST, PAIRS_ALL, PAIRS_HOSTS };
enum protocol_id : int {

    PROTOCOL_SENDRECV,
    PROTOCOL_WRITE,
    PROTOCOL_WRITE_IMM,
    PROTOCOL_READ,
    PROTOCOL_RDV_WRITE,
    PROTOCOL_RDV_WRITE_IMM,
    PROTOCOL_RDV_READ,
    PROTOCOL_ALL,
};

struct net_params {
    struct measure_params measure;
    enum transport_id transport;
    enum net_mode mode;
    enum protocol_id protocol;
    const char *nic, *peer_nic;
    int64_t gid_index, peer_gid_index, mtu, inline_size;
    int64_t window, queue_pairs, signal_every, messages, size;
    enum net_wait_mode wait;
    enum registration_mode registration;
    bool touch, reverse;
    enum net_memory_location memory;
    struct device_params device;
    enum pair_selection pairs;
    const char *const *between;
    int64_t rounds;
    double timeout;
};

extern const struct option_spec net_option_table[];
extern const char *const transport_names[], *const protocol_names[];

// True if the messages are in memory that the CPU cannot access.
static inline bool net_uses_gpu_memory(const struct net_params *params)
{
    return params->memory == NET_MEMORY_GPU && params->device.backend != BACKEND_HOST;
}
