// One worker's counters for a sample, and the test for the end of the sample:
//
//     for (uint64_t now = clock_get_fast_ns(); meter_should_continue(meter, now);) {
//         uint64_t before = now;
//         ...one operation...
//         now = clock_get_fast_ns();
//         meter_record_op(meter, bytes, now - before);
//     }
#pragma once

#include "base/clock.h"
#include "base/histogram.h"
#include "base/memory.h"
#include "base/rate_trace.h"
#include "machine/thread_pool.h"

struct [[gnu::aligned(CACHE_LINE_SIZE)]] meter {
    // Written by the workload.
    uint64_t op_count, byte_count;
    uint64_t pending_op_count; // included in op_count, but still in flight to the device
    uint64_t overhead_ns;      // spent generating and verifying data
    uint64_t max_stall_ns;     // the longest time without a completion; see meter_record_stall()
    uint64_t excluded_ns;      // subtracted from this sample's duration
    double device_seconds;     // if nonzero, this sample's duration by a device's clock, which replaces the host's
    double pass_fraction;      // completed so far; set only by workloads that are most accurate over complete passes
    bool pass_finished;        // this worker has finished its pass

    // Written by the trial runner. Timestamps come from clock_get_fast_ns().
    uint64_t op_limit; // a lockstep sample ends when op_count reaches this
    uint64_t next_check_ns, start_ns, deadline_ns;
    uint64_t traced_op_count;
    double traced_until, sample_offset_seconds; // in trial time: the samples' durations, concatenated
    double sample_seconds, seconds;             // this worker's time in this sample, and in all samples
    struct thread_pool *pool;                   // null in lockstep, where no worker may stop independently
    const struct thread_pool *workload_pool;    // runs the concurrent workloads; null if there is only one
    const struct group *group;                  // set only on the worker that polls for abort requests
    uint64_t next_abort_poll_ns;
    struct rate_trace trace;
    struct histogram latency;
};

// Updates the trace. Returns false at the deadline, after a failure of another worker or workload, or on a stop signal.
bool meter_check_stop_conditions(struct meter *meter, uint64_t now_ns);

static inline bool meter_should_continue(struct meter *meter, uint64_t now_ns)
{
    return (__builtin_expect(now_ns < meter->next_check_ns, 1) || meter_check_stop_conditions(meter, now_ns)) &&
           meter->op_count < meter->op_limit;
}

static inline void meter_record_op(struct meter *meter, uint64_t bytes, uint64_t latency_ns)
{
    meter->op_count++;
    meter->byte_count += bytes;
    histogram_add_value(&meter->latency, latency_ns);
}

// Records a time in which the worker waited and no operation completed, such as a sync.
static inline void meter_record_stall(struct meter *meter, uint64_t duration_ns)
{
    if (duration_ns > meter->max_stall_ns)
        meter->max_stall_ns = duration_ns;
}

// The runner calls these around each sample.
void meter_start_sample(struct meter *meter, double sample_offset_seconds, double max_seconds);
void meter_finish_sample(struct meter *meter, double seconds);
