#include "workload/step_schedule.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

constexpr uint64_t NO_STEP = UINT64_MAX;

struct step_schedule *schedule_create(struct schedule_config config)
{
    struct step_schedule *schedule = xcalloc(1, sizeof *schedule);
    schedule->config = config;
    pthread_mutex_init(&schedule->mutex, nullptr);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    schedule->step_scheduled = xcalloc(config.workers, sizeof *schedule->step_scheduled);
    for (uint64_t i = 0; i < config.workers; i++)
        pthread_cond_init(&schedule->step_scheduled[i], &attributes);
    pthread_condattr_destroy(&attributes);
    // Batches load up to one prefetch window after scheduled_count, and wait for steps up to one window before it.
    schedule->slot_count = 2 * config.workers * MAX(config.prefetch, 1);
    schedule->slots = xcalloc(schedule->slot_count, sizeof *schedule->slots);
    schedule->first.step = NO_STEP;
    group_wait_at_barrier(config.group);
    schedule->origin_ns = clock_get_ns();
    return schedule;
}

void schedule_destroy(struct step_schedule *schedule)
{
    for (uint64_t i = 0; i < schedule->config.workers; i++)
        pthread_cond_destroy(&schedule->step_scheduled[i]);
    pthread_mutex_destroy(&schedule->mutex);
    free(schedule->step_scheduled);
    free(schedule->slots);
    free(schedule);
}

uint64_t schedule_get_time(const struct step_schedule *schedule)
{
    return clock_get_ns() - schedule->origin_ns;
}

static struct step_slot *get_slot(const struct step_schedule *schedule, uint64_t step)
{
    return &schedule->slots[step % schedule->slot_count];
}

// `ready_ns` is when the last of the step's batches was loaded. The mutex is locked.
static void schedule_next_step(struct step_schedule *schedule, uint64_t ready_ns)
{
    struct step_start start = {schedule->scheduled_count++, MAX(ready_ns, schedule->end_ns)};
    *get_slot(schedule, start.step) = (struct step_slot){.start_ns = start.ns};
    if (schedule->first.step == NO_STEP)
        schedule->first = schedule->last_round = start;
    else
        histogram_add_value(&schedule->batch_wait, start.ns - schedule->end_ns);
    uint64_t round_steps = start.step - schedule->last_round.step;
    if (round_steps % schedule->config.workers == 0 && start.ns > schedule->last_round.ns) {
        rate_trace_add_work(&schedule->round_trace, (double)(schedule->last_round.ns - schedule->first.ns) / NS_PER_S,
                            (double)(start.ns - schedule->first.ns) / NS_PER_S, (double)round_steps);
        schedule->last_round = start;
    }
    schedule->last = start;
    schedule->end_ns = start.ns + schedule->config.step_ns;
    pthread_cond_broadcast(&schedule->step_scheduled[start.step % schedule->config.workers]);
}

void schedule_complete_batch(struct step_schedule *schedule, uint64_t step, uint64_t now_ns)
{
    pthread_mutex_lock(&schedule->mutex);
    struct step_slot *slot = get_slot(schedule, step);
    slot->batch_count++;
    slot->ready_ns = MAX(slot->ready_ns, now_ns);
    while ((slot = get_slot(schedule, schedule->ready_count))->batch_count == schedule->config.accelerator_count) {
        schedule->ready_count++;
        if (schedule->config.group->size == 1)
            schedule_next_step(schedule, slot->ready_ns);
    }
    pthread_mutex_unlock(&schedule->mutex);
}

