// The training steps of one rank's accelerators. A step starts once the previous one has ended and every accelerator of
// every rank has its batch. Since computing is only a sleep, the start times are calculated and no thread sleeps for an
// accelerator, so a step of any length has no overhead. Times are nanoseconds from `origin_ns`.
#pragma once

#include "base/histogram.h"
#include "base/steady_state.h"
#include "machine/group.h"

#include <pthread.h>

struct schedule_config {
    const struct group *group;
    uint64_t accelerator_count; // of this rank; may be 0
    uint64_t workers, prefetch; // worker w of each accelerator loads the batches w, w + workers, ...
    uint64_t step_ns;
    uint64_t step_limit; // UINT64_MAX for none
};

struct step_start {
    uint64_t step, ns;
};

struct step_schedule {
    struct schedule_config config;
    uint64_t origin_ns;
    pthread_mutex_t mutex;
    pthread_cond_t *step_scheduled; // by step modulo `workers`
    uint64_t slot_count;
    struct step_slot {
        uint64_t batch_count, ready_ns, start_ns;
    } *slots;                 // by step modulo slot_count
    uint64_t ready_count;     // steps whose batches are all loaded on this rank
    uint64_t scheduled_count; // steps whose start is known
    uint64_t end_ns;          // of the last of those

    // Since schedule_begin_measurement(). Batches tend to arrive in rounds of one from each worker, so `last_round` is
    // a whole number of rounds after `first`.
    uint64_t measurement_ns;
    struct step_start first, last_round, last;
    struct rate_trace round_trace; // of steps, from `first`
    struct histogram batch_wait;
};

// Collective.
struct step_schedule *schedule_create(struct schedule_config config);
void schedule_destroy(struct step_schedule *schedule);

uint64_t schedule_get_time(const struct step_schedule *schedule);

// One accelerator's batch for `step` was loaded at `now_ns`.
void schedule_complete_batch(struct step_schedule *schedule, uint64_t step, uint64_t now_ns);

// Returns true once `step` is `offset_ns` past its start, or false after `timeout_ns`.
bool schedule_wait_for_step(struct step_schedule *schedule, uint64_t step, uint64_t offset_ns, uint64_t timeout_ns);

// The barrier between ranks: schedules the steps that are ready on all. Returns whether any rank passed `should_stop`.
// Collective, and required only for a group of several ranks.
bool schedule_synchronize_ranks(struct step_schedule *schedule, bool should_stop);

// Discards the steps so far. No worker may be running.
void schedule_begin_measurement(struct step_schedule *schedule);

struct step_rate {
    uint64_t step_count; // 0 if fewer than two steps started
    double seconds;
    struct steady_state steady_state; // its margin is INFINITY after too few rounds, or a stall
};

// Returns the measured steps and the time that they took, including a stall before the first or after the last.
struct step_rate schedule_compute_rate(const struct step_schedule *schedule, uint64_t now_ns);
