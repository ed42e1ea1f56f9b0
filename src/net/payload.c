#include "net/payload.h"

#include "base/memory.h"

#include <inttypes.h>
#include <unistd.h>

constexpr int SEQUENCE_SIZE = sizeof(uint64_t);

static size_t get_buffer_stride(size_t size)
{
    return roundup(size, size >= PATTERN_BLOCK_SIZE ? PATTERN_BLOCK_SIZE : CACHE_LINE_SIZE);
}

size_t payload_get_memory_size(size_t size, size_t buffer_count)
{
    return roundup(buffer_count * get_buffer_stride(size), get_page_size());
}

[[nodiscard]] static bool allocate_on_gpu(struct net_payload *payload, struct device *gpu, size_t total_size,
                                          struct error *err)
{
    struct device_memory_export exported;
    if (!device_make_current(gpu, err) || !device_allocate_memory(gpu, MEMORY_DEVICE, total_size, &payload->gpu, err) ||
        !device_export_memory(&payload->gpu, &exported, err))
        return false;
    payload->region = (struct net_region){exported.address, total_size, true, exported.dmabuf_fd};
    payload->fixed_sequence = true;
    return device_allocate_memory(gpu, MEMORY_PINNED, total_size, &payload->host_mirror, err) &&
           device_open_stream(gpu, 0, &payload->stream, err);
}

// Copies a ring between the host mirror and the GPU. Does nothing for host memory.
[[nodiscard]] static bool copy_ring(struct net_payload *payload, struct buffer_ring ring, bool to_gpu,
                                    struct error *err)
{
    if (!payload->region.on_gpu)
        return true;
    size_t offset = ring.data - payload->send_ring.data;
    struct device_buffer_ref gpu = {&payload->gpu, offset}, host = {&payload->host_mirror, offset};
    return device_enqueue_copy(&payload->stream, to_gpu ? gpu : host, to_gpu ? host : gpu,
                               (ring.mask + 1) * payload->stride, err) &&
           device_synchronize_stream(&payload->stream, err);
}

bool payload_allocate_rings(struct net_payload *payload, size_t size, size_t send_count, size_t receive_count,
                            struct device *gpu, struct error *err)
{
    size_t total_size = payload_get_memory_size(size, send_count + receive_count);
    if (!(gpu ? allocate_on_gpu(payload, gpu, total_size, err)
              : buffer_allocate(&payload->buffer, total_size, -1, err)))
        return false;
    if (!gpu)
        payload->region = (struct net_region){payload->buffer.data, total_size};
    char *data = gpu ? payload->host_mirror.data : payload->buffer.data;
    payload->size = size;
    payload->stride = get_buffer_stride(size);
    payload->send_ring = (struct buffer_ring){data, send_count - 1};
    payload->receive_ring = (struct buffer_ring){data + send_count * payload->stride, receive_count - 1};
    for (size_t i = 0; i < receive_count; i++)
        payload_write_sequence(payload_get_buffer(payload, payload->receive_ring, i), size, 0);
    return copy_ring(payload, payload->receive_ring, true, err);
}

void payload_free(struct net_payload *payload)
{
    if (payload->region.on_gpu && payload->region.dmabuf_fd >= 0)
        close(payload->region.dmabuf_fd);
    device_close_stream(&payload->stream);
    device_free_memory(&payload->host_mirror);
    device_free_memory(&payload->gpu);
    buffer_free(&payload->buffer);
}

// The offset of a message's data in the sender's pattern stream.
static uint64_t get_pattern_offset(const struct net_payload *payload, uint64_t message)
{
    return (message & payload->send_ring.mask) * payload->stride;
}

void payload_fill_message(const struct net_payload *payload, uint64_t message)
{
    char *data = payload_get_buffer(payload, payload->send_ring, message);
    pattern_fill_buffer(payload->own_key, get_pattern_offset(payload, message), data, payload->size);
    payload_write_sequence(data, payload->size, payload_get_sequence(payload, message));
}

bool payload_prepare_sample(struct net_payload *payload, uint64_t first_message, uint64_t own_key, uint64_t peer_key,
                            bool is_sender, struct error *err)
{
    payload->first_message = first_message;
    payload->own_key = own_key;
    payload->peer_key = peer_key;
    if (!is_sender)
        return true;
    for (uint64_t message = first_message; message <= first_message + payload->send_ring.mask; message++)
        payload_fill_message(payload, message);
    return copy_ring(payload, payload->send_ring, true, err);
}

[[nodiscard]] static bool verify_sequence_numbers(const char *data, size_t size, uint64_t sequence, struct error *err)
{
    if (payload_has_sequence(data, size, sequence))
        return true;
    uint64_t head = 0;
    memcpy(&head, data, MIN(size, SEQUENCE_SIZE));
    uint64_t tail = head;
    if (size >= 2 * SEQUENCE_SIZE)
        memcpy(&tail, data + size - SEQUENCE_SIZE, SEQUENCE_SIZE);
    if (head != tail)
        return raise_error(err,
                           "message %" PRIu64 " is torn or corrupt: its sequence number is %" PRIu64
                           " at the start and %" PRIu64 " at the end",
                           sequence, head, tail);
    return raise_error(err, "message %" PRIu64 " is %s: it has sequence number %" PRIu64, sequence,
                       head < sequence ? "stale" : "corrupt", head);
}

bool payload_verify_message(const struct net_payload *payload, uint64_t message, struct error *err)
{
    const char *data = payload_get_buffer(payload, payload->receive_ring, message);
    size_t size = payload->size, end = size >= 2 * SEQUENCE_SIZE ? size - SEQUENCE_SIZE : size;
    uint64_t sequence = payload_get_sequence(payload, message), offset = get_pattern_offset(payload, message);
    uint64_t mismatch_offset;
    if (!verify_sequence_numbers(data, size, sequence, err))
        return false;
    if (end > SEQUENCE_SIZE && !pattern_verify_buffer(VERIFY_FULL, payload->peer_key, offset + SEQUENCE_SIZE,
                                                      data + SEQUENCE_SIZE, end - SEQUENCE_SIZE, &mismatch_offset))
        return raise_error(err, "message %" PRIu64 " is corrupt or stale from byte %" PRIu64 " of %zu", sequence,
                           mismatch_offset - offset, size);
    return true;
}

bool payload_verify_sample(struct net_payload *payload, uint64_t end_message, struct error *err)
{
    uint64_t buffered_count = MIN(end_message - payload->first_message, payload->receive_ring.mask + 1);
    bool ok = copy_ring(payload, payload->receive_ring, false, err);
    for (uint64_t message = end_message - buffered_count; ok && message < end_message; message++)
        ok = payload_verify_message(payload, message, err);
    return ok;
}
