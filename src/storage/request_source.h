// A request source decides what a worker transfers. A pass has one generator, which fills a batch of requests, and then
// any number of filters, each of which changes some members of that batch. request_stream.c lists them.
#pragma once

#include "storage/io_params.h"

constexpr int NO_OBJECT = -1;
constexpr size_t END_OF_PASS = SIZE_MAX;

struct source_request {
    uint64_t offset, size; // `size` is at most params->size
    uint64_t start_ns;     // in the pass's measured time; latency counts from it. 0: as soon as possible
    int object;            // a file number; see get_object
    bool write;
    bool keeps_data; // a write of the data that reads expect there; false unless a filter sets it
};

// One worker's pass.
struct source_pass {
    const struct io_params *params;
    void *context;                  // of a job that brings its own generator
    int worker_index, worker_count; // among the workers of all ranks
    int object;                     // the file that is open when the pass begins, or NO_OBJECT
    uint64_t seed;                  // equal on all workers
    uint64_t deadline_ns;           // of the current sample, by clock_get_fast_ns()

    // Set by begin_pass.
    uint64_t request_count;
    struct io_geometry geometry;
};

// The `state` of each operation is private to the source and the worker: state_size bytes, zeroed before the trial.
struct request_source {
    bool is_filter;
    bool is_scattered; // readahead would prefetch the data of much later requests
    size_t state_size;

    bool (*applies_to)(const struct io_params *params);

    // Untimed, and optional for a filter.
    void (*begin_pass)(struct source_pass *pass, void *state);

    // Timed. Fills or changes the `count` requests that start at `first_index` in the pass. Calls are in order.
    void (*next_requests)(const struct source_pass *pass, void *state, uint64_t first_index,
                          struct source_request *requests, size_t count);

    // Optional. The worker issued the first `issued_count` requests.
    void (*end_pass)(const struct source_pass *pass, uint64_t issued_count);

    // The operations below are optional, and only for a generator.

    // Its presence means that the pass spans many objects, and begins with none open. The worker opens each at its
    // first request, and syncs and closes it before the next, all timed. A read that reaches the returned size is
    // complete, so a direct request may be rounded up.
    uint64_t (*get_object_size)(const struct source_pass *pass, void *state, int object);

    // Untimed, with get_object_size. Returns the object at `index` among those that this worker evicts, and for
    // WRITES_APPEND truncates, before the pass; or NO_OBJECT after the last.
    int (*get_object)(const struct source_pass *pass, void *state, uint64_t index);

    // Timed. Replaces next_requests where requests depend on the completion of earlier ones, at a queue depth of 1.
    // Returns their count; 0 if none became ready within a fraction of a second, or by the deadline; or END_OF_PASS.
    size_t (*await_requests)(const struct source_pass *pass, void *state, struct source_request *requests,
                             size_t capacity);

    // Timed. Receives each completed read, in place of the verification of its pattern.
    bool (*consume_read)(const struct source_pass *pass, void *state, int object, const struct io_channel *channel,
                         const struct io_request *request, struct error *err);
};

// Makes `request` an unscheduled one for the pass's own file. Returning a struct would stall on store forwarding.
static inline void source_init_request(const struct source_pass *pass, struct source_request *request, uint64_t offset,
                                       uint64_t size)
{
    request->offset = offset;
    request->size = size;
    request->start_ns = 0;
    request->object = pass->object;
    request->write = pass->params->op == OP_WRITE;
}
