#include "measure/trial.h"

#include "base/interrupt.h"
#include "machine/affinity.h"
#include "machine/cpu_wait.h"

#include <math.h>
#include <stdatomic.h>

constexpr double DEFAULT_HORIZON_SECONDS = 5; // drift is extrapolated this far if the rule has a fixed duration

// The state that the runners of concurrent workloads share.
struct trial_set {
    struct stopping_rule rule;
    struct trial_runner *runners;
    struct thread_pool *pool; // a thread per runner; null for a single runner
    bool (*phase)(struct trial_runner *runner, struct error *err);
    const struct error *_Atomic failure; // of any runner
    atomic_size_t unsteady_count;        // runners that have not met the rule
};

struct trial_runner {
    struct trial_set *set;
    const struct workload *workload;
    struct trial *trial;
    struct meter *meters;
    int worker_count;
    bool in_pass;
    int file_index;
    double pass_seconds;
    double pass_remaining_seconds;
    uint64_t sample_start_ns;
    double max_sample_seconds; // of the current sample
    double lockstep_rate;      // operations per second of one worker in the last sample
    uint64_t lockstep_op_count;
    struct error failure;
};

bool stopping_rule_is_met(const struct stopping_rule *rule, const struct rate_trace *trace, double seconds,
                          double *next_check_seconds)
{
    double limit = fmax(rule->max_seconds, rule->extended_max_seconds);
    if (seconds >= limit)
        return true;
    if (seconds >= rule->min_seconds) {
        struct steady_state state = steady_state_evaluate(trace, 0, seconds, rule->max_seconds);
        if (state.is_steady || (seconds >= rule->max_seconds && state.relative_margin < 4 * MAX_STEADY_MARGIN))
            return true;
    }
    *next_check_seconds = seconds < rule->min_seconds ? rule->min_seconds : fmin(seconds + rule->check_interval, limit);
    return false;
}

[[nodiscard]] static bool run_untimed_task(struct trial_runner *runner, thread_pool_task *task, struct error *err)
{
    const struct workload *workload = runner->workload;
    return !task || group_reduce_status(workload->group,
                                        thread_pool_run_task(workload->pool, task, workload->context, err), err);
}

[[nodiscard]] static bool begin_pass(struct trial_runner *runner, struct error *err)
{
    runner->in_pass = true;
    runner->pass_seconds = 0;
    for (int i = 0; i < runner->worker_count; i++)
        runner->meters[i].pass_finished = false;
    return run_untimed_task(runner, runner->workload->begin_pass, err);
}

[[nodiscard]] static bool end_pass(struct trial_runner *runner, struct error *err)
{
    runner->in_pass = false;
    return run_untimed_task(runner, runner->workload->end_pass, err);
}

[[nodiscard]] static bool run_worker_sample(void *context, int worker_index, struct error *err)
{
    struct trial_runner *runner = context;
    struct meter *meter = &runner->meters[worker_index];
    meter->sample_seconds = 0;
    if (meter->pass_finished)
        return true;
    meter_start_sample(meter, runner->trial->seconds, runner->max_sample_seconds);
    bool ok = runner->workload->run_sample(runner->workload->context, worker_index, meter, err);
    meter_finish_sample(meter, clock_get_seconds_since(runner->sample_start_ns));
    return ok;
}

// A lockstep sample cannot be interrupted, so it is kept short and its operation count changes by at most a factor of
// 8. It targets 5% over max_seconds, since a very short follow-up sample would be dominated by start-up and drain time.
static void set_sample_limits(struct trial_runner *runner, double max_seconds)
{
    bool lockstep = runner->workload->lockstep;
    double target_seconds = runner->workload->target_sample_seconds;
    bool has_op_limit = lockstep && (isfinite(max_seconds) || target_seconds > 0);
    if (has_op_limit) {
        double estimated_count = ceil(runner->lockstep_rate * fmin(1.05 * max_seconds, target_seconds ?: 0.5));
        double previous_count = (double)runner->lockstep_op_count;
        runner->lockstep_op_count = (uint64_t)fmax(1, CLAMP(estimated_count, previous_count / 8, previous_count * 8));
    }
    runner->max_sample_seconds = lockstep ? INFINITY : max_seconds;
    for (int i = 0; i < runner->worker_count; i++) {
        struct meter *meter = &runner->meters[i];
        meter->pool = lockstep ? nullptr : runner->workload->pool;
        meter->workload_pool = runner->set->pool;
        meter->group = lockstep || i > 0 ? nullptr : runner->workload->group;
        meter->op_limit = has_op_limit ? meter->op_count + runner->lockstep_op_count : UINT64_MAX;
    }
}

