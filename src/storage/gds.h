// The GPUDirect Storage interface that the cufile plug-in exports as `iohop_gds`. Every call requires a current GPU
// context in the calling thread. Errors state only the cause.
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

// A queued request must not be moved or modified until it completes.
struct gds_request {
    void *file;
    char *buffer; // base address of the registered device buffer
    off_t buffer_offset, file_offset;
    size_t size;
    bool write;
    ssize_t result; // bytes transferred, or a negative code for set_error
};

// Process-wide request counts by route.
struct gds_route_counts {
    uint64_t nvidia_fs, p2pdma, posix;
    uint64_t unaligned; // the subset that was staged through an intermediate buffer
};

struct gds_operations {
    bool (*open_driver)(struct error *err);
    bool (*register_file)(int fd, void **file, struct error *err);
    void (*deregister_file)(void *file);
    bool (*register_buffer)(char *buffer, size_t size, struct error *err);
    void (*deregister_buffer)(char *buffer);
    void (*set_error)(ssize_t code, struct error *err);

    void (*transfer)(struct gds_request *request);

    bool (*open_batch)(int depth, void **batch, struct error *err);
    void (*close_batch)(void *batch);
    // Requires that every request of the previous batch has completed.
    bool (*submit_batch)(void *batch, struct gds_request **requests, int count, struct error *err);
    // Waits for at most 0.1 s. Returns the number of completed requests, or -1.
    int (*reap_batch)(void *batch, struct gds_request **completed, int max_count, struct error *err);

    // `stream` is the `native` handle of a device_stream.
    bool (*register_stream)(void *stream, bool aligned, struct error *err);
    void (*deregister_stream)(void *stream);
    bool (*enqueue_request)(void *stream, struct gds_request *request, struct error *err);

    // Optional. If libcufile has no statistics, read_counts leaves `counts` unchanged. No I/O may be in flight.
    void (*set_counting)(bool enabled); // enabling resets the counts
    void (*read_counts)(struct gds_route_counts *counts);
};
