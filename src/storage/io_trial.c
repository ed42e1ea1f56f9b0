#include "storage/io_trial.h"

#include "storage/gds_route.h"
#include "storage/gpu_plan.h"
#include "storage/io_job_record.h"
#include "storage/parallel.h"
#include "storage/rank_subset.h"
#include "storage/transfer.h"
#include "storage/worker.h"

#include <math.h>

struct io_params io_create_default_params(const struct measure_params *measure)
{
    struct io_params params = {*measure};
    struct settings *defaults = settings_create(OPTION_TABLES(io_option_table, parallel_option_table));
    settings_fill_struct(defaults, io_option_table, &params);
    settings_fill_struct(defaults, parallel_option_table, &params);
    settings_free(defaults);
    params.api = API_POSIX;
    return params;
}

// A complete pass covers its extent. After a partial pass, only sequentially written private files have a valid prefix.
static struct fileset_extent compute_written_extent(const struct io_job *job)
{
    const struct io_params *params = &job->params;
    double min_request_count = INFINITY, max_remaining = 0;
    for (int i = 0; i < params->threads; i++) {
        const struct io_worker *worker = &job->workers[i];
        min_request_count = MIN(min_request_count, (double)request_stream_count_issued(&worker->requests));
        max_remaining = MAX(max_remaining, (double)request_stream_count_remaining(&worker->requests) +
                                               io_count_files_per_worker(params) - 1 - worker->file_index);
    }
    bool complete = group_reduce_max(job->group, max_remaining) == 0;
    int64_t bytes = (int64_t)group_reduce_min(job->group, min_request_count) * params->size;
    if (job->preallocates)
        return complete ? fileset_compute_extent(params, params->volume) : job->files->valid;
    bool in_order = params->layout == LAYOUT_PRIVATE && params->pattern == PATTERN_SEQ && params->block == UNSET &&
                    io_count_files_per_worker(params) == 1;
    return complete || in_order ? fileset_compute_extent(params, bytes) : (struct fileset_extent){};
}

static void update_fileset_extents(const struct io_job *job, bool ok)
{
    struct fileset *files = job->files;
    if (job->params.op == OP_READ || !io_job_has_files(job) || files->has_constant_data)
        return;
    struct fileset_extent written = ok && job->params.op == OP_WRITE && !io_has_gaps(&job->params)
                                        ? compute_written_extent(job)
                                        : (struct fileset_extent){};
    if (job->params.writes == WRITES_APPEND || fileset_extent_contains(written, files->allocated) ||
        (job->preallocates && ok))
        files->allocated = written;
    files->valid = job->workers->data_mode == DATA_REGENERATED ? written : (struct fileset_extent){};
    files->generation += job->preallocates ? 0 : job->workers->pass_count;
}

static void reset_after_warm_up(void *context)
{
    const struct io_job *job = context;
    for (int i = 0; i < thread_pool_get_size(job->pool); i++) {
        job->workers[i].is_warmed_up = true;
        job->workers[i].bytes_written = job->workers[i].write_wait_count = job->workers[i].context_switch_count = 0;
        job->workers[i].times = (struct io_stage_times){};
    }
    gds_route_poll_counts();
    if (job->after_warm_up)
        job->after_warm_up(job->generator_context);
}

static struct engine_config create_engine_config(const struct io_job *job)
{
    const struct io_params *params = &job->params;
    uint64_t dataset_count = MAX(params->datasets, 1);
    return (struct engine_config){
        .group = job->group,
        .depth = (int)params->depth,
        .is_read_only = params->op == OP_READ,
        .is_direct = params->cache == CACHE_DIRECT,
        .is_scattered = io_is_scattered_access(params),
        .is_shared_file = params->layout == LAYOUT_SHARED,
        .collective = params->collective,
        .collective_metadata = params->collective_metadata,
        .fill = params->fill,
        .hints = params->hints,
        .dataset_count = dataset_count,
        .dataset_bytes = params->volume / dataset_count * io_count_workers_per_file(params),
        .width = MAX(params->width, 0),
        .chunk = MAX(params->chunk, 0),
        .alignment = MAX(params->align, 0),
        .threshold = MAX(params->threshold, 0),
    };
}

[[nodiscard]] static bool prepare_job(struct io_job *job, struct io_worker *workers, struct error *err)
{
    job->engine = gpu_plan_select_engine(&job->params, err);
    if (!group_reduce_status(job->group, job->engine, err))
        return false;
    bool is_read = job->params.op == OP_READ, all_remote = false;
    job->data_rank = is_read && io_job_has_files(job) && job->files->target->is_shared
                         ? ranks_find_remote_peer(job->group, &all_remote)
                         : job->group->rank;
    if (job->point && is_read && job->group->node_count > 1)
        job->point->written_elsewhere = optional_bool_from(all_remote);
    job->config = create_engine_config(job);
    job->workers = workers;
    for (int i = 0; i < job->params.threads; i++) {
        workers[i].job = job;
        workers[i].global_index = job->data_rank * (int)job->params.threads + i;
    }
    return true;
}

bool io_trial_run_jobs(struct io_job *jobs, size_t job_count, struct stopping_rule rule, struct trial *trial,
                       struct error *err)
{
    int worker_count = thread_pool_get_size(jobs->pool);
    AUTO_FREE struct io_worker *workers = xcalloc_cache_aligned(worker_count, sizeof *workers);
    for (size_t i = 0, first_worker = 0; i < job_count; first_worker += jobs[i++].params.threads)
        if (!prepare_job(&jobs[i], workers + first_worker, err))
            return false;
    struct workload workload = {
        .context = jobs,
        .pool = jobs->pool,
        .group = jobs->group,
        .detects_rate_fall = io_job_has_files(jobs) && !(jobs->generator && jobs->generator->await_requests),
        .begin_trial = worker_attach_engine,
        .begin_pass = worker_begin_pass,
        .run_sample = transfer_run_sample,
        .end_pass = worker_end_pass,
        .end_trial = worker_detach_engine,
        .files_per_pass = io_count_files_per_worker(&jobs->params),
        .after_warm_up = reset_after_warm_up,
        .part_count = jobs->worker_trials ? worker_count : 0,
        .part_trials = jobs->worker_trials,
    };
    bool ok = trial_run(&workload, 1, rule, trial, err);
    if (ok && jobs->point && io_job_has_files(jobs))
        io_job_record_details(jobs, trial);
    for (size_t i = 0; i < job_count; i++)
        update_fileset_extents(&jobs[i], ok);
    free(workers->details.hints); // an MPI engine has a single worker
    return ok;
}