[[nodiscard]] static bool run_timed_sample(struct trial_runner *runner, double max_seconds, bool *pass_finished,
                                           struct error *err)
{
    const struct workload *workload = runner->workload;
    set_sample_limits(runner, max_seconds);
    uint64_t ops_before = runner->meters[0].op_count;
    group_wait_at_barrier(workload->group);
    runner->sample_start_ns = clock_get_ns();
    bool ok = thread_pool_run_task(workload->pool, run_worker_sample, runner, err) && interrupt_check_signal(err);
    if (ok && runner->set->failure) {
        *err = *runner->set->failure;
        ok = false;
    }
    if (!group_reduce_status(workload->group, ok, err))
        return false;

    enum { SECONDS, UNFINISHED, REMAINING_FRACTION, OPS, MAXIMUM_COUNT };
    double maxima[MAXIMUM_COUNT] = {[OPS] = (double)(runner->meters[0].op_count - ops_before)};
    for (int i = 0; i < runner->worker_count; i++) {
        maxima[SECONDS] = fmax(maxima[SECONDS], runner->meters[i].sample_seconds);
        maxima[UNFINISHED] = fmax(maxima[UNFINISHED], !runner->meters[i].pass_finished);
        maxima[REMAINING_FRACTION] = fmax(maxima[REMAINING_FRACTION], 1 - runner->meters[i].pass_fraction);
    }
    group_reduce_values(workload->group, maxima, MAXIMUM_COUNT, REDUCE_MAX_DOUBLE);
    runner->trial->seconds += maxima[SECONDS];
    runner->pass_seconds += maxima[SECONDS];
    runner->pass_remaining_seconds =
        runner->pass_seconds * maxima[REMAINING_FRACTION] / (1 - maxima[REMAINING_FRACTION]);
    runner->lockstep_rate = maxima[OPS] / maxima[SECONDS];
    *pass_finished = !maxima[UNFINISHED];
    return run_untimed_task(runner, workload->after_sample, err);
}

// Runs one sample of at most max_seconds, and the untimed tasks at pass boundaries.
[[nodiscard]] static bool run_trial_step(struct trial_runner *runner, double max_seconds, bool is_measured,
                                         struct error *err)
{
    bool pass_finished;
    if (!(runner->in_pass || begin_pass(runner, err)) || !run_timed_sample(runner, max_seconds, &pass_finished, err))
        return false;
    double max_overrun_seconds = fmin(runner->set->rule.max_seconds / 8, 1); // to finish a pass
    bool can_finish_pass = !pass_finished && runner->pass_remaining_seconds <= max_overrun_seconds;
    if (can_finish_pass && !run_timed_sample(runner, 2 * max_overrun_seconds, &pass_finished, err))
        return false;
    if (!pass_finished)
        return true;
    if (!end_pass(runner, err))
        return false;
    if (++runner->file_index < runner->workload->files_per_pass)
        return true;
    runner->file_index = 0;
    runner->trial->pass_count++;
    if (is_measured && runner->workload->after_measured_pass)
        runner->workload->after_measured_pass(runner->workload->context, runner->pass_seconds);
    return true;
}

// Very short passes spend most of their wall time in untimed tasks, so wall time is bounded at twice `limit`.
static bool exceeds_wall_time_limit(const struct trial_runner *runner, uint64_t start_ns, double limit)
{
    return group_reduce_max(runner->workload->group, clock_get_seconds_since(start_ns)) > 2 * limit;
}