bool schedule_wait_for_step(struct step_schedule *schedule, uint64_t step, uint64_t offset_ns, uint64_t timeout_ns)
{
    constexpr uint64_t SECOND_NS = 1'000'000'000;
    uint64_t deadline_ns = clock_get_ns() + timeout_ns;
    struct timespec deadline = {(time_t)(deadline_ns / SECOND_NS), (long)(deadline_ns % SECOND_NS)};
    pthread_cond_t *condition = &schedule->step_scheduled[step % schedule->config.workers];
    pthread_mutex_lock(&schedule->mutex);
    while (step >= schedule->scheduled_count && pthread_cond_timedwait(condition, &schedule->mutex, &deadline) == 0) {
    }
    bool is_scheduled = step < schedule->scheduled_count;
    uint64_t due_ns = schedule->origin_ns + get_slot(schedule, step)->start_ns + offset_ns;
    pthread_mutex_unlock(&schedule->mutex);
    if (!is_scheduled)
        return false;
    uint64_t now_ns = clock_get_ns(), wake_ns = MIN(due_ns, deadline_ns);
    if (now_ns < wake_ns)
        clock_sleep_seconds((double)(wake_ns - now_ns) / NS_PER_S);
    return now_ns >= due_ns || clock_get_ns() >= due_ns;
}

bool schedule_synchronize_ranks(struct step_schedule *schedule, bool should_stop)
{
    constexpr uint64_t MAX_STEP_COUNT = 32; // in one reduction
    constexpr uint64_t NOT_READY = UINT64_MAX;
    struct {
        uint64_t should_stop, ready_ns[MAX_STEP_COUNT];
    } maxima = {should_stop};
    pthread_mutex_lock(&schedule->mutex);
    for (uint64_t i = 0, step = schedule->scheduled_count; schedule->config.accelerator_count && i < MAX_STEP_COUNT;
         i++, step++)
        maxima.ready_ns[i] = step < schedule->ready_count ? get_slot(schedule, step)->ready_ns : NOT_READY;
    pthread_mutex_unlock(&schedule->mutex);

    group_reduce_values(schedule->config.group, &maxima, 1 + MAX_STEP_COUNT, REDUCE_MAX_UINT64);
    pthread_mutex_lock(&schedule->mutex);
    for (uint64_t i = 0; i < MAX_STEP_COUNT && maxima.ready_ns[i] != NOT_READY; i++)
        schedule_next_step(schedule, maxima.ready_ns[i]);
    pthread_mutex_unlock(&schedule->mutex);
    return maxima.should_stop;
}

void schedule_begin_measurement(struct step_schedule *schedule)
{
    // Steps whose batches were prefetched are already scheduled, and the time until their end is theirs.
    schedule->measurement_ns = MAX(schedule_get_time(schedule), schedule->end_ns);
    schedule->first.step = NO_STEP;
    schedule->round_trace = (struct rate_trace){};
    schedule->batch_wait = (struct histogram){};
}

struct step_rate schedule_compute_rate(const struct step_schedule *schedule, uint64_t now_ns)
{
    struct step_start first = schedule->first;
    if (first.step == NO_STEP || schedule->last.step == first.step)
        return (struct step_rate){.steady_state = {INFINITY}};
    struct step_start last = schedule->last_round.step > first.step ? schedule->last_round : schedule->last;
    uint64_t step_count = last.step - first.step;
    double duration_ns = (double)(last.ns - first.ns);
    double round_ns = duration_ns / (double)step_count * (double)schedule->config.workers;
    // Either end of the measurement may cut a round, so only a longer gap is a stall.
    double leading_stall_ns =
        first.step == 0 ? 0 : fmax((double)first.ns - (double)schedule->measurement_ns - round_ns, 0);
    double trailing_stall_ns = fmax((double)now_ns - (double)last.ns - 1.5 * round_ns, 0);
    double stall_ns = leading_stall_ns + trailing_stall_ns, seconds = (duration_ns + stall_ns) / NS_PER_S;
    return (struct step_rate){step_count, seconds,
                              stall_ns > MAX_STEADY_MARGIN * duration_ns || last.step != schedule->last_round.step
                                  ? (struct steady_state){INFINITY}
                                  : steady_state_evaluate(&schedule->round_trace, 0, duration_ns / NS_PER_S, seconds)};
}
