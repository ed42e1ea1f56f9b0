// Memory and streams of an open device.
#include "machine/device.h"

#include "base/clock.h"
#include "base/memory.h"
#include "machine/host.h"

#include <inttypes.h>
#include <sched.h>

constexpr int STAGING_BUFFER_SIZE = 2 * MIB; // stays in the CPU cache between a copy and its verification

static bool needs_pinning(const struct device_memory *memory)
{
    return memory->kind == MEMORY_PINNED && memory->device->operations->pin_memory;
}

static const struct device_operations *get_allocator(const struct device_memory *memory)
{
    bool uses_host_allocator = memory->kind == MEMORY_PAGEABLE || needs_pinning(memory);
    return uses_host_allocator ? &host_device_operations : memory->device->operations;
}

[[nodiscard]] static bool allocate_and_pin_memory(struct device_memory *memory, struct error *err)
{
    WATCH_DRIVER_CALL(memory->device, "an allocation");
    if (!get_allocator(memory)->allocate_memory(memory, err))
        return false;
    if (!needs_pinning(memory) || memory->device->operations->pin_memory(memory, err))
        return true;
    host_device_operations.free_memory(memory);
    return false;
}

bool device_allocate_memory(struct device *device, enum memory_kind kind, size_t size, struct device_memory *memory,
                            struct error *err)
{
    static const char *const kind_names[] = {"memory on", "pinned memory for", "host memory for"};
    *memory = (struct device_memory){device, kind, size};
    // With overcommit, an oversized allocation would succeed and then trigger the OOM killer on first access.
    int64_t available = kind == MEMORY_DEVICE ? device->max_allocation_size : INT64_MAX;
    if (kind != MEMORY_DEVICE || device->is_cpu)
        available = MIN(available, host_get_available_memory());
    if ((int64_t)size > available)
        raise_usage_error(err, "only %s is available; reduce --size", format_bytes((double)available).text);
    else if (allocate_and_pin_memory(memory, err))
        return true;
    error_add_prefix(err, "cannot allocate %s of %s %s", format_bytes((double)size).text, kind_names[kind],
                     device->label);
    *memory = (struct device_memory){};
    return false;
}

void device_free_memory(struct device_memory *memory)
{
    if (memory->device && !memory->device->has_timed_out) {
        WATCH_DRIVER_CALL(memory->device, "freeing memory");
        if (needs_pinning(memory))
            memory->device->operations->unpin_memory(memory);
        get_allocator(memory)->free_memory(memory);
    }
    *memory = (struct device_memory){};
}

bool device_export_memory(const struct device_memory *memory, struct device_memory_export *exported, struct error *err)
{
    const struct device *device = memory->device;
    WATCH_DRIVER_CALL(device, "exporting memory");
    *exported = (struct device_memory_export){memory->data, -1};
    if (!memory->data)
        return raise_usage_error(err,
                                 "backend %s exposes no device address to other drivers; use --backend cuda or hip",
                                 backend_names[device->backend]);
    return !device->operations->export_memory || device->operations->export_memory(memory, &exported->dmabuf_fd, err);
}

// One extra event is reserved for device_synchronize_stream().
bool device_open_stream(struct device *device, int event_count, struct device_stream *stream, struct error *err)
{
    WATCH_DRIVER_CALL(device, "opening a stream");
    *stream = (struct device_stream){device, event_count + 1};
    if (device->operations->open_stream(stream, err))
        return true;
    device->operations->close_stream(stream);
    *stream = (struct device_stream){};
    return false;
}

void device_close_stream(struct device_stream *stream)
{
    if (!stream->device)
        return;
    (void)device_synchronize_stream(stream, IGNORE_ERROR);
    device_free_memory(&stream->staging_buffer);
    WATCH_DRIVER_CALL(stream->device, "closing a stream");
    if (!stream->device->has_timed_out)
        stream->device->operations->close_stream(stream);
    *stream = (struct device_stream){};
}

// A driver blocks in a copy of pageable memory, and in any call once its queue is full.
bool device_enqueue_copy(struct device_stream *stream, struct device_buffer_ref destination,
                         struct device_buffer_ref source, size_t size, struct error *err)
{
    WATCH_DRIVER_CALL(stream->device, "a copy");
    return stream->device->operations->enqueue_copy(stream, destination, source, size, err);
}

bool device_enqueue_gather(struct device_stream *stream, struct device_buffer_ref destination,
                           struct device_buffer_ref source, struct device_rows rows, struct error *err)
{
    WATCH_DRIVER_CALL(stream->device, "a copy");
    return stream->device->operations->enqueue_gather(stream, destination, source, rows, err);
}

bool device_record_event(struct device_stream *stream, int event_index, struct error *err)
{
    WATCH_DRIVER_CALL(stream->device, "recording an event");
    return stream->device->operations->record_event(stream, event_index, err);
}

