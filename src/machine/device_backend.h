// The interface that a GPU backend implements. Each vendor's is a plug-in; `host` is built in, and its devices are the
// NUMA nodes.
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "machine/link.h"
#include "machine/pci.h"

#include <stddef.h>

enum device_backend : int { BACKEND_UNSET = -1, BACKEND_CUDA, BACKEND_HIP, BACKEND_OPENCL, BACKEND_HOST };

struct device {
    // Set by list_devices:
    int index;
    char name[128];
    char pci_address[PCI_ADDRESS_SIZE]; // or ""
    bool is_cpu;
    int64_t memory_size;
    // Set by open_device:
    int64_t max_allocation_size;
    int64_t used_bytes; // by all processes; 0 if unknown
    void *handle;       // with cuda, the CUcontext

    enum device_backend backend;
    const char *label; // "GPU 3", "CPU device 0" or "node 1"
    const struct device_operations *operations;
    bool is_open;
    bool is_busy;       // other processes were using it when it was opened
    bool has_timed_out; // if set, no further calls are made, not even to free memory
};

enum memory_kind : int {
    MEMORY_DEVICE,
    MEMORY_PINNED,  // on the host, page-aligned, on the allocating thread's NUMA node
    MEMORY_PAGEABLE // the same, but not pinned
};

struct device_memory {
    struct device *device;
    enum memory_kind kind;
    size_t size;
    char *data; // for MEMORY_DEVICE, the device address, or null if the backend exposes none
    void *handle;
};

// Copies run in the order enqueued. An event is enqueued between them, and timestamped by the device's clock. A
// stream's events are indexed from 0.
struct device_stream {
    struct device *device;
    int event_count;
    void *handle;
    void *native_stream;                 // with cuda, the CUstream
    uint64_t last_busy_ns;               // clock_get_ns() of the last poll that found work pending
    struct device_memory staging_buffer; // host memory through which device memory is filled and verified
};

// An offset into memory of any kind.
struct device_buffer_ref {
    const struct device_memory *memory;
    size_t offset;
};

// `count` rows of `width` bytes, starting `pitch` bytes apart.
struct device_rows {
    size_t width, pitch, count;
};

// What a NIC needs to register device memory.
struct device_memory_export {
    void *address;
    int dmabuf_fd; // closed by the caller; -1 if the driver does not support dma-buf
};

// What a backend implements; a plug-in exports it as `iohop_device`.
struct device_operations {
    // Initializes the driver and lists its devices, GPUs first, in an array that is never freed.
    bool (*list_devices)(struct device **devices, size_t *count, struct error *err);
    bool (*open_device)(struct device *device, struct error *err);
    // Optional. Makes the device current in this thread.
    bool (*make_current)(struct device *device, struct error *err);

    // Sets `data` and `handle` of device memory, and of pinned memory if pin_memory is null. Out of memory is a usage
    // error.
    bool (*allocate_memory)(struct device_memory *memory, struct error *err);
    void (*free_memory)(struct device_memory *memory);
    // Optional. Pins a host buffer, whose huge pages let a drive transfer a request without splitting it.
    bool (*pin_memory)(const struct device_memory *memory, struct error *err);
    void (*unpin_memory)(const struct device_memory *memory);
    // Optional. Prepares device memory for access by other drivers, and requests a dma-buf for it.
    bool (*export_memory)(const struct device_memory *memory, int *dmabuf_fd, struct error *err);
    // Enables writes from `device` to the memory of `peer` if supported, and sets *link to the link type.
    bool (*enable_peer_access)(struct device *device, struct device *peer, enum link_type *link, struct error *err);

    bool (*open_stream)(struct device_stream *stream, struct error *err);
    void (*close_stream)(struct device_stream *stream);
    // Enqueues a copy between the host and the stream's device, or from that device to a peer.
    bool (*enqueue_copy)(struct device_stream *stream, struct device_buffer_ref destination,
                         struct device_buffer_ref source, size_t size, struct error *err);
    // Only with cuda. Enqueues a copy of strided `rows` of device memory to contiguous host memory.
    bool (*enqueue_gather)(struct device_stream *stream, struct device_buffer_ref destination,
                           struct device_buffer_ref source, struct device_rows rows, struct error *err);
    bool (*record_event)(struct device_stream *stream, int event_index, struct error *err);
    // Does not block.
    bool (*query_event)(struct device_stream *stream, int event_index, bool *is_complete, struct error *err);
    bool (*get_elapsed_seconds)(struct device_stream *stream, int start_event, int end_event, double *seconds,
                                struct error *err);
};

extern const struct device_operations host_device_operations;
