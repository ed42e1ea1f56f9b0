// Measures one point of `iohop io`: prepares its files, runs the trial and annotates the result.
#include "machine/affinity.h"
#include "machine/lustre.h"
#include "storage/file_setup.h"
#include "storage/gds_route.h"
#include "storage/gpu_plan.h"
#include "storage/io_job_record.h"
#include "storage/io_state.h"
#include "storage/io_trial.h"
#include "storage/manifest.h"
#include "storage/parallel.h"
#include "storage/scratch.h"

#include <math.h>

[[nodiscard]] static bool save_manifest_if_owner(const struct io_job *job, const struct fileset *files,
                                                 struct error *err)
{
    bool is_owner = job->params.keep && files->target->is_owner;
    return group_reduce_status(job->group, !is_owner || manifest_save_fileset(files, err), err);
}

[[nodiscard]] static bool apply_lustre_striping(const struct storage_target *target, const struct io_params *params,
                                                struct error *err)
{
    return (params->stripe_count == UNSET && params->stripe_size == UNSET) || !target->is_owner ||
           lustre_set_striping(target->scratch->fd, params->stripe_count, params->stripe_size, err);
}

// On a shared directory only the owner reads the manifest, since other clients may have cached an earlier version.
[[nodiscard]] static bool load_manifest_on_group(struct fileset *files, const struct group *world, struct error *err)
{
    const struct storage_target *target = files->target;
    if (!group_reduce_status(world, (target->is_shared && !target->is_owner) || manifest_load_fileset(files, err), err))
        return false;
    if (target->is_shared)
        fileset_broadcast_state(files, world);
    return true;
}

// Switches state->files to the fileset for `params`. Removes the previous fileset's files unless --keep is set.
[[nodiscard]] static bool select_fileset(struct sweep *sweep, const struct io_params *params, struct error *err)
{
    struct io_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    struct storage_target *target = state->target;
    struct fileset *files = &state->files;
    if (!params->file && !target->is_writable && !target->operations->create(target, world, params->keep, err))
        return false;
    const char *name = fileset_format_name(params);
    if (text_equals(name, files->name))
        return true;
    if (!params->keep)
        fileset_remove_files(files);
    *files = (struct fileset){target, name, params->layout, .extension = params->api == API_HDF5 ? ".h5" : "",
                              .files_per_worker = io_count_files_per_worker(params)};
    files->run_id = random_get_entropy();
    group_broadcast_bytes(world, &files->run_id, sizeof files->run_id, 0);
    bool ok =
        (!params->keep || load_manifest_on_group(files, world, err)) && apply_lustre_striping(target, params, err);
    if (group_reduce_status(world, ok, err))
        return true;
    files->name = nullptr;
    return false;
}

// The manifest marks kept files as incomplete while they change, in case the process is killed.
[[nodiscard]] static bool save_incomplete_manifest(const struct io_job *job, struct error *err)
{
    struct fileset incomplete = *job->files;
    incomplete.valid = (struct fileset_extent){};
    incomplete.generation++;
    return save_manifest_if_owner(job, &incomplete, err);
}

static double get_group_space_budget(const struct io_job *job)
{
    return group_reduce_min(job->group, io_get_space_budget(job->files->target, job->group->node_count));
}

[[nodiscard]] static bool probe_write_rate_once(struct io_state *state, const struct io_job *job, struct error *err)
{
    if (state->probed_bytes_per_s > 0)
        return true;
    int64_t max_volume = (int64_t)fmax(1, get_group_space_budget(job) / (double)io_count_workers(&job->params));
    if (job->params.volume != UNSET)
        max_volume = MIN(max_volume, job->params.volume);
    return save_incomplete_manifest(job, err) &&
           file_setup_probe_write_rate(job, max_volume, &state->probed_bytes_per_s, err);
}

// Returns a volume that has about `bytes`, and at least one request, after --offset.
static int64_t fit_default_volume(const struct io_params *params, int64_t bytes)
{
    return MAX(params->offset, 0) + parallel_round_volume(params, MAX(bytes, params->size + MAX(params->gap, 0)));
}

