#include "workload/loader_trial.h"

#include "base/text.h"
#include "machine/host.h"
#include "storage/io_trial.h"
#include "workload/sample_source.h"

#include <inttypes.h>
#include <math.h>
#include <stdckdint.h>

// Long enough for several rounds of one batch from each worker. The duration is fixed, since requests come in bursts
// at the pace of the steps, which is no sign of an unsteady rate.
static struct stopping_rule choose_stopping_rule(const struct loader_params *params, double duration_factor)
{
    double round_seconds = params->job.step_time * (double)params->job.workers;
    double seconds = duration_factor * CLAMP(8 * round_seconds, 2.5, 12);
    struct stopping_rule rule = measure_get_stopping_rule(
        &params->measure, (struct stopping_rule){CLAMP(round_seconds, 0.3, 3), seconds, seconds, 0.5});
    rule.pass_count = MIN(rule.pass_count, 1); // all epochs are one pass
    return rule;
}

// Eviction suffices unless workers must share files, or the client has a cache of its own.
[[nodiscard]] static bool choose_cache_mode(const struct dataset *dataset, const struct loader_params *params,
                                            struct io_job *job, struct error *err)
{
    const struct storage_target *target = dataset->files.target;
    int64_t worker_count = loader_count_rank_workers(params, dataset->group);
    int64_t file_count = (int64_t)group_reduce_min(dataset->group, (double)dataset->file_count);
    bool shares_files = target->kind != MOUNT_MEMORY && (file_count < worker_count || dataset->is_replicated);
    bool has_client_cache = target->kind == MOUNT_ZFS || (target->mount && text_equals(target->mount->type, "gpfs"));
    bool allows_direct = params->job.cache != CACHE_COLD && target->direct_alignment > 0;
    if (shares_files && !allows_direct)
        return raise_usage_error(err,
                                 "%" PRId64 " workers would share %" PRId64 " files through the page cache of %s; "
                                 "use more --samples or fewer --workers",
                                 worker_count, file_count, target->path);
    if (shares_files && params->job.cache != CACHE_DIRECT)
        point_add_note(job->point, "the dataset has fewer files than workers, so it is read with O_DIRECT");
    if (params->job.cache == CACHE_DIRECT || (allows_direct && (shares_files || has_client_cache)))
        job->params.cache = CACHE_DIRECT;
    return true;
}

// Whether the accelerators might have been fed without the `wait_fraction` of the time in which threads had no CPU.
static bool can_cpu_wait_explain_shortfall(const struct point *point, double wait_fraction, double min_utilization)
{
    constexpr double MIN_WAIT_FRACTION = 0.25; // workers that wake together cause less among themselves
    return wait_fraction >= MIN_WAIT_FRACTION &&
           point->accelerator_utilization >= min_utilization * (1 - wait_fraction);
}

bool loader_is_bottleneck_ambiguous(const struct point *point, double min_utilization)
{
    return point->bottleneck == BOTTLENECK_STORAGE &&
           can_cpu_wait_explain_shortfall(point, point->cpu_wait_fraction, min_utilization);
}

// Of the busiest rank's workers.
struct loader_load {
    double busy_fraction;
    double run_queue_fraction; // of their busy time
    bool is_cpu_bound;
};

static struct loader_load analyze_load(const struct sample_reader *reader, const struct trial *trial,
                                       struct point *point)
{
    constexpr double CPU_BOUND_FRACTION = 0.75;
    const struct group *group = reader->dataset->group;
    struct worker_times times = sample_reader_get_times(reader);
    double busy_seconds = fmax(reader->worker_count * trial->seconds - times.idle, 0);
    double busy_fraction = busy_seconds / MAX(reader->worker_count, 1) / trial->seconds;
    // A kernel without scheduler statistics reports no time in the run queue.
    bool is_cpu_bound = times.cpu + times.run_queue > CPU_BOUND_FRACTION * busy_seconds ||
                        times.cpu > 0.9 * host_count_usable_cpus() * trial->seconds;
    point->cpu_seconds = times.cpu;
    group_reduce_values(group, &point->cpu_seconds, 1, REDUCE_SUM_DOUBLE);
    double max_fraction = group_reduce_max(group, busy_fraction);
    bool is_busiest = busy_fraction == max_fraction;
    double run_queue_fraction =
        group_reduce_max(group, is_busiest && busy_seconds > 0 ? times.run_queue / busy_seconds : 0);
    return (struct loader_load){max_fraction, run_queue_fraction,
                                group_reduce_max(group, is_busiest && is_cpu_bound) > 0};
}

static enum loader_bottleneck classify_bottleneck(const struct point *point, struct loader_load load,
                                                  const struct storage_target *target, double min_utilization)
{
    if (point->accelerator_utilization >= min_utilization)
        return BOTTLENECK_NONE;
    return load.is_cpu_bound || target->kind == MOUNT_MEMORY ||
                   can_cpu_wait_explain_shortfall(point, load.run_queue_fraction, min_utilization)
               ? BOTTLENECK_CLIENT
               : BOTTLENECK_STORAGE;
}

