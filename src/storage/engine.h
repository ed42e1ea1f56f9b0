// An engine only transfers bytes between a worker's buffers and its file. The worker generates and verifies the data,
// controls the page cache and measures the time. This header is all that a plug-in's engine sees.
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

enum io_fill : int { FILL_UNSET = -1, FILL_OFF, FILL_ON, FILL_AUTO };

// Constant during a trial.
struct engine_config {
    const struct group *group;
    int depth;
    bool is_read_only, is_direct, is_scattered;
    bool is_shared_file; // all ranks of `group` access one file

    // For ENGINE_MPI and ENGINE_OWN_FORMAT. A size is 0 if its option is not set.
    bool collective, collective_metadata;
    enum io_fill fill;
    const char *const *hints; // "KEY=VALUE", null-terminated; or null
    uint64_t dataset_count, dataset_bytes, width, chunk, alignment, threshold;
};

// What is known about all requests of one worker's pass.
struct io_geometry {
    uint64_t end;            // no request extends past this offset
    uint64_t alignment_bits; // a power of two that divides this value divides every offset and size

    // A tiled request consists of rows of `row_size` bytes, `row_pitch` bytes apart. Both are 0 without tiles.
    uint64_t row_size, row_pitch;

    // If the workers' blocks alternate, this worker has `size` of every `pitch` bytes from `offset`. Otherwise all 0.
    struct io_interleaving {
        uint64_t offset, size, pitch;
    } interleaving;
};

// What an engine reports about itself. It is read after detach, so its strings must be interned.
struct engine_details {
    const char *note;
    bool can_register, registered_buffers, registered_files;
    const char *mpi_version;
    size_t hint_count;
    struct engine_hint {
        const char *key, *value;
    } *hints; // in effect; the worker frees the array
    const char *hdf5_version, *why_not_collective;
    int64_t hdf5_alignment;
};

struct io_request {
    char *data;
    uint64_t offset;
    size_t size;
    bool write;
    ssize_t result; // set by reap: bytes transferred, or a negated errno
};

// Per-worker context that is passed to every engine operation.
struct io_channel {
    const struct engine_config *config;
    const struct io_params *gpu_params; // only for the built-in GPU engines; opaque and null for a plug-in
    struct engine_details *details;
    char *buffers; // every request's data lies within these
    size_t buffers_size;
    void *state; // private to the engine: state_size zeroed bytes

    // Valid from open to close.
    const struct io_geometry *geometry;
    const char *path;
    int fd; // from the target, with O_DIRECT and readahead set according to `config`

    // Arguments for the open operation of an ENGINE_MPI engine.
    bool is_new_file; // the file has no data to preserve, so the library may recreate it
    const char *library_path;
};

enum engine_capability : uint32_t {
    ENGINE_DIRECT = 1 << 0,             // supports O_DIRECT
    ENGINE_ASYNC_NEEDS_DIRECT = 1 << 1, // is asynchronous only with O_DIRECT
    ENGINE_FIXED_FILE_SIZE = 1 << 2,    // cannot extend a file
    ENGINE_NO_FILE = 1 << 3,            // transfers no data
    ENGINE_MPI = 1 << 4,                // opens the file itself, collectively if the ranks share it
    ENGINE_OWN_FORMAT = 1 << 5,         // adds metadata, so file offsets differ from request offsets
    ENGINE_HOST_COPY = 1 << 6,          // a GPU engine whose requests also have their data in host memory
};

// MPI counts are ints, and libraries have bugs near INT_MAX, so an ENGINE_MPI engine splits a larger request into calls
// of this size.
constexpr int MAX_BYTES_PER_CALL = 1 << 30;

// All operations are optional, except that an engine has either transfer, or submit and reap. Engine errors state only
// the cause; the worker adds the operation and the path.
struct engine {
    uint32_t abi_version; // in a plug-in, ENGINE_ABI_VERSION; always the first member
    uint32_t capabilities;
    size_t state_size;

    // Fails if the host does not support the engine.
    bool (*check_available)(struct error *err);

    // Called once per trial and worker, on the worker's thread. detach also follows a failed attach.
    bool (*attach)(struct io_channel *channel, struct error *err);
    void (*detach)(struct io_channel *channel);

    // Called for each file of each pass.
    bool (*open)(struct io_channel *channel, struct error *err);
    bool (*close)(struct io_channel *channel, struct error *err);

    // Transfers up to request->size bytes. Returns the byte count, or -1.
    ssize_t (*transfer)(struct io_channel *channel, const struct io_request *request, struct error *err);

    // Transfers a complete tiled request. Without it, the worker calls transfer for each row.
    bool (*transfer_tile)(struct io_channel *channel, const struct io_request *request, struct error *err);

    // submit queues a request. reap starts the queued requests, waits for at least one completion, and returns the
    // number stored in `completed`, or -1. start_queued starts as many as it can without waiting.
    void (*submit)(struct io_channel *channel, struct io_request *request);
    void (*start_queued)(struct io_channel *channel);
    int (*reap)(struct io_channel *channel, struct io_request **completed, struct error *err);

    // Generate and verify a request's data, for engines whose buffers are in GPU memory. The attach operation of such
    // an engine sets channel->buffers.
    bool (*fill_request)(const struct io_channel *channel, const struct io_request *request, uint64_t key,
                         struct error *err);
    bool (*verify_request)(const struct io_channel *channel, const struct io_request *request, uint64_t key,
                           struct error *err);

    // Makes the writes durable, where fdatasync on channel->fd would not.
    bool (*sync)(struct io_channel *channel, struct error *err);
};

// Increment this with every change to the types above. A plug-in of another version is refused.
constexpr uint32_t ENGINE_ABI_VERSION = 1;
static_assert(ENGINE_ABI_VERSION == 1 && sizeof(struct engine_config) == 80 && sizeof(struct io_geometry) == 56 &&
                  sizeof(struct engine_details) == 64 && sizeof(struct io_request) == 40 &&
                  sizeof(struct io_channel) == 80 && sizeof(struct engine) == 120,
              "the engine interface changed: increment ENGINE_ABI_VERSION, and record its sizes here");

// Returns row `row` of a tiled request, or the entire request if it is not tiled.
static inline struct io_request io_request_get_row(const struct io_request *request, const struct io_geometry *geometry,
                                                   size_t row)
{
    if (!geometry->row_size)
        return *request;
    return (struct io_request){request->data + row * geometry->row_size, request->offset + row * geometry->row_pitch,
                               geometry->row_size, request->write};
}
