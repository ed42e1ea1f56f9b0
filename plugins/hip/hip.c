// AMD GPUs, through HIP. hipDeviceProp_t is never used, since its layout changes between releases.
#include "base/memory.h"
#include "machine/device_backend.h"
#include "machine/plugin.h"

#include <hip/hip_runtime_api.h>

PLUGIN_DECLARE();

[[nodiscard]] static bool check_hip_result(hipError_t result, const char *call_name, struct error *err)
{
    if (result == hipErrorOutOfMemory)
        return raise_usage_error(err, "%s failed: hipErrorOutOfMemory; reduce --size", call_name);
    if (result == hipErrorNoDevice)
        return raise_usage_error(err, "the driver reports no GPU; check rocm-smi, HIP_VISIBLE_DEVICES and the "
                                      "permissions of /dev/kfd");
    if (result == hipErrorInsufficientDriver)
        return raise_usage_error(err, "the driver is too old for this ROCm; update it");
    return result == hipSuccess ||
           raise_error(err, "%s failed: %s (HIP error %d)", call_name, hipGetErrorString(result), (int)result);
}

#define CALL(function, ...) check_hip_result(function(__VA_ARGS__), #function, err)

[[nodiscard]] static bool list_gpus(struct device **devices, size_t *count, struct error *err)
{
    int gpu_count;
    if (!CALL(hipGetDeviceCount, &gpu_count))
        return false;
    for (int index = 0; index < gpu_count; index++) {
        struct device *device = APPEND(*devices, *count);
        size_t memory_size;
        if (!CALL(hipDeviceGetName, device->name, sizeof device->name, index) ||
            !CALL(hipDeviceGetPCIBusId, device->pci_address, sizeof device->pci_address, index) ||
            !CALL(hipDeviceTotalMem, &memory_size, index))
            return false;
        device->index = index;
        device->memory_size = (int64_t)memory_size;
    }
    return true;
}

[[nodiscard]] static bool make_device_current(struct device *device, struct error *err)
{
    static thread_local const struct device *current_device;
    bool ok = current_device == device || CALL(hipSetDevice, device->index);
    current_device = ok ? device : nullptr;
    return ok;
}

[[nodiscard]] static bool open_gpu(struct device *device, struct error *err)
{
    size_t available = 0, total = 0;
    bool ok = make_device_current(device, err) && CALL(hipMemGetInfo, &available, &total);
    device->max_allocation_size = (int64_t)available;
    device->used_bytes = (int64_t)(total - available);
    return ok;
}

[[nodiscard]] static bool allocate_device_memory(struct device_memory *memory, struct error *err)
{
    return make_device_current(memory->device, err) && CALL(hipMalloc, (void **)&memory->data, memory->size);
}

static void free_device_memory(struct device_memory *memory)
{
    hipFree(memory->data);
}

[[nodiscard]] static bool pin_host_memory(const struct device_memory *memory, struct error *err)
{
    return make_device_current(memory->device, err) &&
           CALL(hipHostRegister, memory->data, memory->size, hipHostRegisterPortable);
}

static void unpin_host_memory(const struct device_memory *memory)
{
    hipHostUnregister(memory->data);
}

[[nodiscard]] static bool enable_peer_access(struct device *device, struct device *peer, enum link_type *link,
                                             struct error *err)
{
    int can_access_peer;
    if (!make_device_current(device, err) ||
        !CALL(hipDeviceCanAccessPeer, &can_access_peer, device->index, peer->index))
        return false;
    *link = can_access_peer ? LINK_OTHER : LINK_STAGED; // the KFD topology provides the link type
    hipError_t result = can_access_peer ? hipDeviceEnablePeerAccess(peer->index, 0) : hipSuccess;
    return result == hipErrorPeerAccessAlreadyEnabled || check_hip_result(result, "hipDeviceEnablePeerAccess", err);
}

struct hip_stream_state {
    hipStream_t stream;
    hipEvent_t events[];
};

[[nodiscard]] static bool open_stream(struct device_stream *stream, struct error *err)
{
    struct hip_stream_state *state = stream->handle =
        xcalloc(1, sizeof *state + stream->event_count * sizeof *state->events);
    if (!make_device_current(stream->device, err) ||
        !CALL(hipStreamCreateWithFlags, &state->stream, hipStreamNonBlocking))
        return false;
    for (int event_index = 0; event_index < stream->event_count; event_index++)
        if (!CALL(hipEventCreate, &state->events[event_index]))
            return false;
    return true;
}

static void close_stream(struct device_stream *stream)
{
    struct hip_stream_state *state = stream->handle;
    for (int event_index = 0; event_index < stream->event_count && state->events[event_index]; event_index++)
        hipEventDestroy(state->events[event_index]);
    if (state->stream)
        hipStreamDestroy(state->stream);
    free(state);
}

[[nodiscard]] static bool enqueue_copy(struct device_stream *stream, struct device_buffer_ref destination,
                                       struct device_buffer_ref source, size_t size, struct error *err)
{
    const struct hip_stream_state *state = stream->handle;
    char *destination_address = destination.memory->data + destination.offset,
         *source_address = source.memory->data + source.offset;
    if (!make_device_current(stream->device, err))
        return false;
    if (destination.memory->kind == source.memory->kind)
        return CALL(hipMemcpyPeerAsync, destination_address, destination.memory->device->index, source_address,
                    source.memory->device->index, size, state->stream);
    return CALL(hipMemcpyAsync, destination_address, source_address, size,
                destination.memory->kind == MEMORY_DEVICE ? hipMemcpyHostToDevice : hipMemcpyDeviceToHost,
                state->stream);
}

[[nodiscard]] static bool record_event(struct device_stream *stream, int event_index, struct error *err)
{
    const struct hip_stream_state *state = stream->handle;
    return make_device_current(stream->device, err) && CALL(hipEventRecord, state->events[event_index], state->stream);
}

[[nodiscard]] static bool query_event(struct device_stream *stream, int event_index, bool *is_complete,
                                      struct error *err)
{
    const struct hip_stream_state *state = stream->handle;
    hipError_t result = hipEventQuery(state->events[event_index]);
    *is_complete = result == hipSuccess;
    return result == hipErrorNotReady || check_hip_result(result, "a copy", err);
}

[[nodiscard]] static bool get_elapsed_seconds(struct device_stream *stream, int start_event, int end_event,
                                              double *seconds, struct error *err)
{
    const struct hip_stream_state *state = stream->handle;
    float milliseconds = 0;
    bool ok = CALL(hipEventElapsedTime, &milliseconds, state->events[start_event], state->events[end_event]);
    *seconds = milliseconds / 1e3;
    return ok;
}

PLUGIN_EXPORT const struct device_operations iohop_device = {
    .list_devices = list_gpus,
    .open_device = open_gpu,
    .make_current = make_device_current,
    .allocate_memory = allocate_device_memory,
    .free_memory = free_device_memory,
    .pin_memory = pin_host_memory,
    .unpin_memory = unpin_host_memory,
    .enable_peer_access = enable_peer_access,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .enqueue_copy = enqueue_copy,
    .record_event = record_event,
    .query_event = query_event,
    .get_elapsed_seconds = get_elapsed_seconds,
};