// One default volume for the whole sweep: a power of two that takes 1 to 2 s to write at the highest worker count.
[[nodiscard]] static bool choose_default_volume(struct sweep *sweep, struct io_job *job, struct error *err)
{
    struct io_state *state = sweep->state;
    struct io_params *params = &job->params;
    if (params->volume != UNSET)
        return true;
    if (params->file) {
        params->volume = io_get_file_volume(params, state->target);
        return true;
    }
    if (state->default_volume == 0 && params->op == OP_READ && state->files.valid.file_count > 0)
        state->default_volume = state->files.volume; // from the manifest
    if (state->default_volume == 0) {
        struct io_sweep_summary summary = io_summarize_sweep(sweep);
        double space_budget = get_group_space_budget(job); // before the probe consumes free space
        if (!probe_write_rate_once(state, job, err))
            return false;
        double bytes_per_file = fmin(2 * state->probed_bytes_per_s, space_budget) / (double)summary.max_file_count;
        state->default_volume = MAX((int64_t)exp2(floor(log2(bytes_per_file))), summary.max_request_size);
    }
    params->volume = fit_default_volume(params, state->default_volume);
    return true;
}

// The probe may have measured only a write cache, so the default volume is preallocated in stages, and reduced to the
// part that is complete after 3 s. The caller preallocates the last stage.
[[nodiscard]] static bool limit_default_volume(struct sweep *sweep, struct io_job *job, struct error *err)
{
    constexpr int STAGE_COUNT = 16;
    constexpr double MAX_SECONDS = 3;
    struct io_state *state = sweep->state;
    int64_t stage_size = MAX(state->default_volume / STAGE_COUNT, io_summarize_sweep(sweep).max_request_size);
    uint64_t start_ns = clock_get_ns();
    struct io_job stage = *job;
    for (int64_t volume = stage_size; volume < state->default_volume; volume += stage_size) {
        stage.params.volume = volume;
        if (!file_setup_preallocate_files(&stage, err))
            return false;
        if (group_reduce_max(job->group, clock_get_seconds_since(start_ns)) > MAX_SECONDS)
            state->default_volume = MAX((int64_t)exp2(floor(log2((double)volume))), stage_size);
    }
    job->params.volume = UNSET;
    if (!choose_default_volume(sweep, job, err))
        return false;
    job->files->volume = job->params.volume;
    return true;
}

// Overwriting gives every pass and point the same work. Appending is chosen if preallocation would take longer than the
// measurement, or if overwriting partial pages would cause read-modify-write cycles.
[[nodiscard]] static bool choose_write_mode(struct sweep *sweep, struct io_job *job, struct stopping_rule rule,
                                            struct error *err)
{
    struct io_state *state = sweep->state;
    struct io_params *params = &job->params;
    if (params->op != OP_WRITE || params->writes != WRITES_UNSET)
        return true;
    bool splits_pages = params->cache != CACHE_DIRECT && params->size % (int64_t)get_page_size() != 0 &&
                        !io_is_scattered_access(params) && state->target->kind != MOUNT_MEMORY;
    bool appends = splits_pages || state->target->is_append_only ||
                   (rule.pass_count == 1 && io_summarize_sweep(sweep).write_point_count == 1);
    struct fileset_extent required = fileset_compute_extent(params, params->volume);
    double total_bytes = (double)required.file_count * (double)required.bytes;
    if (!appends && rule.pass_count == 0 && total_bytes > 16 * MIB &&
        !fileset_extent_contains(state->files.allocated, required)) {
        if (!probe_write_rate_once(state, job, err))
            return false;
        appends = total_bytes / state->probed_bytes_per_s > fmax(rule.max_seconds, 2.5);
    }
    params->writes = appends ? WRITES_APPEND : WRITES_OVERWRITE;
    return true;
}

[[nodiscard]] static bool validate_append_only_access(const struct io_params *params,
                                                      const struct storage_target *target, struct error *err)
{
    bool writes_in_order = params->op == OP_WRITE && params->writes != WRITES_OVERWRITE &&
                           params->pattern == PATTERN_SEQ && params->block == UNSET && !io_has_gaps(params) &&
                           !params->reopen && params->api != API_MMAP;
    return (io_count_workers_per_file(params) == 1 && params->api != API_HDF5 &&
            (params->op == OP_READ || writes_in_order)) ||
           raise_usage_error(err,
                             "%s allows only one worker to write a file, from start to end; use --pattern seq, "
                             "--layout private and --writes append, or enable the mount's write cache",
                             target->path);
}

