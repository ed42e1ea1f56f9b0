#include "storage/gpu_slots.h"

#include <inttypes.h>

constexpr size_t WORD_SIZE = sizeof(uint64_t);

// Reading GPU memory back competes with the transfers, so --verify sample is limited to this fraction of the time.
constexpr double MAX_VERIFY_TIME_FRACTION = 0.02;
constexpr int MAX_SAMPLE_SIZE = MIB;

bool gpu_slots_allocate_buffers(struct io_channel *channel, struct error *err)
{
    struct gpu_slots *slots = channel->state;
    struct device *device = channel->gpu_params->gpu;
    bool ok = device_allocate_memory(device, MEMORY_DEVICE, channel->buffers_size, &slots->memory, err) &&
              (channel->gpu_params->api != API_CUFILE ||
               device_allocate_memory(device, MEMORY_PINNED, channel->buffers_size / PATTERN_BLOCK_SIZE * WORD_SIZE,
                                      &slots->samples, err)) &&
              device_open_stream(device, 0, &slots->aux_stream, err) &&
              device_fill_pattern(&slots->aux_stream, (struct device_buffer_ref){&slots->memory}, random_get_entropy(),
                                  0, channel->buffers_size, err);
    slots->attach_time_ns = clock_get_ns();
    return ok;
}

void gpu_slots_free_buffers(struct gpu_slots *slots)
{
    device_close_stream(&slots->aux_stream);
    device_free_memory(&slots->samples);
    device_free_memory(&slots->memory);
}

bool gpu_slots_fill_request(const struct io_channel *channel, const struct io_request *request, uint64_t key,
                            struct error *err)
{
    struct gpu_slots *slots = channel->state;
    return device_fill_pattern(&slots->aux_stream, gpu_slots_get_buffer_ref(channel, request), key, request->offset,
                               request->size, err);
}

[[nodiscard]] static bool add_verification_context(const struct io_channel *channel, struct error *err)
{
    error_add_prefix(err, "checking %s as read into %s", channel->path, channel->gpu_params->gpu->label);
    return false;
}

bool gpu_slots_verify_request(const struct io_channel *channel, const struct io_request *request, uint64_t key,
                              struct error *err)
{
    struct gpu_slots *slots = channel->state;
    uint64_t start_ns = clock_get_ns();
    size_t size = request->size, sample_offset = 0;
    if (channel->gpu_params->measure.verify == VERIFY_SAMPLE) {
        if ((double)slots->verify_ns > MAX_VERIFY_TIME_FRACTION * (double)(start_ns - slots->attach_time_ns))
            return true;
        sample_offset =
            random_scale_to_bound(random_mix_bits(start_ns), howmany(size, MAX_SAMPLE_SIZE)) * MAX_SAMPLE_SIZE;
        size = MIN(size - sample_offset, MAX_SAMPLE_SIZE);
    }
    struct device_buffer_ref buffer_ref = gpu_slots_get_buffer_ref(channel, request);
    buffer_ref.offset += sample_offset;
    bool ok = device_verify_pattern(&slots->aux_stream, buffer_ref, VERIFY_FULL, key, request->offset + sample_offset,
                                    size, err);
    slots->verify_ns += clock_get_ns() - start_ns;
    return ok || add_verification_context(channel, err);
}

bool gpu_slots_fetch_samples(struct gpu_slots *slots, size_t offset, size_t size, struct error *err)
{
    slots->sample_offset =
        random_scale_to_bound(random_mix_bits(++slots->fetch_count), PATTERN_BLOCK_SIZE / WORD_SIZE) * WORD_SIZE;
    struct device_buffer_ref destination = {&slots->samples, offset / PATTERN_BLOCK_SIZE * WORD_SIZE},
                             source = {&slots->memory, offset + slots->sample_offset};
    struct device_rows rows = {WORD_SIZE, PATTERN_BLOCK_SIZE, howmany(size, PATTERN_BLOCK_SIZE)};
    return device_enqueue_gather(&slots->aux_stream, destination, source, rows, err) &&
           device_synchronize_stream(&slots->aux_stream, err);
}

bool gpu_slots_verify_samples(const struct io_channel *channel, const struct io_request *request, uint64_t key,
                              struct error *err)
{
    struct gpu_slots *slots = channel->state;
    size_t start = gpu_slots_get_buffer_ref(channel, request).offset, end = start + request->size;
    bool ok = true;
    for (size_t from = start, to; ok && from < end; from = to) {
        size_t block_index = from / PATTERN_BLOCK_SIZE,
               word_position = block_index * PATTERN_BLOCK_SIZE + slots->sample_offset;
        uint64_t mismatch_offset;
        to = MIN(end, (block_index + 1) * PATTERN_BLOCK_SIZE);
        if (word_position < from || word_position + WORD_SIZE > to) // this part of the block has no sample
            ok = device_verify_pattern(&slots->aux_stream, (struct device_buffer_ref){&slots->memory, from},
                                       VERIFY_FULL, key, request->offset + from - start, to - from, err);
        else if (!pattern_verify_buffer(VERIFY_FULL, key, request->offset + word_position - start,
                                        slots->samples.data + block_index * WORD_SIZE, WORD_SIZE, &mismatch_offset))
            ok = raise_error(err, "data mismatch at byte offset %" PRIu64, mismatch_offset);
    }
    return ok || add_verification_context(channel, err);
}
