#include "workload/file_sweep.h"

#include "machine/affinity.h"
#include "storage/gds_route.h"
#include "storage/gpu_plan.h"
#include "storage/io_trial.h"
#include "storage/parallel.h"

#include <math.h>

bool file_sweep_init_io_params(const struct sweep *sweep, struct io_params *params, struct error *err)
{
    struct settings *defaults = settings_create(OPTION_TABLES(io_option_table, parallel_option_table));
    for (const struct setting *entry = defaults->entries; entry < defaults->entries + defaults->count; entry++)
        if (!settings_find_option(sweep->settings, entry->option->name) && entry->option->type < OPTION_TEXT)
            option_store_value(entry->option,
                               entry->value_count ? *entry->values : option_get_unset_value(entry->option), params);
    settings_free(defaults);
    return (params->api != API_MPIIO && params->api != API_HDF5 && params->api != API_NULL) ||
           raise_usage_error(err, "%s does not support --api %s; use posix, uring, aio or cufile",
                             sweep->benchmark->name, io_api_names[params->api]);
}

bool file_sweep_validate_space(struct sweep *sweep, const struct file_list *list, double stored_fraction, double scale,
                               struct error *err)
{
    constexpr double USABLE_FRACTION = 0.95; // metadata needs space too
    constexpr double SUGGESTED_FRACTION = 0.9;
    const struct storage_target *target = ((const struct file_sweep *)sweep->state)->io.target;
    double data_bytes = (double)file_list_sum_sizes(list) * stored_fraction,
           padding_bytes = 4096 * (double)list->count * stored_fraction,
           free_bytes = fmin((double)target_get_free_bytes(target), mount_get_quota_headroom(target->mount));
    sweep->disk_bytes = fmax(sweep->disk_bytes, data_bytes);
    if (data_bytes + padding_bytes <= USABLE_FRACTION * free_bytes)
        return true;
    double max_scale = model_round_scale(scale * (SUGGESTED_FRACTION * free_bytes - padding_bytes) / data_bytes);
    return raise_usage_error(
        err, "the files need %s of space, but %s has %s free, of which iohop uses at most 95%%; %s",
        format_bytes(data_bytes + padding_bytes).text, target->path, format_bytes(free_bytes).text,
        max_scale > 0 ? text_intern_format("--scale %g would fit", max_scale) : "specify another directory");
}

bool file_sweep_replace_scratch_files(struct sweep *sweep, struct file_list list, struct error *err)
{
    struct file_sweep *state = sweep->state;
    struct storage_target *target = state->io.target;
    const struct group *world = sweep->session->world;
    free(state->list.items);
    state->list = list;
    uint64_t run_id = random_get_entropy();
    state->io.files = (struct fileset){};
    if (!target->is_writable && !target->operations->create(target, world, false, err))
        return false;
    if (target->is_owner)
        target->operations->list(target, "", target->operations->remove);
    group_wait_at_idle_barrier(world);
    group_broadcast_bytes(world, &run_id, sizeof run_id, 0);
    state->io.files = file_list_create_fileset(&state->list, target, run_id);
    return true;
}

[[nodiscard]] static bool measure_on_active_ranks(struct sweep *sweep, struct io_params *params, struct point *point,
                                                  file_job_measurer *measure, struct error *err)
{
    struct io_state *state = sweep->state;
    struct io_job job = {*params, state->ranks.group, .files = &state->files, .verifiable = true, .point = point};
    if (!group_reduce_status(job.group, gpu_plan_begin_point(params, err), err))
        return false;
    job.pool = thread_pool_create((int)params->threads, (int)params->measure.numa, job.group, err);
    bool ok = group_reduce_status(job.group, job.pool, err) && measure(sweep, params, &job, err);
    thread_pool_destroy(job.pool);
    gds_route_stop_counting();
    params->measure.repeat = job.params.measure.repeat;
    return ok;
}

bool file_sweep_measure_point(struct sweep *sweep, void *params, struct point *point, file_job_measurer *measure,
                              struct error *err)
{
    struct io_state *state = sweep->state;
    if (!rank_subset_select_ranks(&state->ranks, sweep, ((struct io_params *)params)->ranks, err))
        return false;
    bool ok = !state->ranks.group || measure_on_active_ranks(sweep, params, point, measure, err);
    return rank_subset_broadcast_status(&state->ranks, sweep, ok, err);
}

[[nodiscard]] static bool run_passes(struct io_job *job, int64_t pass_count, struct trial *trial, struct error *err)
{
    job->params.measure.repeat = pass_count;
    job->point->notes.count = job->point->devices.count = 0;
    return io_trial_run_jobs(job, 1, (struct stopping_rule){.pass_count = pass_count}, trial, err);
}

