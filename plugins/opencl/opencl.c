// Any OpenCL 1.2 device, each in its own context.
#include "base/memory.h"
#include "machine/device_backend.h"
#include "machine/plugin.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

PLUGIN_DECLARE();

constexpr int MAX_PLATFORMS = 16;
constexpr int MAX_DEVICES = 64;
constexpr int HUGE_PAGE_SIZE = 2 * MIB;

struct opencl_device_state {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue; // for commands outside any stream
};

struct opencl_stream_state {
    cl_command_queue command_queue;
    cl_event events[];
};

[[nodiscard]] static bool check_opencl_result(cl_int result, const char *call_name, struct error *err)
{
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_INVALID_BUFFER_SIZE)
        return raise_usage_error(err, "%s failed: out of memory; reduce --size", call_name);
    return result == CL_SUCCESS || raise_error(err, "%s failed with OpenCL error %d", call_name, result);
}

#define CALL(function, ...) check_opencl_result(function(__VA_ARGS__), #function, err)

// Uses the extension cl_khr_pci_bus_info, which older headers do not define. The query fails on devices without it.
static void read_pci_address(cl_device_id id, struct device *device)
{
    constexpr int PCI_BUS_INFO = 0x410F;
    struct {
        cl_uint domain, bus, device, function;
    } bus_info;
    if (!device->is_cpu && clGetDeviceInfo(id, PCI_BUS_INFO, sizeof bus_info, &bus_info, nullptr) == CL_SUCCESS)
        snprintf(device->pci_address, sizeof device->pci_address, "%04x:%02x:%02x.%x", bus_info.domain,
                 bus_info.bus & 0xff, bus_info.device & 0x1f, bus_info.function & 7);
}

[[nodiscard]] static bool read_device_properties(cl_device_id id, struct device *device, struct error *err)
{
    char name[1024];
    cl_ulong memory_size, max_allocation_size;
    if (!CALL(clGetDeviceInfo, id, CL_DEVICE_NAME, sizeof name, name, nullptr) ||
        !CALL(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory_size, &memory_size, nullptr) ||
        !CALL(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof max_allocation_size, &max_allocation_size,
              nullptr))
        return false;
    snprintf(device->name, sizeof device->name, "%.127s", name);
    device->memory_size = (int64_t)memory_size;
    device->max_allocation_size = (int64_t)max_allocation_size;
    struct opencl_device_state *device_state = device->handle = xcalloc(1, sizeof *device_state);
    device_state->id = id;
    read_pci_address(id, device);
    return true;
}