[[nodiscard]] static bool prepare_files(struct sweep *sweep, struct io_job *job, struct stopping_rule rule,
                                        struct error *err)
{
    const struct io_params *params = &job->params;
    struct fileset *files = job->files;
    if (files->target->is_append_only && !validate_append_only_access(params, files->target, err))
        return false;
    if (params->layout == LAYOUT_SHARED && job->group->node_count > 1 && !params->file && !files->target->is_shared)
        return raise_usage_error(err,
                                 "the nodes do not share %s, so they cannot share a file in it; use --layout private",
                                 files->target->path);
    bool can_reduce_volume = params->volume == UNSET && ((struct io_state *)sweep->state)->default_volume == 0 &&
                             params->api != API_HDF5 && files->target->kind != MOUNT_MEMORY;
    if (!choose_default_volume(sweep, job, err))
        return false;
    if (params->api == API_HDF5 && params->volume != files->volume) // datasets do not grow
        files->valid = files->allocated = (struct fileset_extent){};
    if (!choose_write_mode(sweep, job, rule, err))
        return false;
    struct fileset_extent required = fileset_compute_extent(params, params->volume);
    bool needs_data = params->op != OP_WRITE ||
                      (params->writes == WRITES_OVERWRITE && !fileset_extent_contains(files->allocated, required));
    // A memory file system's throughput is independent of the data, so only verification needs a valid pattern there.
    bool accepts_any_data =
        params->measure.verify == VERIFY_OFF && !job->verifiable && files->target->kind == MOUNT_MEMORY;
    struct fileset_extent available = accepts_any_data ? files->allocated : files->valid;
    bool needs_preallocation = needs_data && !params->file && !fileset_extent_contains(available, required);
    if (needs_preallocation || params->op != OP_READ) {
        files->volume = params->volume;
        if (!save_incomplete_manifest(job, err))
            return false;
    }
    if (needs_preallocation && can_reduce_volume && !limit_default_volume(sweep, job, err))
        return false;
    bool needs_warm_cache =
        params->cache == CACHE_WARM && params->op != OP_WRITE && files->target->kind != MOUNT_MEMORY;
    return (!needs_preallocation || file_setup_preallocate_files(job, err)) &&
           (!needs_warm_cache || file_setup_warm_cache(job, err));
}

// Completes kept files whose last pass a time limit ended early, and saves the manifest.
[[nodiscard]] static bool finalize_kept_files(const struct io_job *job, struct error *err)
{
    bool changed = job->params.op != OP_READ || job->files->generation == 0;
    if (!job->params.keep || !changed)
        return true;
    return file_setup_preallocate_files(job, err) && save_manifest_if_owner(job, job->files, err);
}

static enum metric choose_primary_metric(const struct io_params *params)
{
    if (params->size >= 64 * KIB)
        return METRIC_BYTES;
    return params->sync == SYNC_EACH ? METRIC_LATENCY : io_is_scattered_access(params) ? METRIC_OPS : METRIC_BYTES;
}

static void annotate_point(const struct io_job *job, const struct trial *trial)
{
    struct point *point = job->point;
    const struct io_params *params = &job->params;
    const struct storage_target *target = job->files->target;
    bool in_memory = target->kind == MOUNT_MEMORY;
    bool unsynced = params->sync == SYNC_NONE, cached = params->cache == CACHE_WARM && params->op != OP_WRITE;
    io_job_record_striping(job);
    point->total_volume = params->volume * io_count_workers(params) * io_count_files_per_worker(params);
    point->vector_path = pattern_get_simd_variant();
    if (target->drive.ceiling > 0 && !unsynced && !cached)
        point->ceiling = target->drive.ceiling * job->group->node_count;
    if (params->op != OP_READ && !in_memory && trial->seconds < 1) {
        point->burst = true;
        point_add_note(point, "burst: the write lasted under 1 s, so the device's cache may have absorbed it");
    }
    if (unsynced && !in_memory)
        point_add_note(point, "with --sync none, the write throughput is that of a cache, not of the storage");
    if (cached && !in_memory)
        point_add_note(point, "with --cache warm, reads come from the page cache, not from the storage");
    if (params->op != OP_READ && !unsynced)
        target_label_dropped_sync(target, point);
    if (params->op != OP_WRITE && target->has_file_cache) {
        point->cached = optional_bool_from(true);
        point_add_note(point, "reads may come from the cache in which the mount keeps the files that it wrote");
    }
    double read_percent = 100 * (double)point->bytes_read / (double)trial->byte_count;
    if (params->op == OP_MIXED && fabs(read_percent - (double)params->read_percent) >= 0.5)
        point_add_note(point, "%.1f%% of the requests were reads: there were too few for --read-percent %d",
                       read_percent, (int)params->read_percent);
    target_note_concurrent_run(target, point);
}