// A short first pass becomes the warm-up.
[[nodiscard]] static bool run_timed_passes(const struct sweep *sweep, struct io_job *job, struct trial *trial,
                                           struct error *err)
{
    constexpr int MAX_DEFAULT_PASS_COUNT = 20;
    struct measure_params measure = job->params.measure;
    struct stopping_rule rule = measure_get_stopping_rule(&measure, sweep->benchmark->default_rule);
    uint64_t start_ns = clock_get_ns();
    if (!run_passes(job, MAX(rule.pass_count, 1), trial, err))
        return false;
    if (rule.pass_count > 0 || trial->seconds >= rule.min_seconds)
        return true;
    double wall_seconds = group_reduce_max(job->group, clock_get_seconds_since(start_ns));
    double pass_count = fmin(rule.min_seconds / trial->seconds, 4 * rule.min_seconds / wall_seconds);
    return run_passes(job, (int64_t)ceil(measure.time > 0 ? pass_count : fmin(pass_count, MAX_DEFAULT_PASS_COUNT)),
                      trial, err);
}

// The trial's slowest rank has the lowest rate, but ranks may have unequal amounts of data.
static int find_last_rank(const struct io_job *job, const double *thread_seconds)
{
    double seconds = 0;
    for (int i = 0; i < job->params.threads; i++)
        seconds = fmax(seconds, thread_seconds[i]);
    bool is_last = seconds == group_reduce_max(job->group, seconds);
    return (int)group_reduce_min(job->group, is_last ? job->group->rank : job->group->size);
}

static void annotate_point(const struct io_job *job, const struct trial *trial)
{
    const struct storage_target *target = job->files->target;
    struct point *point = job->point;
    if (target->drive.ceiling > 0)
        point->ceiling = target->drive.ceiling * job->group->node_count;
    point->burst = job->params.op == OP_WRITE && target->kind != MOUNT_MEMORY && trial->seconds < 1;
    if (job->params.op == OP_WRITE)
        target_label_dropped_sync(target, point);
    else if (target->has_file_cache)
        point->cached = optional_bool_from(true);
    target_note_concurrent_run(target, point);
}

bool file_sweep_measure_passes(const struct sweep *sweep, struct io_job *job, struct error *err)
{
    struct file_list_context *context = job->generator_context;
    struct point *point = job->point;
    AUTO_FREE double *thread_seconds = context->thread_seconds = xcalloc(job->params.threads, sizeof(double));
    struct trial trial;
    bool ok = run_timed_passes(sweep, job, &trial, err);
    context->thread_seconds = nullptr;
    job->files->target->operations->describe(job->files->target, point);
    if (!ok)
        return false;
    trial.slowest_rank = find_last_rank(job, thread_seconds);
    // The rate also falls when some workers finish early, which says nothing about a cache. A load has no steady state.
    if (job->params.op == OP_READ || point->stages.phase.fastest_seconds < 0.8 * trial.seconds)
        trial.fall = (struct rate_fall){};
    point_set_trial_results(point, &trial, METRIC_BYTES, job->group);
    point->total_volume = (int64_t)file_list_sum_sizes(context->list);
    point->pass_seconds = trial.seconds / (double)trial.pass_count;
    annotate_point(job, &trial);
    return true;
}

// The data that was left out would move at the sustained rate.
void file_sweep_extrapolate_seconds(struct point *point, double scale)
{
    double omitted_bytes = (double)point->bytes / (double)point->passes * (1 / scale - 1);
    point->full_size_seconds = point->pass_seconds + omitted_bytes / point_get_bytes_per_s(point);
}

// A resumed plan has the records of its earlier run as well.
struct point_list file_sweep_collect_points(const struct sweep *sweep)
{
    struct point_list points = {};
    const char *step = sweep->session->labels.step ?: "";
    FOR_EACH_POINTER(&sweep->session->records, record) {
        const struct point *point = RECORD_AS(point, record);
        const struct verdict *verdict = RECORD_AS(verdict, record);
        if (!text_equals(record->step ?: "", step))
            continue;
        if (verdict && text_equals(verdict->kind, sweep->benchmark->name))
            points.count = 0;
        if (point_is_ok(point) && text_equals(point->test, sweep->benchmark->name))
            point_list_append(&points, point);
    }
    return points;
}

const char *file_sweep_find_cache_effect(const struct point *point)
{
    constexpr double MAX_CACHED_FRACTION = 0.05;
    if (point->cached.value)
        return "the data did not all pass through the storage";
    if (point->cached_fraction > MAX_CACHED_FRACTION && !text_equals(point->filesystem.kind, "memory"))
        return text_intern_format("%.0f%% of the data stayed in the page cache, as when another process maps it",
                                  100 * point->cached_fraction);
    return nullptr;
}

struct verdict *file_sweep_create_verdict(const struct point *point, const char *text)
{
    struct verdict *verdict = RECORD_CREATE(verdict);
    const char *cache_effect = file_sweep_find_cache_effect(point);
    verdict->level = cache_effect ? VERDICT_WARN : VERDICT_OK;
    verdict->text =
        cache_effect ? text_intern_format("Inconclusive, since %s. %s", cache_effect, text) : text_intern(text);
    verdict->kind = point->test;
    verdict->path = point->path;
    verdict->bytes_per_s = point_get_bytes_per_s(point);
    LIST_FOR_EACH(&point->hosts, host)
        string_list_append(&verdict->hosts, *host);
    return verdict;
}

void file_sweep_close(struct file_sweep *state)
{
    rank_subset_release_group(&state->io.ranks);
    target_close(state->io.target);
    free(state->list.items);
}