// A platform that fails, or has no device of `type`, is skipped so that the other platforms remain usable.
[[nodiscard]] static bool add_platform_devices(cl_platform_id platform, cl_device_type type, struct device **devices,
                                               size_t *count, struct error *err)
{
    cl_device_id ids[MAX_DEVICES];
    cl_uint device_count;
    if (clGetDeviceIDs(platform, type, MAX_DEVICES, ids, &device_count) != CL_SUCCESS)
        return true;
    for (cl_uint i = 0; i < MIN(device_count, MAX_DEVICES); i++) {
        struct device *device = APPEND(*devices, *count);
        *device = (struct device){(int)*count - 1, .is_cpu = type == CL_DEVICE_TYPE_CPU};
        if (!read_device_properties(ids[i], device, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool list_devices(struct device **devices, size_t *count, struct error *err)
{
    static const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count;
    cl_int result = clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (result == CL_PLATFORM_NOT_FOUND_KHR)
        return raise_usage_error(err, "no OpenCL driver is installed");
    bool ok = check_opencl_result(result, "clGetPlatformIDs", err);
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (cl_uint i = 0; ok && i < MIN(platform_count, MAX_PLATFORMS); i++)
            ok = add_platform_devices(platforms[i], types[type], devices, count, err);
    return ok;
}

[[nodiscard]] static bool create_command_queue(const struct opencl_device_state *device_state,
                                               cl_command_queue *command_queue, struct error *err)
{
    cl_int result;
    *command_queue = clCreateCommandQueue(device_state->context, device_state->id, CL_QUEUE_PROFILING_ENABLE, &result);
    return check_opencl_result(result, "clCreateCommandQueue", err);
}

[[nodiscard]] static bool open_device(struct device *device, struct error *err)
{
    struct opencl_device_state *device_state = device->handle;
    cl_int result;
    device_state->context = clCreateContext(nullptr, 1, &device_state->id, nullptr, nullptr, &result);
    return check_opencl_result(result, "clCreateContext", err) &&
           create_command_queue(device_state, &device_state->queue, err);
}

// Drivers pin CL_MEM_ALLOC_HOST_PTR buffers, and recognize them by their mapped address.
struct opencl_allocation {
    cl_mem buffer;
    void *mapped;
};

static void free_buffer(struct device_memory *memory)
{
    const struct opencl_device_state *device_state = memory->device->handle;
    struct opencl_allocation *allocation = memory->handle;
    if (allocation->mapped) {
        clEnqueueUnmapMemObject(device_state->queue, allocation->buffer, allocation->mapped, 0, nullptr, nullptr);
        clFinish(device_state->queue);
    }
    if (allocation->buffer)
        clReleaseMemObject(allocation->buffer);
    free(allocation);
}

[[nodiscard]] static bool allocate_buffer(struct device_memory *memory, struct error *err)
{
    const struct opencl_device_state *device_state = memory->device->handle;
    struct opencl_allocation *allocation = memory->handle = xcalloc(1, sizeof *allocation);
    bool pinned = memory->kind == MEMORY_PINNED;
    size_t page_size = memory->size >= MIB ? HUGE_PAGE_SIZE : (size_t)getpagesize();
    size_t size = pinned ? roundup(memory->size, page_size) + page_size : memory->size;
    cl_int result;
    allocation->buffer = clCreateBuffer(device_state->context, CL_MEM_READ_WRITE | (pinned ? CL_MEM_ALLOC_HOST_PTR : 0),
                                        size, nullptr, &result);
    if (result == CL_SUCCESS && pinned)
        allocation->mapped = clEnqueueMapBuffer(device_state->queue, allocation->buffer, CL_TRUE,
                                                CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, nullptr, nullptr, &result);
    memory->data = (char *)roundup((uintptr_t)allocation->mapped, page_size);
    if (memory->data && page_size == HUGE_PAGE_SIZE) // effective if the driver uses anonymous memory
        madvise(memory->data, roundup(memory->size, page_size), MADV_HUGEPAGE);
    if (result != CL_SUCCESS)
        free_buffer(memory);
    bool is_out_of_memory = result == CL_OUT_OF_RESOURCES || result == CL_OUT_OF_HOST_MEMORY;
    return check_opencl_result(is_out_of_memory ? CL_MEM_OBJECT_ALLOCATION_FAILURE : result, "an allocation", err);
}

[[nodiscard]] static bool enable_peer_access(struct device *, struct device *, enum link_type *link, struct error *)
{
    *link = LINK_STAGED;
    return true;
}

[[nodiscard]] static bool open_stream(struct device_stream *stream, struct error *err)
{
    struct opencl_stream_state *state = stream->handle =
        xcalloc(1, sizeof *state + stream->event_count * sizeof *state->events);
    return create_command_queue(stream->device->handle, &state->command_queue, err);
}

static void close_stream(struct device_stream *stream)
{
    struct opencl_stream_state *state = stream->handle;
    for (int event_index = 0; event_index < stream->event_count; event_index++)
        if (state->events[event_index])
            clReleaseEvent(state->events[event_index]);
    if (state->command_queue)
        clReleaseCommandQueue(state->command_queue);
    free(state);
}

static cl_mem get_cl_buffer(struct device_buffer_ref ref)
{
    return ((const struct opencl_allocation *)ref.memory->handle)->buffer;
}

// A copy between two buffers of one context would migrate both to one device, and so measure that device's local
// memory. Instead, map the source and write to the peer from the mapping.
[[nodiscard]] static bool copy_to_peer(cl_command_queue command_queue, struct device_buffer_ref destination,
                                       struct device_buffer_ref source, size_t size, struct error *err)
{
    const struct opencl_device_state *peer = destination.memory->device->handle;
    cl_int result;
    void *mapped = clEnqueueMapBuffer(command_queue, get_cl_buffer(source), CL_TRUE, CL_MAP_READ, source.offset, size,
                                      0, nullptr, nullptr, &result);
    if (!check_opencl_result(result, "clEnqueueMapBuffer", err))
        return false;
    bool ok = CALL(clEnqueueWriteBuffer, peer->queue, get_cl_buffer(destination), CL_FALSE, destination.offset, size,
                   mapped, 0, nullptr, nullptr) &&
              CALL(clFinish, peer->queue);
    return CALL(clEnqueueUnmapMemObject, command_queue, get_cl_buffer(source), mapped, 0, nullptr, nullptr) && ok;
}

[[nodiscard]] static bool enqueue_copy(struct device_stream *stream, struct device_buffer_ref destination,
                                       struct device_buffer_ref source, size_t size, struct error *err)
{
    const struct opencl_stream_state *state = stream->handle;
    if (source.memory->kind != MEMORY_DEVICE)
        return CALL(clEnqueueWriteBuffer, state->command_queue, get_cl_buffer(destination), CL_FALSE,
                    destination.offset, size, source.memory->data + source.offset, 0, nullptr, nullptr);
    if (destination.memory->kind != MEMORY_DEVICE)
        return CALL(clEnqueueReadBuffer, state->command_queue, get_cl_buffer(source), CL_FALSE, source.offset, size,
                    destination.memory->data + destination.offset, 0, nullptr, nullptr);
    return copy_to_peer(state->command_queue, destination, source, size, err);
}

// Commands are not guaranteed to start until the queue is flushed.
[[nodiscard]] static bool record_event(struct device_stream *stream, int event_index, struct error *err)
{
    struct opencl_stream_state *state = stream->handle;
    if (state->events[event_index])
        clReleaseEvent(state->events[event_index]);
    state->events[event_index] = nullptr;
    return CALL(clEnqueueMarkerWithWaitList, state->command_queue, 0, nullptr, &state->events[event_index]) &&
           CALL(clFlush, state->command_queue);
}

[[nodiscard]] static bool query_event(struct device_stream *stream, int event_index, bool *is_complete,
                                      struct error *err)
{
    const struct opencl_stream_state *state = stream->handle;
    cl_int status;
    if (!CALL(clGetEventInfo, state->events[event_index], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
              nullptr))
        return false;
    *is_complete = status == CL_COMPLETE;
    return status >= 0 || check_opencl_result(status, "a copy", err);
}

// Sets *seconds to 0 if the driver did not timestamp a marker; the caller then uses the host clock.
[[nodiscard]] static bool get_elapsed_seconds(struct device_stream *stream, int start_event, int end_event,
                                              double *seconds, struct error *err)
{
    const struct opencl_stream_state *state = stream->handle;
    cl_ulong start_ns = 0, end_ns = 0;
    cl_int result = clGetEventProfilingInfo(state->events[start_event], CL_PROFILING_COMMAND_END, sizeof start_ns,
                                            &start_ns, nullptr)
                        ?: clGetEventProfilingInfo(state->events[end_event], CL_PROFILING_COMMAND_END, sizeof end_ns,
                                                   &end_ns, nullptr);
    *seconds = result == CL_SUCCESS ? (double)(int64_t)(end_ns - start_ns) / 1e9 : 0;
    return result == CL_PROFILING_INFO_NOT_AVAILABLE || check_opencl_result(result, "clGetEventProfilingInfo", err);
}

PLUGIN_EXPORT const struct device_operations iohop_device = {
    .list_devices = list_devices,
    .open_device = open_device,
    .allocate_memory = allocate_buffer,
    .free_memory = free_buffer,
    .enable_peer_access = enable_peer_access,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .enqueue_copy = enqueue_copy,
    .record_event = record_event,
    .query_event = query_event,
    .get_elapsed_seconds = get_elapsed_seconds,
};
