// A worker's buffers in GPU memory, one slot per request in flight. This struct is the first member of every GPU
// engine's state, so those engines can share the fill and verify operations below.
#pragma once

#include "storage/io_params.h"

struct gpu_slots {
    struct device_memory memory;
    struct device_stream aux_stream;    // for generating and verifying data
    uint64_t attach_time_ns, verify_ns; // verify_ns is the total verification time since attach_time_ns

    // For data that bypasses host memory.
    struct device_memory samples; // one word of each block of `memory`
    size_t sample_offset;         // within each block; changes with every fetch
    uint64_t fetch_count;
};

// Fills each slot with distinct data.
[[nodiscard]] bool gpu_slots_allocate_buffers(struct io_channel *channel, struct error *err);
void gpu_slots_free_buffers(struct gpu_slots *slots);

// Returns the location of the request's data in GPU memory.
static inline struct device_buffer_ref gpu_slots_get_buffer_ref(const struct io_channel *channel,
                                                                const struct io_request *request)
{
    const struct gpu_slots *slots = channel->state;
    return (struct device_buffer_ref){&slots->memory, request->data - channel->buffers};
}

[[nodiscard]] bool gpu_slots_fill_request(const struct io_channel *channel, const struct io_request *request,
                                          uint64_t key, struct error *err);
[[nodiscard]] bool gpu_slots_verify_request(const struct io_channel *channel, const struct io_request *request,
                                            uint64_t key, struct error *err);

// Fetches one word of every block in `size` bytes of the buffers, with a single strided copy, so that data that
// bypasses host memory is verified as densely as other data. `offset` must be a multiple of PATTERN_BLOCK_SIZE.
[[nodiscard]] bool gpu_slots_fetch_samples(struct gpu_slots *slots, size_t offset, size_t size, struct error *err);

// `request` must lie within the most recently fetched range.
[[nodiscard]] bool gpu_slots_verify_samples(const struct io_channel *channel, const struct io_request *request,
                                            uint64_t key, struct error *err);
