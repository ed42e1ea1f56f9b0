// The host backend: each NUMA node is a device, and the calling thread performs the copies.
#include "machine/device_backend.h"

#include "base/clock.h"
#include "base/memory.h"
#include "machine/affinity.h"
#include "machine/buffer.h"
#include "machine/host.h"

#include <string.h>

[[nodiscard]] static bool list_numa_devices(struct device **devices, size_t *count, struct error *)
{
    struct cpu_mask nodes = numa_get_online_nodes();
    for (int node = 0; node < MAX_NUMA_NODES; node++) {
        int64_t memory = cpu_mask_has_bit(&nodes, node) ? numa_get_memory_size(node) : 0;
        if (memory > 0)
            *APPEND(*devices, *count) = (struct device){node, "host memory", .is_cpu = true, .memory_size = memory};
    }
    return true;
}

[[nodiscard]] static bool open_numa_device(struct device *device, struct error *)
{
    device->max_allocation_size = device->memory_size;
    return true;
}

[[nodiscard]] static bool allocate_host_memory(struct device_memory *memory, struct error *err)
{
    struct buffer buffer;
    int node = memory->kind == MEMORY_DEVICE ? memory->device->index : -1;
    if (!buffer_allocate(&buffer, memory->size, node, err))
        return false;
    memory->data = buffer.data;
    memory->size = buffer.size;
    return true;
}

static void free_host_memory(struct device_memory *memory)
{
    buffer_free(&(struct buffer){memory->data, memory->size});
}

[[nodiscard]] static bool enable_peer_access(struct device *, struct device *, enum link_type *link, struct error *)
{
    *link = LINK_NUMA;
    return true;
}

// Copies are synchronous, so a stream holds only the timestamps of its events.
[[nodiscard]] static bool open_stream(struct device_stream *stream, struct error *)
{
    stream->handle = xcalloc(stream->event_count, sizeof(uint64_t));
    return true;
}

static void close_stream(struct device_stream *stream)
{
    free(stream->handle);
}

[[nodiscard]] static bool copy_host_memory(struct device_stream *, struct device_buffer_ref destination,
                                           struct device_buffer_ref source, size_t size, struct error *)
{
    memcpy(destination.memory->data + destination.offset, source.memory->data + source.offset, size);
    return true;
}

[[nodiscard]] static bool record_event(struct device_stream *stream, int event_index, struct error *)
{
    uint64_t *event_times_ns = stream->handle;
    event_times_ns[event_index] = clock_get_ns();
    return true;
}

[[nodiscard]] static bool query_event(struct device_stream *, int, bool *is_complete, struct error *)
{
    return *is_complete = true;
}

[[nodiscard]] static bool get_elapsed_seconds(struct device_stream *stream, int start_event, int end_event,
                                              double *seconds, struct error *)
{
    const uint64_t *event_times_ns = stream->handle;
    *seconds = (double)(event_times_ns[end_event] - event_times_ns[start_event]) / NS_PER_S;
    return true;
}

const struct device_operations host_device_operations = {
    .list_devices = list_numa_devices,
    .open_device = open_numa_device,
    .allocate_memory = allocate_host_memory,
    .free_memory = free_host_memory,
    .enable_peer_access = enable_peer_access,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .enqueue_copy = copy_host_memory,
    .record_event = record_event,
    .query_event = query_event,
    .get_elapsed_seconds = get_elapsed_seconds,
};
