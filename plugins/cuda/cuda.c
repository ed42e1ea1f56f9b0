// NVIDIA GPUs, through the driver API and each GPU's primary context.
#include "base/memory.h"
#include "machine/device_backend.h"
#include "machine/plugin.h"

#include <cuda.h>

// Newer toolkits map this name to a symbol that drivers before 12.8 do not export. Both have the same signature.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end); // NOLINT

#if CUDA_VERSION >= 11070
#pragma weak cuMemGetHandleForAddressRange // absent from older drivers
#endif

PLUGIN_DECLARE();

// CUresult values that the headers of CUDA 11.0 do not define.
constexpr int STUB_LIBRARY = 34;
constexpr int DEVICE_UNAVAILABLE = 46;

[[nodiscard]] static bool check_cuda_result(CUresult result, const char *call_name, struct error *err)
{
    const char *text = nullptr;
    switch ((int)result) {
    case CUDA_SUCCESS:
        return true;
    case CUDA_ERROR_OUT_OF_MEMORY:
        return raise_usage_error(err, "%s failed: CUDA_ERROR_OUT_OF_MEMORY; reduce --size", call_name);
    case CUDA_ERROR_NO_DEVICE:
        return raise_usage_error(err, "the driver reports no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    case STUB_LIBRARY:
        return raise_usage_error(err, "libcuda.so.1 is the toolkit's stub; remove its directory from LD_LIBRARY_PATH");
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return raise_usage_error(err, "the versions of libcuda.so.1 and the kernel driver differ; reboot, or "
                                      "reinstall the driver");
    default:
        cuGetErrorString(result, &text);
        return raise_error(err, "%s failed: %s (CUDA error %d)", call_name, text ?: "unknown", (int)result);
    }
}

#define CALL(function, ...) check_cuda_result(function(__VA_ARGS__), #function, err)

[[nodiscard]] static bool read_device_properties(struct device *device, struct error *err)
{
    CUdevice gpu;
    size_t memory_size;
    if (!CALL(cuDeviceGet, &gpu, device->index) || !CALL(cuDeviceGetName, device->name, sizeof device->name, gpu) ||
        !CALL(cuDeviceGetPCIBusId, device->pci_address, sizeof device->pci_address, gpu) ||
        !CALL(cuDeviceTotalMem, &memory_size, gpu))
        return false;
    device->memory_size = (int64_t)memory_size;
    return true;
}

[[nodiscard]] static bool list_gpus(struct device **devices, size_t *count, struct error *err)
{
    constexpr int MIN_DRIVER_VERSION = 11000;
    int version, gpu_count;
    if (!CALL(cuDriverGetVersion, &version))
        return false;
    if (version < MIN_DRIVER_VERSION)
        return raise_usage_error(err, "the driver is too old: it supports CUDA %d.%d, but %d.0 is required; update it",
                                 version / 1000, version % 1000 / 10, MIN_DRIVER_VERSION / 1000);
    // Use nvidia-smi's order, unless a scheduler has selected GPUs by their indices in the default order.
    if (!getenv("CUDA_VISIBLE_DEVICES"))
        setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
    bool ok = CALL(cuInit, 0) && CALL(cuDeviceGetCount, &gpu_count);
    for (int index = 0; ok && index < gpu_count; index++) {
        struct device *device = APPEND(*devices, *count);
        device->index = index;
        ok = read_device_properties(device, err);
    }
    return ok;
}

static thread_local const struct device *current_device;

[[nodiscard]] static bool make_device_current(struct device *device, struct error *err)
{
    if (current_device != device && !CALL(cuCtxSetCurrent, device->handle))
        return false;
    current_device = device;
    return true;
}

[[nodiscard]] static bool open_gpu(struct device *device, struct error *err)
{
    CUdevice gpu;
    size_t available, total;
    if (!CALL(cuDeviceGet, &gpu, device->index))
        return false;
    CUresult result = cuDevicePrimaryCtxRetain((CUcontext *)&device->handle, gpu);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return raise_usage_error(
            err, "other processes have exhausted its memory (CUDA_ERROR_OUT_OF_MEMORY); see nvidia-smi");
    if ((int)result == DEVICE_UNAVAILABLE)
        return raise_usage_error(err,
                                 "another process has exclusive use of it, or its compute mode prohibits access; see "
                                 "nvidia-smi");
    if (!check_cuda_result(result, "cuDevicePrimaryCtxRetain", err) || !make_device_current(device, err) ||
        !CALL(cuMemGetInfo, &available, &total))
        return false;
    device->max_allocation_size = (int64_t)available;
    device->used_bytes = (int64_t)(total - available);
    return true;
}

// Other drivers map GPU memory in pages of this size, so allocations are aligned and padded to it.
constexpr int GPU_PAGE_SIZE = 64 * KIB;

// The driver packs small allocations into shared pages.
[[nodiscard]] static bool allocate_device_memory(struct device_memory *memory, struct error *err)
{
    CUdeviceptr address = 0;
    bool ok = make_device_current(memory->device, err) &&
              CALL(cuMemAlloc, &address, roundup(memory->size, GPU_PAGE_SIZE) + GPU_PAGE_SIZE);
    memory->handle = (void *)address;
    memory->data = (char *)roundup(address, GPU_PAGE_SIZE);
    return ok;
}

static void free_device_memory(struct device_memory *memory)
{
    if (make_device_current(memory->device, IGNORE_ERROR))
        cuMemFree((CUdeviceptr)memory->handle);
}

[[nodiscard]] static bool pin_host_memory(const struct device_memory *memory, struct error *err)
{
    return make_device_current(memory->device, err) && CALL(cuMemHostRegister, memory->data, memory->size,
                                                            CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
}

static void unpin_host_memory(const struct device_memory *memory)
{
    if (make_device_current(memory->device, IGNORE_ERROR))
        cuMemHostUnregister(memory->data);
}

// Without dma-buf support, the caller registers the memory by address, through nvidia-peermem.
[[nodiscard]] static bool export_device_memory(const struct device_memory *memory, int *dmabuf_fd, struct error *err)
{
    unsigned synchronous = 1; // otherwise another device could read the memory during a copy
    CUdeviceptr address = (CUdeviceptr)memory->data;
    if (!make_device_current(memory->device, err) ||
        !CALL(cuPointerSetAttribute, &synchronous, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address))
        return false;
#if CUDA_VERSION >= 11070
    if (cuMemGetHandleForAddressRange &&
        cuMemGetHandleForAddressRange(dmabuf_fd, address, roundup(memory->size, GPU_PAGE_SIZE),
                                      CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0) == CUDA_SUCCESS)
        return true;
#endif
    *dmabuf_fd = -1;
    return true;
}

// The driver does not report the link type, but only NVLink supports native atomics.
[[nodiscard]] static bool enable_peer_access(struct device *device, struct device *peer, enum link_type *link,
                                             struct error *err)
{
    CUdevice gpu, peer_gpu;
    int can_access_peer, has_native_atomics;
    *link = LINK_STAGED;
    if (!make_device_current(device, err) || !CALL(cuDeviceGet, &gpu, device->index) ||
        !CALL(cuDeviceGet, &peer_gpu, peer->index) || !CALL(cuDeviceCanAccessPeer, &can_access_peer, gpu, peer_gpu))
        return false;
    if (!can_access_peer)
        return true;
    if (!CALL(cuDeviceGetP2PAttribute, &has_native_atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, gpu,
              peer_gpu))
        return false;
    CUresult result = cuCtxEnablePeerAccess(peer->handle, 0);
    if (result == CUDA_ERROR_TOO_MANY_PEERS) // without an NVSwitch, a GPU has at most eight peers
        return true;
    *link = has_native_atomics ? LINK_NVLINK : LINK_PCIE;
    return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED || check_cuda_result(result, "cuCtxEnablePeerAccess", err);
}

static CUevent *get_event(const struct device_stream *stream, int event_index)
{
    return (CUevent *)stream->handle + event_index;
}

[[nodiscard]] static bool open_stream(struct device_stream *stream, struct error *err)
{
    stream->handle = xcalloc(stream->event_count, sizeof(CUevent));
    bool ok = make_device_current(stream->device, err) &&
              CALL(cuStreamCreate, (CUstream *)&stream->native_stream, CU_STREAM_NON_BLOCKING);
    for (int event_index = 0; ok && event_index < stream->event_count; event_index++)
        ok = CALL(cuEventCreate, get_event(stream, event_index), CU_EVENT_DEFAULT);
    return ok;
}

static void close_stream(struct device_stream *stream)
{
    (void)make_device_current(stream->device, IGNORE_ERROR);
    for (int event_index = 0; event_index < stream->event_count && *get_event(stream, event_index); event_index++)
        cuEventDestroy(*get_event(stream, event_index));
    if (stream->native_stream)
        cuStreamDestroy(stream->native_stream);
    free(stream->handle);
}

[[nodiscard]] static bool enqueue_copy(struct device_stream *stream, struct device_buffer_ref destination,
                                       struct device_buffer_ref source, size_t size, struct error *err)
{
    char *destination_address = destination.memory->data + destination.offset,
         *source_address = source.memory->data + source.offset;
    if (!make_device_current(stream->device, err))
        return false;
    if (source.memory->kind != MEMORY_DEVICE)
        return CALL(cuMemcpyHtoDAsync, (CUdeviceptr)destination_address, source_address, size, stream->native_stream);
    if (destination.memory->kind != MEMORY_DEVICE)
        return CALL(cuMemcpyDtoHAsync, destination_address, (CUdeviceptr)source_address, size, stream->native_stream);
    return CALL(cuMemcpyPeerAsync, (CUdeviceptr)destination_address, destination.memory->device->handle,
                (CUdeviceptr)source_address, source.memory->device->handle, size, stream->native_stream);
}

[[nodiscard]] static bool enqueue_gather(struct device_stream *stream, struct device_buffer_ref destination,
                                         struct device_buffer_ref source, struct device_rows rows, struct error *err)
{
    size_t column = source.offset % rows.pitch;
    CUDA_MEMCPY2D descriptor = {
        .srcMemoryType = CU_MEMORYTYPE_DEVICE,
        .srcDevice = (CUdeviceptr)source.memory->data + source.offset - column,
        .srcXInBytes = column,
        .srcPitch = rows.pitch,
        .dstMemoryType = CU_MEMORYTYPE_HOST,
        .dstHost = destination.memory->data + destination.offset,
        .dstPitch = rows.width,
        .WidthInBytes = rows.width,
        .Height = rows.count,
    };
    return make_device_current(stream->device, err) && CALL(cuMemcpy2DAsync, &descriptor, stream->native_stream);
}

[[nodiscard]] static bool record_event(struct device_stream *stream, int event_index, struct error *err)
{
    return make_device_current(stream->device, err) &&
           CALL(cuEventRecord, *get_event(stream, event_index), stream->native_stream);
}

[[nodiscard]] static bool query_event(struct device_stream *stream, int event_index, bool *is_complete,
                                      struct error *err)
{
    if (!make_device_current(stream->device, err))
        return false;
    CUresult result = cuEventQuery(*get_event(stream, event_index));
    *is_complete = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY || check_cuda_result(result, "a copy", err);
}

[[nodiscard]] static bool get_elapsed_seconds(struct device_stream *stream, int start_event, int end_event,
                                              double *seconds, struct error *err)
{
    float milliseconds = 0;
    bool ok = make_device_current(stream->device, err) &&
              CALL(cuEventElapsedTime, &milliseconds, *get_event(stream, start_event), *get_event(stream, end_event));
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
    .export_memory = export_device_memory,
    .enable_peer_access = enable_peer_access,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .enqueue_copy = enqueue_copy,
    .enqueue_gather = enqueue_gather,
    .record_event = record_event,
    .query_event = query_event,
    .get_elapsed_seconds = get_elapsed_seconds,
};
