#include "storage/file_setup.h"

#include "measure/progress.h"
#include "storage/io_trial.h"

static const struct stopping_rule single_pass = {.pass_count = 1};

// The state is the start of this worker's part of the range that is not yet valid. The context is a fileset.
static void begin_invalid_range_pass(struct source_pass *pass, void *state)
{
    uint64_t from = fileset_get_valid_bytes(pass->context, pass->worker_index);
    uint64_t to = pass->params->volume, size = pass->params->size;
    if (pass->params->layout == LAYOUT_SHARED) {
        uint64_t end = pass->worker_count * to,
                 bytes_per_worker = roundup(howmany(end - from, pass->worker_count), size);
        from += pass->worker_index * bytes_per_worker;
        to = MIN(from + bytes_per_worker, end);
    }
    *(uint64_t *)state = from;
    pass->request_count = from < to ? howmany(to - from, size) : 0;
    pass->geometry = (struct io_geometry){to, from | to | size};
}

static void fill_invalid_range_requests(const struct source_pass *pass, void *state, uint64_t first_index,
                                        struct source_request *requests, size_t count)
{
    uint64_t size = pass->params->size, offset = *(uint64_t *)state + first_index * size;
    for (size_t i = 0; i < count; i++, offset += size)
        source_init_request(pass, &requests[i], offset, MIN(size, pass->geometry.end - offset));
}

static const struct request_source invalid_range_source = {
    .state_size = sizeof(uint64_t),
    .begin_pass = begin_invalid_range_pass,
    .next_requests = fill_invalid_range_requests,
};

// Returns a job on the same workers and files that issues large, buffered, sequential requests.
static struct io_job make_sequential_job(const struct io_job *job, enum io_op op,
                                         const struct request_source *generator, void *context)
{
    struct io_job sequential = {job->params, job->group,           job->pool,         job->files, generator,
                                context,     .preallocates = true, .verifiable = true};
    struct io_params *params = &sequential.params;
    params->api = params->api == API_HDF5 ? API_HDF5 : API_POSIX;
    params->memory = IO_MEMORY_HOST;
    params->collective = false;
    params->block = UNSET;
    params->op = op;
    params->pattern = PATTERN_SEQ;
    params->cache = CACHE_WARM;
    params->sync = SYNC_END;
    params->writes = WRITES_UNSET;
    params->size = MIN(params->volume, params->threads > 8 ? 128 * KIB : 512 * KIB);
    params->depth = 1;
    params->offset = params->gap = UNSET;
    params->writeback = WRITEBACK_UNSET;
    params->reopen = false;
    params->measure.verify = VERIFY_OFF;
    return sequential;
}

[[nodiscard]] static bool run_setup_jobs(struct io_job *jobs, size_t job_count, const char *label,
                                         struct stopping_rule rule, struct trial *trial, struct error *err)
{
    progress_set_subtask(label);
    bool ok = io_trial_run_jobs(jobs, job_count, rule, trial, err);
    progress_set_subtask(nullptr);
    return ok;
}

bool file_setup_probe_write_rate(const struct io_job *job, int64_t max_volume, double *bytes_per_s, struct error *err)
{
    struct io_job resized_job = *job;
    resized_job.params.volume = max_volume;
    struct io_job probe_job = make_sequential_job(&resized_job, OP_WRITE, nullptr, nullptr);
    probe_job.preallocates = false;
    probe_job.params.api = API_POSIX;
    probe_job.params.files = probe_job.params.datasets = UNSET;
    probe_job.params.writes = WRITES_APPEND;
    struct trial trial;
    if (!run_setup_jobs(&probe_job, 1, "probing write throughput",
                        (struct stopping_rule){.min_seconds = 0.25, .max_seconds = 0.25}, &trial, err))
        return false;
    if (job->params.api == API_HDF5 ||
        io_count_files_per_worker(&job->params) > 1) // the probe's files have another format or count
        job->files->valid = job->files->allocated = (struct fileset_extent){};
    *bytes_per_s = (double)trial.byte_count / trial.seconds;
    return true;
}

bool file_setup_write_requests(const struct io_job *jobs, size_t job_count, const struct request_source *generator,
                               const char *label, struct error *err)
{
    AUTO_FREE struct io_job *setup_jobs = xcalloc(job_count, sizeof *setup_jobs);
    for (size_t i = 0; i < job_count; i++)
        setup_jobs[i] = make_sequential_job(&jobs[i], OP_WRITE, generator, jobs[i].generator_context);
    return run_setup_jobs(setup_jobs, job_count, label, single_pass, &(struct trial){}, err);
}

bool file_setup_preallocate_files(const struct io_job *job, struct error *err)
{
    struct fileset_extent required = fileset_compute_extent(&job->params, job->params.volume);
    AUTO_FREE char *label = xasprintf(
        "preallocating %s",
        format_bytes((double)(required.file_count * required.bytes * io_count_files_per_worker(&job->params))).text);
    struct io_job setup_job = make_sequential_job(job, OP_WRITE, &invalid_range_source, job->files);
    if (fileset_extent_contains(job->files->valid, required))
        return true;
    if (job->files->target->is_append_only) // opening a file empties it
        job->files->valid = (struct fileset_extent){};
    return run_setup_jobs(&setup_job, 1, label, single_pass, &(struct trial){}, err);
}

bool file_setup_warm_cache(const struct io_job *job, struct error *err)
{
    struct fileset without_valid_data = {};
    struct io_job setup_job = make_sequential_job(job, OP_READ, &invalid_range_source, &without_valid_data);
    return run_setup_jobs(&setup_job, 1, "filling the page cache", single_pass, &(struct trial){}, err);
}