[[nodiscard]] static bool measure_job(struct sweep *sweep, struct io_job *job, struct error *err)
{
    struct point *point = job->point;
    struct stopping_rule rule = measure_get_stopping_rule(&job->params.measure, sweep->benchmark->default_rule);
    bool has_files = job->params.api != API_NULL;
    if (!has_files && job->params.volume == UNSET)
        job->params.volume = fit_default_volume(&job->params, 4 * GIB);
    struct trial trial;
    if ((has_files && !prepare_files(sweep, job, rule, err)) || !io_trial_run_jobs(job, 1, rule, &trial, err))
        return false;
    point_set_trial_results(point, &trial, choose_primary_metric(&job->params), job->group);
    if (has_files) {
        annotate_point(job, &trial);
        return finalize_kept_files(job, err);
    }
    point->overhead_fraction = 1;
    point_add_note(point, "the null engine transfers no data: this is the request rate of iohop itself");
    return true;
}

[[nodiscard]] static bool measure_on_active_ranks(struct sweep *sweep, struct io_params *params, struct point *point,
                                                  struct error *err)
{
    struct io_state *state = sweep->state;
    struct io_job job = {*params, state->ranks.group, .files = &state->files, .verifiable = params->keep,
                         .point = point};
    if (!group_reduce_status(job.group, gpu_plan_begin_point(params, err), err))
        return false;
    // A thread pool starts on the caller's CPU. A cross-CPU wakeup per completion can cost a third of the throughput.
    if (params->cache == CACHE_DIRECT)
        affinity_pin_thread(state->target->drive.interrupt_cpu);
    job.pool = thread_pool_create((int)params->threads, (int)params->measure.numa, job.group, err);
    bool ok = group_reduce_status(job.group, job.pool, err) && measure_job(sweep, &job, err);
    thread_pool_destroy(job.pool);
    gds_route_stop_counting();
    *params = job.params;
    return ok;
}

// Sends rank 0's fileset state to the ranks that were idle during the point.
static void broadcast_io_state(struct io_state *state, const struct group *world)
{
    struct io_state root_state = *state;
    group_broadcast_bytes(world, &root_state, sizeof root_state, 0);
    fileset_broadcast_state(&state->files, world);
    state->probed_bytes_per_s = root_state.probed_bytes_per_s;
    state->default_volume = root_state.default_volume;
}

[[nodiscard]] static bool io_measure_point(struct sweep *sweep, void *point_params, struct point *point,
                                           struct error *err)
{
    struct io_state *state = sweep->state;
    struct io_params *params = point_params;
    if (state->target)
        state->target->operations->describe(state->target, point);
    const struct engine *engine = gpu_plan_select_engine(params, err);
    if (!engine || (engine->capabilities & ENGINE_MPI && !group_get_world(true, err)) ||
        !rank_subset_select_ranks(&state->ranks, sweep, params->ranks, err) ||
        (params->api != API_NULL && !select_fileset(sweep, params, err)))
        return false;
    bool ok = !state->ranks.group || measure_on_active_ranks(sweep, params, point, err);
    ok = rank_subset_broadcast_status(&state->ranks, sweep, ok, err);
    broadcast_io_state(state, sweep->session->world);
    return ok;
}

[[nodiscard]] static bool io_close_sweep(struct sweep *sweep, struct error *)
{
    struct io_state *state = sweep->state;
    rank_subset_release_group(&state->ranks);
    target_close(state->target);
    return true;
}

// A sweep may have several steps on one directory, which then share their files.
const struct benchmark io_benchmark = {
    .name = TEST_IO,
    .summary = "Measure reading and writing files",
    .details = "An option shown with ',...' takes a list (1,4,16) or a doubling range (4K..1M), and every "
               "combination is measured. By default writes are synced, reads are cold, the data is "
               "verified, and each point runs until it reaches a steady state.\n\n"
               "Examples:\n"
               "  iohop io /scratch --size 4K..1M --threads 1,4\n"
               "  iohop io /scratch --op read --pattern random --size 4K --depth 1..64\n"
               "  iohop io --file /dev/nvme0n1 --cache direct",
    .options = OPTION_TABLES(io_option_table, measure_option_table, parallel_option_table),
    .params_size = sizeof(struct io_params),
    .state_size = sizeof(struct io_state),
    .operand_option = "dir",
    .operand_name = "DIR",
    .default_rule = {.warm_up_seconds = 0.25, .min_seconds = 1, .max_seconds = 5, .check_interval = 0.5},
    .open_sweep = io_open_sweep,
    .resolve_params = io_resolve_point,
    .review_points = io_review_sweep,
    .measure_point = io_measure_point,
    .close_sweep = io_close_sweep,
};