[[nodiscard]] static bool run_warm_up(struct trial_runner *runner, struct error *err)
{
    struct trial *trial = runner->trial;
    double seconds = runner->set->rule.warm_up_seconds;
    if (runner->set->pool)
        affinity_pin_thread(thread_pool_get_worker_cpu(runner->workload->pool, 0));
    if (!run_untimed_task(runner, runner->workload->begin_trial, err))
        return false;
    for (uint64_t start_ns = clock_get_ns();
         trial->seconds < seconds && !exceeds_wall_time_limit(runner, start_ns, seconds);)
        if (!run_trial_step(runner, seconds - trial->seconds, false, err))
            return false;
    for (int i = 0; i < runner->worker_count; i++)
        runner->meters[i] = (struct meter){.pass_finished = runner->meters[i].pass_finished};
    *trial = (struct trial){};
    // No workload may be timed while another still prepares its first pass.
    return !runner->set->pool || runner->in_pass || begin_pass(runner, err);
}

static void merge_traces(const struct trial_runner *runner, struct meter *meters, int meter_count,
                         struct rate_trace *merged)
{
    *merged = (struct rate_trace){};
    rate_trace_extend_range(merged, runner->trial->seconds);
    for (int i = 0; i < meter_count; i++) {
        rate_trace_extend_range(&meters[i].trace, runner->trial->seconds);
        for (size_t bin = 0; bin < RATE_TRACE_BIN_COUNT; bin++)
            merged->work[bin] += meters[i].trace.work[bin];
        merged->update_count = MAX(merged->update_count, meters[i].trace.update_count);
    }
    group_reduce_values(runner->workload->group, &merged->update_count, 1, REDUCE_MAX_UINT64);
    group_reduce_values(runner->workload->group, merged->work, RATE_TRACE_BIN_COUNT, REDUCE_SUM_DOUBLE);
}

// Sets the trace, the longest stall and the fall of `trial` from `meters` of all ranks.
static void analyze_rate(const struct trial_runner *runner, struct meter *meters, int meter_count, struct trial *trial)
{
    merge_traces(runner, meters, meter_count, &trial->trace);
    if (!runner->workload->detects_rate_fall)
        return;
    for (int i = 0; i < meter_count; i++)
        trial->max_stall_ns = MAX(trial->max_stall_ns, meters[i].max_stall_ns);
    group_reduce_values(runner->workload->group, &trial->max_stall_ns, 1, REDUCE_MAX_UINT64);
    trial->fall = rate_fall_detect(&trial->trace, runner->trial->seconds, (double)trial->max_stall_ns / NS_PER_S);
    // Ranks on different CPUs may round differently.
    group_broadcast_bytes(runner->workload->group, &trial->fall, sizeof trial->fall, 0);
}

[[nodiscard]] static bool run_until_rule_is_met(struct trial_runner *runner, struct error *err)
{
    const struct stopping_rule *rule = &runner->set->rule;
    struct trial *trial = runner->trial;
    uint64_t start_ns = clock_get_ns();
    bool is_met = false;
    for (double next_check_seconds = rule->min_seconds;;) {
        if (!run_trial_step(runner, next_check_seconds - trial->seconds, true, err))
            return false;
        if (exceeds_wall_time_limit(runner, start_ns, fmax(rule->max_seconds, rule->extended_max_seconds)))
            break;
        if (trial->seconds < next_check_seconds)
            continue;
        merge_traces(runner, runner->meters, runner->worker_count, &trial->trace);
        if (!is_met && stopping_rule_is_met(rule, &trial->trace, trial->seconds, &next_check_seconds)) {
            is_met = true;
            runner->set->unsteady_count--;
        }
        if (is_met) {
            bool keeps_load = runner->set->unsteady_count > 0 && trial->seconds < rule->max_seconds;
            next_check_seconds = keeps_load ? fmin(trial->seconds + rule->check_interval, rule->max_seconds) : 0;
        }
        // Ranks on different CPUs may round differently, so all use rank 0's decision.
        group_broadcast_bytes(runner->workload->group, &next_check_seconds, sizeof next_check_seconds, 0);
        if (next_check_seconds == 0)
            break;
    }
    runner->set->unsteady_count -= !is_met; // the other workloads must not wait for one that has ended
    return true;
}

