// A mock for libcuda.so.1. A context is its GPU's number plus one.
#include "sim.h"

#include "base/memory.h"

#include <cuda.h>
#include <stdio.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendor's names differ

static bool is_initialized;

static int get_context_gpu(CUcontext context)
{
    return (int)(intptr_t)context - 1;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = sim_has_fault("old-driver") ? 10020 : CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    SIM_REQUIRE(flags == 0);
    sim_hang_on_fault("hang-start");
    is_initialized = sim_count_gpus() > 0;
    return is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString([[maybe_unused]] CUresult error, const char **text)
{
    *text = "simulated";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    SIM_REQUIRE(is_initialized);
    *count = sim_count_gpus();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    SIM_REQUIRE(is_initialized && ordinal < sim_count_gpus());
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, [[maybe_unused]] CUdevice device)
{
    snprintf(name, size, "Mock CUDA GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *address, int size, CUdevice device)
{
    snprintf(address, size, "%s", sim_get_pci_address(device));
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, [[maybe_unused]] CUdevice device)
{
    *bytes = SIM_MEMORY_SIZE;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (device == 0 && (sim_has_fault("exclusive-first") || sim_has_fault("full-first")))
        return sim_has_fault("full-first") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_DEVICE_UNAVAILABLE;
    *context = (CUcontext)(intptr_t)(device + 1);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    sim_current_gpu = get_context_gpu(context);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    SIM_REQUIRE(sim_current_gpu >= 0);
    *available = sim_get_free_bytes(sim_current_gpu);
    *total = (size_t)SIM_MEMORY_SIZE * (sim_has_fault("busy-first") && sim_current_gpu == 0 ? 16 : 1);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    *address = (CUdeviceptr)sim_allocate_memory(size);
    return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostRegister(void *address, size_t size, [[maybe_unused]] unsigned flags)
{
    return sim_pin_memory(address, size) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

// For bench/gpu/bare_cuda.c, which never frees it.
CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    *address = xcalloc(1, size);
    return cuMemHostRegister(*address, size, flags);
}

CUresult cuMemFree(CUdeviceptr address)
{
    SIM_REQUIRE(sim_current_gpu >= 0);
    sim_free_memory((void *)address);
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address)
{
    SIM_REQUIRE(sim_current_gpu >= 0);
    sim_unpin_memory(address);
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute([[maybe_unused]] const void *value, [[maybe_unused]] CUpointer_attribute attribute,
                               CUdeviceptr address)
{
    sim_get_backing_memory((void *)address, 1, &(int){});
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer)
{
    *can_access = device != peer && !sim_has_fault("no-peers");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, [[maybe_unused]] CUdevice source,
                                 [[maybe_unused]] CUdevice destination)
{
    SIM_REQUIRE(attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
    *value = sim_has_fault("nvlink");
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, [[maybe_unused]] unsigned flags)
{
    if (sim_has_fault("too-many-peers"))
        return CUDA_ERROR_TOO_MANY_PEERS;
    return sim_enable_peer_access(get_context_gpu(peer)) ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    SIM_REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    *stream = (CUstream)sim_create_stream();
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    sim_destroy_stream((void *)stream);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    SIM_REQUIRE(!(flags & CU_EVENT_DISABLE_TIMING));
    *event = (CUevent)sim_create_event();
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    sim_destroy_event((void *)event);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr destination, const void *source, size_t size, CUstream stream)
{
    sim_enqueue_copy((void *)stream, (void *)destination, sim_current_gpu, source, SIM_HOST, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *destination, CUdeviceptr source, size_t size, CUstream stream)
{
    sim_enqueue_copy((void *)stream, destination, SIM_HOST, (void *)source, sim_current_gpu, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *shape, CUstream stream)
{
    SIM_REQUIRE(shape->srcMemoryType == CU_MEMORYTYPE_DEVICE && shape->dstMemoryType == CU_MEMORYTYPE_HOST &&
                shape->srcXInBytes + shape->WidthInBytes <= shape->srcPitch && shape->dstPitch == shape->WidthInBytes);
    sim_enqueue_gather((void *)stream, shape->dstHost, (char *)shape->srcDevice + shape->srcXInBytes,
                       shape->WidthInBytes, shape->srcPitch, shape->Height);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr destination, CUcontext to_context, CUdeviceptr source, CUcontext from_context,
                           size_t size, CUstream stream)
{
    sim_enqueue_copy((void *)stream, (void *)destination, get_context_gpu(to_context), (void *)source,
                     get_context_gpu(from_context), size);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    sim_record_event((void *)event, (void *)stream);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    return sim_query_event((void *)event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

// Only under the name that every driver has.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent first, CUevent last)
{
    *milliseconds = sim_get_elapsed_milliseconds((void *)first, (void *)last);
    return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