bool device_query_event(struct device_stream *stream, int event_index, bool *is_complete, struct error *err)
{
    WATCH_DRIVER_CALL(stream->device, "querying an event");
    return stream->device->operations->query_event(stream, event_index, is_complete, err);
}

bool device_get_elapsed_seconds(struct device_stream *stream, int start_event, int end_event, double *seconds,
                                struct error *err)
{
    WATCH_DRIVER_CALL(stream->device, "reading event times");
    return stream->device->operations->get_elapsed_seconds(stream, start_event, end_event, seconds, err);
}

bool device_check_timeout(struct device *device, const struct timeout *timeout, struct error *err)
{
    if (driver_check_timeout(timeout, err))
        return true;
    device->has_timed_out = true;
    return false;
}

bool device_wait_for_event(struct device_stream *stream, int event_index, enum device_wait_mode wait_mode,
                           struct error *err)
{
    struct device *device = stream->device;
    struct timeout timeout = {};
    if (device->backend != BACKEND_HOST)
        timeout = driver_start_timeout("queued work", device->label);
    uint64_t start_ns = clock_get_ns(), poll_ns = start_ns;
    for (bool is_complete; device_query_event(stream, event_index, &is_complete, err); poll_ns = clock_get_ns()) {
        if (is_complete)
            return true;
        stream->last_busy_ns = poll_ns;
        double elapsed_seconds = clock_get_seconds_since(start_ns);
        if (!device_check_timeout(device, &timeout, err))
            return false;
        if (wait_mode == DEVICE_WAIT_SPIN && elapsed_seconds < 5e-3)
            sched_yield();
        else
            clock_sleep_seconds(CLAMP(elapsed_seconds / 16, 100e-6, 1e-3));
    }
    return false;
}

bool device_synchronize_stream(struct device_stream *stream, struct error *err)
{
    if (stream->device->has_timed_out)
        return raise_error(err, "%s is unusable after a timeout", stream->device->label);
    return device_record_event(stream, stream->event_count - 1, err) &&
           device_wait_for_event(stream, stream->event_count - 1, DEVICE_WAIT_SPIN, err);
}

static bool is_host_accessible(const struct device_memory *memory)
{
    return memory->kind != MEMORY_DEVICE || memory->device->backend == BACKEND_HOST;
}

[[nodiscard]] static bool ensure_staging_buffer(struct device_stream *stream, struct error *err)
{
    return stream->staging_buffer.device ||
           device_allocate_memory(stream->device, MEMORY_PINNED, STAGING_BUFFER_SIZE, &stream->staging_buffer, err);
}

bool device_fill_pattern(struct device_stream *stream, struct device_buffer_ref buffer, uint64_t key, uint64_t offset,
                         size_t size, struct error *err)
{
    if (is_host_accessible(buffer.memory)) {
        pattern_fill_buffer(key, offset, buffer.memory->data + buffer.offset, size);
        return true;
    }
    if (!ensure_staging_buffer(stream, err))
        return false;
    for (size_t chunk_size; size > 0; size -= chunk_size, offset += chunk_size, buffer.offset += chunk_size) {
        chunk_size = MIN(size, STAGING_BUFFER_SIZE);
        pattern_fill_buffer(key, offset, stream->staging_buffer.data, chunk_size);
        if (!device_enqueue_copy(stream, buffer, (struct device_buffer_ref){&stream->staging_buffer}, chunk_size,
                                 err) ||
            !device_synchronize_stream(stream, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool verify_host_buffer(const char *data, enum verify_mode mode, uint64_t key, uint64_t offset,
                                             size_t size, struct error *err)
{
    uint64_t mismatch_offset;
    return pattern_verify_buffer(mode, key, offset, data, size, &mismatch_offset) ||
           raise_error(err, "data mismatch at byte offset %" PRIu64, mismatch_offset);
}

bool device_verify_pattern(struct device_stream *stream, struct device_buffer_ref buffer, enum verify_mode mode,
                           uint64_t key, uint64_t offset, size_t size, struct error *err)
{
    if (mode == VERIFY_OFF)
        return true;
    if (is_host_accessible(buffer.memory))
        return verify_host_buffer(buffer.memory->data + buffer.offset, mode, key, offset, size, err);
    if (!ensure_staging_buffer(stream, err))
        return false;
    for (size_t chunk_size; size > 0; size -= chunk_size, offset += chunk_size, buffer.offset += chunk_size) {
        chunk_size = MIN(size, STAGING_BUFFER_SIZE);
        if (!device_enqueue_copy(stream, (struct device_buffer_ref){&stream->staging_buffer}, buffer, chunk_size,
                                 err) ||
            !device_synchronize_stream(stream, err) ||
            !verify_host_buffer(stream->staging_buffer.data, mode, key, offset, chunk_size, err))
            return false;
    }
    return true;
}
