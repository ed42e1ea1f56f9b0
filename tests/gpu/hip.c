// A mock for libamdhip64. Unlike the real one, it gives a thread no device until it sets one.
#include "sim.h"

#include "base/memory.h"

#include <hip/hip_runtime_api.h>
#include <stdio.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendor's names differ

const char *hipGetErrorString([[maybe_unused]] hipError_t error)
{
    return "simulated";
}

hipError_t hipGetDeviceCount(int *count)
{
    sim_hang_on_fault("hang-start");
    *count = sim_count_gpus();
    return sim_has_fault("old-driver") ? hipErrorInsufficientDriver : *count == 0 ? hipErrorNoDevice : hipSuccess;
}

hipError_t hipDeviceGetName(char *name, int size, [[maybe_unused]] hipDevice_t device)
{
    snprintf(name, size, "Mock HIP GPU");
    return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char *address, int size, int device)
{
    snprintf(address, size, "%s", sim_get_pci_address(device));
    return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, [[maybe_unused]] hipDevice_t device)
{
    *bytes = SIM_MEMORY_SIZE;
    return hipSuccess;
}

hipError_t hipSetDevice(int device)
{
    SIM_REQUIRE(device >= 0 && device < sim_count_gpus());
    sim_current_gpu = device;
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *available, size_t *total)
{
    SIM_REQUIRE(sim_current_gpu >= 0);
    *available = sim_get_free_bytes(sim_current_gpu);
    *total = SIM_MEMORY_SIZE;
    return hipSuccess;
}

hipError_t hipMalloc(void **address, size_t size)
{
    *address = sim_allocate_memory(size);
    return *address ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipHostRegister(void *address, size_t size, [[maybe_unused]] unsigned flags)
{
    return sim_pin_memory(address, size) ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipFree(void *address)
{
    sim_free_memory(address);
    return hipSuccess;
}

hipError_t hipHostUnregister(void *address)
{
    sim_unpin_memory(address);
    return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int *can_access, int device, int peer)
{
    *can_access = device != peer && !sim_has_fault("no-peers");
    return hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peer, [[maybe_unused]] unsigned flags)
{
    return sim_enable_peer_access(peer) ? hipSuccess : hipErrorPeerAccessAlreadyEnabled;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags)
{
    SIM_REQUIRE(flags == hipStreamNonBlocking);
    *stream = (hipStream_t)sim_create_stream();
    return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream)
{
    sim_destroy_stream((void *)stream);
    return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t *event)
{
    *event = (hipEvent_t)sim_create_event();
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    sim_destroy_event((void *)event);
    return hipSuccess;
}

hipError_t hipMemcpyAsync(void *destination, const void *source, size_t size, hipMemcpyKind kind, hipStream_t stream)
{
    bool is_to_device = kind == hipMemcpyHostToDevice;
    SIM_REQUIRE(is_to_device || kind == hipMemcpyDeviceToHost);
    sim_enqueue_copy((void *)stream, destination, is_to_device ? sim_current_gpu : SIM_HOST, source,
                     is_to_device ? SIM_HOST : sim_current_gpu, size);
    return hipSuccess;
}

hipError_t hipMemcpyPeerAsync(void *destination, int to_device, const void *source, int from_device, size_t size,
                              hipStream_t stream)
{
    sim_enqueue_copy((void *)stream, destination, to_device, source, from_device, size);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    sim_record_event((void *)event, (void *)stream);
    return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event)
{
    return sim_query_event((void *)event) ? hipSuccess : hipErrorNotReady;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t first, hipEvent_t last)
{
    *milliseconds = sim_get_elapsed_milliseconds((void *)first, (void *)last);
    return hipSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