// A trial that ends in a stall continues briefly, since only the rate after it tells a stall from a fall.
[[nodiscard]] static bool resolve_suspected_fall(struct trial_runner *runner, struct error *err)
{
    constexpr double max_extension_seconds = 1;
    struct trial *trial = runner->trial;
    double extension_seconds = fmin(max_extension_seconds, runner->set->rule.max_seconds / 2);
    double end_seconds = trial->seconds + extension_seconds;
    analyze_rate(runner, runner->meters, runner->worker_count, trial);
    for (uint64_t start_ns = clock_get_ns(); trial->fall.status == RATE_FALL_SUSPECTED &&
                                             trial->seconds < end_seconds &&
                                             !exceeds_wall_time_limit(runner, start_ns, extension_seconds);)
        if (!run_trial_step(runner, end_seconds - trial->seconds, true, err))
            return false;
    return true;
}

[[nodiscard]] static bool run_measurement(struct trial_runner *runner, struct error *err)
{
    int64_t pass_count = runner->set->rule.pass_count;
    if (pass_count <= 0)
        return run_until_rule_is_met(runner, err) &&
               (!runner->workload->detects_rate_fall || resolve_suspected_fall(runner, err));
    while (runner->trial->pass_count < (uint64_t)pass_count)
        if (!run_trial_step(runner, INFINITY, true, err))
            return false;
    return true;
}

[[nodiscard]] static bool end_trial(struct trial_runner *runner, struct error *err)
{
    bool ok = !runner->in_pass || end_pass(runner, err);
    return run_untimed_task(runner, runner->workload->end_trial, ok ? err : IGNORE_ERROR) && ok;
}

// Aggregates `meters` across ranks into `trial`, whose `seconds` must already be set.
static void summarize_meters(const struct trial_runner *runner, struct meter *meters, int meter_count,
                             struct trial *trial)
{
    const struct group *group = runner->workload->group;
    const struct stopping_rule *rule = &runner->set->rule;
    enum { BYTES, OPS, OVERHEAD_NS, BUSY_NS, SUM_COUNT };
    uint64_t sums[SUM_COUNT] = {};
    double max_seconds_per_op = 0;
    for (const struct meter *meter = meters; meter < meters + meter_count; meter++) {
        sums[BYTES] += meter->byte_count;
        sums[OPS] += meter->op_count;
        sums[OVERHEAD_NS] += meter->overhead_ns;
        sums[BUSY_NS] += (uint64_t)(meter->seconds * NS_PER_S);
        max_seconds_per_op = fmax(max_seconds_per_op, meter->seconds / (double)MAX(meter->op_count, 1));
        histogram_merge(&trial->latency, &meter->latency);
    }
    group_reduce_values(group, sums, SUM_COUNT, REDUCE_SUM_UINT64);
    group_reduce_values(group, &trial->latency.max, 1, REDUCE_MAX_UINT64);
    group_reduce_values(group, &trial->latency.inverted_min, 1, REDUCE_MAX_UINT64);
    group_reduce_values(group, &trial->latency.sum, 1, REDUCE_SUM_UINT64);
    group_reduce_values(group, trial->latency.buckets, HISTOGRAM_BUCKET_COUNT, REDUCE_SUM_UINT64);
    trial->byte_count = sums[BYTES];
    trial->op_count = sums[OPS];
    trial->overhead_fraction = fmin(1, (double)sums[OVERHEAD_NS] / (double)MAX(sums[BUSY_NS], 1));
    bool is_slowest = max_seconds_per_op == group_reduce_max(group, max_seconds_per_op);
    trial->slowest_rank = (int)group_reduce_min(group, is_slowest ? group->rank : group->size);

    analyze_rate(runner, meters, meter_count, trial);
    double horizon = rule->min_seconds < rule->max_seconds ? rule->max_seconds : DEFAULT_HORIZON_SECONDS;
    trial->steady_state =
        steady_state_evaluate(&trial->trace, trial->fall.sustained_start_seconds, runner->trial->seconds, horizon);
    // Fewer than 4 operations per worker are too few to estimate the variance.
    if (trial->op_count < 4 * (uint64_t)meter_count * group->size)
        trial->steady_state = (struct steady_state){INFINITY, false};
}

