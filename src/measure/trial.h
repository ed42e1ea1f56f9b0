// The trial runner. It times each workload in samples, each from a barrier until the slowest worker finishes, until the
// stopping rule is met. All ranks make the same decisions.
#pragma once

#include "base/rate_fall.h"
#include "base/steady_state.h"
#include "measure/meter.h"

struct workload {
    void *context;
    struct thread_pool *pool;
    const struct group *group;

    // Interdependent workers, as in collective I/O or a ping-pong, cannot each stop on their own clock. In lockstep, a
    // sample is instead a fixed operation count, equal for all workers.
    bool lockstep;
    double target_sample_seconds; // optional, in lockstep; also applies when measuring complete passes

    // Separates the sustained rate from an initial burst. run_sample must then call meter_record_stall().
    bool detects_rate_fall;

    // Timed. Continues the pass while meter_should_continue(), and sets meter->pass_finished at its end. All counted
    // operations must be complete on return.
    bool (*run_sample)(void *context, int worker_index, struct meter *meter, struct error *err);

    // Optional and untimed, on every worker. Each end_* task also runs after an early stop or a failure.
    thread_pool_task *begin_trial, *end_trial, *begin_pass, *end_pass, *after_sample;

    // Optional. Each of a pass's files gets its own begin_pass, samples and end_pass.
    int files_per_pass;

    // Optional. On the thread that called trial_run(), while no workload is running.
    void (*after_warm_up)(void *context);

    // Optional. On worker 0, and only for complete passes.
    void (*after_measured_pass)(void *context, double seconds);

    // Optional. Splits the workers into part_count equal parts, such as two directions, that start every sample
    // together. Each part also gets its own result in part_trials, over its own duration.
    int part_count;
    struct trial *part_trials;
};

// Durations are in seconds of measured time.
struct stopping_rule {
    double warm_up_seconds;          // discarded
    double min_seconds, max_seconds; // between these, stop at steady state
    double check_interval;           // between two steady-state evaluations
    int64_t pass_count;              // if positive, stop after exactly this many passes instead
    double extended_max_seconds;     // optional: the limit while the margin is 4 * MAX_STEADY_MARGIN or more
};

struct trial {
    uint64_t byte_count, op_count, pass_count;
    double seconds;
    double overhead_fraction; // of the workers' time, spent generating and verifying data
    double cpu_wait_fraction; // the highest of any rank; see machine/cpu_wait.h
    int slowest_rank;
    uint64_t max_stall_ns;            // of any worker; 0 if the workload records none
    struct rate_fall fall;            // in operations
    struct steady_state steady_state; // of the time after a confirmed fall
    struct rate_trace trace;          // of operations
    struct histogram latency;
};

// Runs the workloads at the same time, and fills one of `trials` for each. Their measurements start together, after
// the warm-up. One that reaches steady state continues until all have, and a failure stops all.
//
// Only workloads[0] runs on the calling thread, so only it may call MPI or have a group of several ranks. The others
// get a new thread as their worker 0, and must create any state that belongs to a thread in begin_trial.
//
// Collective over the group of workloads[0]. Every rank gets the same trials[0], or the same error.
[[nodiscard]] bool trial_run(const struct workload *workloads, size_t workload_count, struct stopping_rule rule,
                             struct trial *trials, struct error *err);

// Adds the bytes, operations and latencies of `trial` to `sum`, which ran at the same time, and keeps the longer
// duration.
void trial_add_concurrent(struct trial *sum, const struct trial *trial);

// Whether `rule` stops a trial after `seconds`. If not, sets *next_check_seconds to the time of the next evaluation.
bool stopping_rule_is_met(const struct stopping_rule *rule, const struct rate_trace *trace, double seconds,
                          double *next_check_seconds);
