// One thread's part of a flow: two buffers, and a stream of copies from one to the other.
#pragma once

#include "copy/flow.h"
#include "measure/meter.h"

struct copy_stream {
    const struct copy_flow *flow;
    struct device_memory local, remote; // on flow->device, and on the other endpoint
    struct device_stream queue, peer_queue;
    int64_t touched_bytes; // the prefix of the buffers that has been faulted in

    // Copies of `size` bytes cycle through the first `volume` bytes, with an event after every `batch_size` copies.
    int64_t size, volume, batch_size;
    uint64_t queued_count; // copies since the source was filled
    uint64_t key;
    struct histogram latency;         // of single synchronous copies
    _Atomic int64_t unreported_bytes; // completed since the last report of the rates

    struct copy_stream_time {
        double wall_seconds;
        bool clock_mismatch;
    } sample, measured;
};

[[nodiscard]] bool copy_stream_allocate_resources(struct copy_stream *stream, const struct copy_flow *flow,
                                                  int64_t capacity, bool pageable, struct error *err);
void copy_stream_release_resources(struct copy_stream *stream);

// Call before each measurement, with size, volume and key set. After at least min_copies copies and min_seconds, it
// measures the latency, which determines batch_size, and gives the source data that the destination has never
// contained.
[[nodiscard]] bool copy_stream_warm_up(struct copy_stream *stream, int64_t min_copies, double min_seconds,
                                       struct error *err);

// Keeps the queue full while `meter` runs, for at most `max_copies` copies, and times them with the device clock.
// Calls after_batch, unless it is null, whenever a batch has completed.
[[nodiscard]] bool copy_stream_run_sample(struct copy_stream *stream, struct meter *meter, uint64_t max_copies,
                                          void (*after_batch)(void *context), void *context, struct error *err);

// Keeps the link under load.
[[nodiscard]] bool copy_stream_enqueue_untimed_batch(struct copy_stream *stream, struct error *err);

// Verifies the range that has been copied since the source was filled.
[[nodiscard]] bool copy_stream_verify_destination(struct copy_stream *stream, enum verify_mode verify_mode,
                                                  struct error *err);