static void summarize_trial(const struct trial_runner *runner, double cpu_wait_fraction)
{
    const struct workload *workload = runner->workload;
    runner->trial->cpu_wait_fraction = group_reduce_max(workload->group, cpu_wait_fraction);
    summarize_meters(runner, runner->meters, runner->worker_count, runner->trial);
    for (int i = 0; i < workload->part_count; i++) {
        int meter_count = runner->worker_count / workload->part_count;
        struct meter *meters = runner->meters + i * meter_count;
        double seconds = 0;
        for (int worker_index = 0; worker_index < meter_count; worker_index++)
            seconds = fmax(seconds, meters[worker_index].seconds);
        workload->part_trials[i] = (struct trial){.pass_count = runner->trial->pass_count,
                                                  .seconds = group_reduce_max(workload->group, seconds),
                                                  .cpu_wait_fraction = runner->trial->cpu_wait_fraction};
        summarize_meters(runner, meters, meter_count, &workload->part_trials[i]);
    }
}

[[nodiscard]] static bool run_runner_phase(void *context, int runner_index, struct error *err)
{
    struct trial_set *set = context;
    struct trial_runner *runner = &set->runners[runner_index];
    if (set->phase(runner, err))
        return true;
    runner->failure = *err;
    set->failure = &runner->failure;
    return false;
}

// Runs `phase` on all runners at the same time, and waits for all.
[[nodiscard]] static bool run_phase(struct trial_set *set, typeof(set->phase) phase, struct error *err)
{
    if (!set->pool)
        return phase(set->runners, err);
    set->phase = phase;
    return group_reduce_status(set->runners->workload->group,
                               thread_pool_run_task(set->pool, run_runner_phase, set, err), err);
}

bool trial_run(const struct workload *workloads, size_t workload_count, struct stopping_rule rule, struct trial *trials,
               struct error *err)
{
    clock_calibrate_tsc();
    AUTO_FREE struct trial_runner *runners = xcalloc(workload_count, sizeof *runners);
    struct trial_set set = {rule, runners, .unsteady_count = workload_count};
    if (workload_count > 1) {
        set.pool = thread_pool_create((int)workload_count, -1, &group_singleton, err);
        if (!group_reduce_status(workloads->group, set.pool, err)) {
            thread_pool_destroy(set.pool);
            return false;
        }
    }
    for (size_t i = 0; i < workload_count; i++) {
        int worker_count = thread_pool_get_size(workloads[i].pool);
        runners[i] = (struct trial_runner){&set, &workloads[i], &trials[i],
                                           xcalloc_cache_aligned(worker_count, sizeof(struct meter)), worker_count};
        trials[i] = (struct trial){};
    }
    bool ok = run_phase(&set, run_warm_up, err);
    for (size_t i = 0; ok && i < workload_count; i++)
        if (workloads[i].after_warm_up)
            workloads[i].after_warm_up(workloads[i].context);
    struct cpu_wait_counters initial_counters = cpu_wait_read_counters();
    ok = ok && run_phase(&set, run_measurement, err);
    double cpu_wait_fraction = cpu_wait_compute_fraction(&initial_counters);
    ok &= run_phase(&set, end_trial, ok ? err : IGNORE_ERROR);
    for (size_t i = 0; i < workload_count; i++) {
        if (ok)
            summarize_trial(&runners[i], cpu_wait_fraction);
        free(runners[i].meters);
    }
    thread_pool_destroy(set.pool);
    return ok;
}

void trial_add_concurrent(struct trial *sum, const struct trial *trial)
{
    sum->byte_count += trial->byte_count;
    sum->op_count += trial->op_count;
    sum->max_stall_ns = MAX(sum->max_stall_ns, trial->max_stall_ns);
    sum->seconds = fmax(sum->seconds, trial->seconds);
    histogram_merge(&sum->latency, &trial->latency);
}
