// Turns observations of one thread into samples.
//
// The scheduler's statistics give exactly how long the thread was runnable and how long it was blocked. Observations
// only decide what that time is attributed to, so a sampler that wakes late or unevenly does not distort the totals.
#pragma once

#include "profile/sampler/watched_process.h"

struct watched_thread {
    pid_t tid;
    uint32_t index;   // in the sample set
    int schedstat_fd; // or -1 if it is opened for each poll
    uint64_t python_state;
    int64_t first_seen_ns, polled_ns, next_poll_ns, active_ns, next_python_search_ns;
    int64_t cpu_ns, runnable_ns, slice_count; // the scheduler's totals at the last poll
    int64_t unassigned_runnable_ns, unassigned_blocked_ns;
    int64_t assigned_until_ns;
    int64_t user_ticks, kernel_ticks;
    int64_t transferred_bytes, transferred_ns; // rchar plus wchar, and when that last changed
    double kernel_fraction;                    // of the ticks that were last added
    size_t last_sample_index;                  // plus 1; 0 if there is none
    struct thread_sample last_blocked, last_running;
    bool was_blocked;
};

// `earliest_start_ns` is when the thread was last known not to exist.
struct watched_thread thread_begin_watch(struct sampling_context *context, const struct watched_process *process,
                                         pid_t tid, int64_t earliest_start_ns);
void thread_end_watch(struct sampling_context *context, struct watched_thread *thread);

// Returns false once the thread has exited.
bool thread_poll_state(struct sampling_context *context, struct watched_process *process,
                       struct watched_thread *thread);

void thread_add_cpu_sample(struct sampling_context *context, struct watched_process *process,
                           struct watched_thread *thread, struct cpu_slot *slot);