// Counts steps. If few batches arrived although the workers read all the time, their bytes are the finer measure.
static void record_sample_rate(const struct sample_reader *reader, const struct loader_params *params, uint64_t end_ns,
                               struct loader_load load, double mean_sample_size, struct point *point)
{
    constexpr int MIN_ROUND_COUNT = 8;
    constexpr double FULL_UTILIZATION_MARGIN = 0.01;
    const struct training_job *job = &params->job;
    struct step_rate rate = schedule_compute_rate(reader->schedule, end_ns);
    double samples_per_step = (double)params->accelerators * (double)job->batch_size;
    bool has_few_steps = rate.step_count < (uint64_t)(MIN_ROUND_COUNT * job->workers);
    double steps_per_s = rate.step_count == 0 || (has_few_steps && load.busy_fraction > 0.97)
                             ? point->bytes_per_s / mean_sample_size / samples_per_step
                             : (double)rate.step_count / rate.seconds;
    bool has_only_prefetched =
        rate.step_count == 0 && reader->schedule->scheduled_count > 0 && load.busy_fraction < 0.5;
    if (job->step_time > 0 && (has_only_prefetched || steps_per_s * job->step_time > 1))
        steps_per_s = 1 / job->step_time;
    group_broadcast_bytes(reader->dataset->group, &steps_per_s, sizeof steps_per_s, 0);
    point->samples_per_s = steps_per_s * samples_per_step;
    point->accelerator_utilization = fmin(steps_per_s * job->step_time, 1);
    point->steps = (int64_t)rate.step_count;
    if (histogram_get_count(&reader->schedule->batch_wait) > 0)
        point->batch_wait_ns = latency_record_from_histogram(&reader->schedule->batch_wait);

    // Requests come in bursts, so the steps show better whether the rate is steady. The bytes read differ from the
    // bytes consumed by the change in the prefetched batches, so fed accelerators report the rate that they consume.
    if (point->accelerator_utilization >= 1 - FULL_UTILIZATION_MARGIN && point->steps > 0)
        rate.steady_state = (struct steady_state){FULL_UTILIZATION_MARGIN, true};
    double consumed_fraction = point->samples_per_s * mean_sample_size / point->bytes_per_s;
    bool is_fed = point->accelerator_utilization >= job->min_utilization;
    double margin = fmax(rate.steady_state.relative_margin, is_fed ? 0 : fabs(1 - consumed_fraction));
    if (is_fed && isfinite(consumed_fraction)) {
        point->bytes_per_s *= consumed_fraction;
        point->ops_per_s *= consumed_fraction;
        point->interval.low *= consumed_fraction;
        point->interval.high *= consumed_fraction;
    }
    if (margin < 0.5) {
        point->steady = optional_bool_from(rate.steady_state.is_steady);
        point->interval = (struct number_range){point->bytes_per_s * (1 - margin), point->bytes_per_s * (1 + margin)};
    }
}

// The part of the dataset on the ranks that have accelerators.
static void record_dataset_size(const struct dataset *dataset, bool has_accelerators, struct point *point)
{
    bool is_counted = dataset->is_replicated ? dataset->group->rank == 0 : has_accelerators;
    uint64_t sums[] = {is_counted ? dataset->byte_count : 0, is_counted ? dataset->sample_count : 0};
    group_reduce_values(dataset->group, sums, COUNT_OF(sums), REDUCE_SUM_UINT64);
    point->total_volume = (int64_t)sums[0];
    point->dataset_samples = (int64_t)sums[1];
}

[[nodiscard]] static bool measure_on_pool(struct dataset *dataset, const struct loader_params *params,
                                          struct thread_pool *pool, double duration_factor, struct point *point,
                                          double *busy_fraction, struct error *err)
{
    const struct group *group = dataset->group;
    const struct training_job *training = &params->job;
    const struct storage_target *target = dataset->files.target;
    struct io_job job = dataset_create_job(dataset, pool, OP_READ, params->measure);
    job.point = point;
    if (!group_reduce_status(group, choose_cache_mode(dataset, params, &job, err), err))
        return false;
    int64_t accelerator_count = params->accelerators / group->size + (group->rank < params->accelerators % group->size);
    record_dataset_size(dataset, accelerator_count > 0, point);
    int64_t steps_per_epoch = MAX(point->dataset_samples / params->accelerators / training->batch_size, 1), step_limit;
    if (params->measure.repeat <= 0 || ckd_mul(&step_limit, steps_per_epoch, params->measure.repeat))
        step_limit = INT64_MAX;

    struct sample_reader reader;
    sample_reader_init(
        &reader, dataset,
        schedule_create((struct schedule_config){group, accelerator_count, training->workers, training->prefetch,
                                                 (uint64_t)(training->step_time * NS_PER_S), step_limit}),
        training->batch_size, &job);
    struct trial trial;
    bool ok = dataset->is_evicted =
        io_trial_run_jobs(&job, 1, choose_stopping_rule(params, duration_factor), &trial, err);
    if (ok) {
        uint64_t end_ns = reader.measurement_start_ns + (uint64_t)(trial.seconds * NS_PER_S);
        point_set_trial_results(point, &trial, METRIC_BYTES, group);
        struct loader_load load = analyze_load(&reader, &trial, point);
        double mean_sample_size = (double)point->total_volume / (double)point->dataset_samples;
        record_sample_rate(&reader, params, end_ns, load, mean_sample_size, point);
        point->accelerators = params->accelerators;
        point->passes = params->measure.repeat > 0 ? params->measure.repeat : point->bytes / point->total_volume;
        point->bottleneck = classify_bottleneck(point, load, target, training->min_utilization);
        value_map_set(&point->params, "cache", value_from_string(job.params.cache == CACHE_DIRECT ? "direct" : "cold"));
        *busy_fraction = load.busy_fraction;
    }
    sample_reader_free(&reader);
    return ok;
}

bool loader_run_trial(struct dataset *dataset, const struct loader_params *params, double duration_factor,
                      struct point *point, double *busy_fraction, struct error *err)
{
    const struct group *group = dataset->group;
    int thread_count = (int)loader_count_rank_workers(params, group) + (group->size > 1);
    struct thread_pool *pool = thread_pool_create(thread_count, (int)params->measure.numa, group, err);
    bool ok = group_reduce_status(group, pool, err) &&
              measure_on_pool(dataset, params, pool, duration_factor, point, busy_fraction, err);
    thread_pool_destroy(pool);
    return ok;
}
