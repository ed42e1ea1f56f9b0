#include "storage/worker.h"

#include "base/interrupt.h"
#include "machine/affinity.h"
#include "storage/library.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

// Regenerated data defeats compression and deduplication, which do not affect data that stays in memory.
static enum io_data_mode choose_data_mode(const struct io_job *job)
{
    if (!io_job_has_files(job))
        return DATA_NONE;
    bool stays_in_memory = job->files->target->kind == MOUNT_MEMORY ||
                           (job->params.sync == SYNC_NONE && job->params.cache != CACHE_DIRECT);
    bool verified = job->params.measure.verify != VERIFY_OFF || job->verifiable;
    if (job->engine->fill_request) // regenerating data would require a copy to the GPU
        return verified ? DATA_REGENERATED : DATA_REUSED;
    return stays_in_memory && !verified ? DATA_STAMPED : DATA_REGENERATED;
}

bool worker_attach_engine(void *context, int index, struct error *err)
{
    struct io_worker *worker = io_job_get_worker(context, index);
    const struct io_job *job = worker->job;
    const struct io_params *params = &job->params;
    if (job != context) { // the pool is pinned to the first job's NUMA node
        struct cpu_mask node_cpus = numa_get_allowed_cpus((int)params->measure.numa);
        if (!cpu_mask_has_bit(&node_cpus, thread_pool_get_worker_cpu(job->pool, index)))
            affinity_bind_thread(&node_cpus);
    }
    size_t spacing = roundup((size_t)params->size, get_page_size());
    bool uses_gpu = job->engine->fill_request;
    if (!uses_gpu && !buffer_allocate(&worker->buffer, spacing * params->depth, (int)params->measure.numa, err))
        return false;
    worker->file_index = io_count_files_per_worker(params) - 1;
    worker->data_mode = choose_data_mode(job);
    if (worker->data_mode == DATA_STAMPED && params->op != OP_READ)
        pattern_fill_buffer(~job->files->run_id, 0, worker->buffer.data, spacing * params->depth);
    worker->transfers = xcalloc(params->depth, sizeof *worker->transfers);
    request_stream_init(&worker->requests, params, job->generator);

    enum mount_kind kind = io_job_has_files(job) ? job->files->target->kind : MOUNT_MEMORY;
    worker->uses_page_cache = params->cache != CACHE_DIRECT && kind != MOUNT_MEMORY;
    worker->defers_writes = worker->uses_page_cache && params->sync == SYNC_END;
    worker->writeback = writeback_create_state(
        kind, params->collective || params->block > 0 || job->engine->capabilities & ENGINE_OWN_FORMAT,
        params->pattern != PATTERN_SEQ || params->gap > 0);
    worker->channel = (struct io_channel){
        .config = &job->config,
        .gpu_params = uses_gpu ? params : nullptr,
        .details = &worker->details,
        .buffers = worker->buffer.data,
        .buffers_size = spacing * params->depth,
        .state = xcalloc(1, job->engine->state_size),
        .geometry = &worker->requests.pass.geometry,
        .fd = -1,
    };
    if (job->engine->attach && !job->engine->attach(&worker->channel, err))
        return false;
    for (int64_t i = 0; i < params->depth; i++)
        worker->transfers[i].request.data = worker->channel.buffers + i * spacing;
    return true;
}

bool worker_detach_engine(void *context, int index, struct error *)
{
    struct io_worker *worker = io_job_get_worker(context, index);
    if (worker->channel.state && worker->job->engine->detach)
        worker->job->engine->detach(&worker->channel);
    free(worker->channel.state);
    free(worker->transfers);
    request_stream_free(&worker->requests);
    buffer_free(&worker->buffer);
    return true;
}

[[nodiscard]] static bool open_object(struct io_worker *worker, struct error *err)
{
    const struct io_job *job = worker->job;
    const struct io_params *params = &job->params;
    const struct fileset *files = job->files;
    const struct storage_target *target = files->target;
    struct io_channel *channel = &worker->channel;
    struct request_stream *stream = &worker->requests;
    if (stream->generator->get_object_size)
        stream->pass.geometry.end =
            stream->generator->get_object_size(&stream->pass, stream->generator_state, worker->object);
    uint64_t generation_step = job->preallocates || files->has_constant_data ? 0 : worker->pass_count;
    worker->read_key = pattern_derive_key(files->run_id, files->generation, worker->object);
    worker->write_key = pattern_derive_key(files->run_id, files->generation + generation_step, worker->object);

    int sync_flag = params->sync_call == SYNC_CALL_FSYNC ? O_SYNC : O_DSYNC;
    int flags = (params->op == OP_READ ? O_RDONLY : O_RDWR | O_CREAT) | (params->cache == CACHE_DIRECT ? O_DIRECT : 0) |
                (params->sync == SYNC_EACH && job->engine->submit ? sync_flag : 0);
    AUTO_FREE char *name = fileset_format_file_name(files, worker->object);
    channel->path = target->operations->locate(target, name);
    uint64_t start_ns = clock_get_ns();
    channel->fd = target->operations->open(target, name, flags, job->config.is_scattered);
    int open_errno = errno;
    worker->times.open += clock_get_seconds_since(start_ns);
    if (channel->fd < 0 && open_errno == EINVAL && flags & O_DIRECT)
        return raise_usage_error(err, "%s does not allow direct I/O; use --cache cold", target->path);
    return channel->fd >= 0 || raise_error(err, "cannot open %s: %s%s", channel->path, strerror(open_errno),
                                           open_errno == EMFILE ? "; reduce --threads or increase ulimit -n" : "");
}

[[nodiscard]] static bool open_engine_file(struct io_worker *worker, struct error *err)
{
    if (!worker->job->engine->open)
        return worker->opened = true;
    uint64_t start_ns = clock_get_ns();
    worker->opened = worker->job->engine->open(&worker->channel, err);
    worker->times.open += clock_get_seconds_since(start_ns);
    if (!worker->opened)
        error_add_prefix(err, "cannot open %s", worker->channel.path);
    return worker->opened;
}

[[nodiscard]] static bool close_object(struct io_worker *worker, struct error *err)
{
    const struct io_job *job = worker->job;
    struct io_channel *channel = &worker->channel;
    bool ok =
        !worker->opened || !job->engine->close ||
        (job->engine->capabilities & ENGINE_MPI ? library_close_file(worker, err) : job->engine->close(channel, err));
    if (channel->fd >= 0 && job->files->target->operations->close(channel->fd) != 0 && ok)
        ok = raise_error(err, "%m");
    if (!ok)
        error_add_prefix(err, "cannot close %s", channel->path);
    free((char *)channel->path);
    channel->path = nullptr;
    channel->fd = -1;
    worker->opened = false;
    return ok;
}

bool worker_switch_object(struct io_worker *worker, int object, struct error *err)
{
    worker->object = object;
    return !io_job_has_files(worker->job) ||
           (close_object(worker, err) && open_object(worker, err) && open_engine_file(worker, err));
}

bool worker_release_object(struct io_worker *worker, struct error *err)
{
    const struct storage_target *target = worker->job->files->target;
    if (worker->job->params.cache == CACHE_COLD && target->kind != MOUNT_MEMORY)
        target->operations->evict(worker->channel.fd, false);
    worker->object = NO_OBJECT;
    return close_object(worker, err);
}

[[nodiscard]] static bool truncate_object(const struct io_worker *worker, struct error *err)
{
    const struct io_channel *channel = &worker->channel;
    int64_t size = worker->job->engine->capabilities & ENGINE_FIXED_FILE_SIZE ? (int64_t)channel->geometry->end : 0;
    return worker->job->files->target->operations->truncate(channel->fd, size) ||
           raise_error(err, "cannot truncate %s: %m", channel->path);
}

[[nodiscard]] static bool prepare_page_cache(struct io_worker *worker, struct error *err)
{
    const struct io_job *job = worker->job;
    const struct storage_target *target = job->files->target;
    const struct io_channel *channel = &worker->channel;
    if (job->preallocates || target->kind == MOUNT_MEMORY)
        return true;
    bool may_be_dirty = worker->pass_count == 1 || job->params.sync == SYNC_NONE; // 1: from an earlier point or program
    if (job->params.cache != CACHE_WARM && !target->operations->evict(channel->fd, may_be_dirty))
        return raise_error(err, "cannot sync %s: %m", channel->path);
    if (job->params.op != OP_WRITE && job->params.cache != CACHE_DIRECT) {
        double fraction = target->operations->get_cached_fraction(channel->fd, 0, (int64_t)channel->geometry->end);
        worker->cached_fraction_sum += MAX(fraction, 0);
        worker->cached_pass_count += fraction >= 0;
    }
    return true;
}

[[nodiscard]] static bool prepare_listed_objects(struct io_worker *worker, struct error *err)
{
    const struct request_stream *stream = &worker->requests;
    bool truncates = worker->job->params.writes == WRITES_APPEND;
    for (uint64_t i = 0;
         stream->generator->get_object &&
         (worker->object = stream->generator->get_object(&stream->pass, stream->generator_state, i)) != NO_OBJECT;
         i++)
        if (!interrupt_check_signal(err) || !open_object(worker, err) || (truncates && !truncate_object(worker, err)) ||
            !prepare_page_cache(worker, err) || !close_object(worker, err))
            return false;
    return true;
}

bool worker_begin_pass(void *context, int index, struct error *err)
{
    struct io_worker *worker = io_job_get_worker(context, index);
    const struct io_job *job = worker->job;
    worker->file_index = (worker->file_index + 1) % io_count_files_per_worker(&job->params);
    worker->pass_count += worker->file_index == 0;
    bool spans_objects = worker->requests.generator->get_object_size;
    worker->object =
        spans_objects ? NO_OBJECT : fileset_get_file_number(job->files, worker->global_index, worker->file_index);
    worker->pass_elapsed_ns = 0;
    request_stream_begin_pass(&worker->requests,
                              (struct source_pass){&job->params, job->generator_context, worker->global_index,
                                                   (int)io_count_workers(&job->params), worker->object,
                                                   random_mix_bits(job->files->run_id + worker->pass_count)});
    if (!io_job_has_files(job))
        return true;
    if (spans_objects)
        return prepare_listed_objects(worker, err);

    bool private = job->params.layout == LAYOUT_PRIVATE;
    bool truncates = job->params.writes == WRITES_APPEND && (private || worker->global_index == 0);
    bool ready = open_object(worker, err) && (!truncates || truncate_object(worker, err)) &&
                 (!(private || worker == job->workers) || prepare_page_cache(worker, err));
    return job->engine->capabilities & ENGINE_MPI ? library_open_file(worker, ready, err)
                                                  : ready && open_engine_file(worker, err);
}

bool worker_end_pass(void *context, int index, struct error *err)
{
    struct io_worker *worker = io_job_get_worker(context, index);
    request_stream_end_pass(&worker->requests);
    uint64_t start_ns = clock_get_ns();
    bool releases = worker->job->releases_objects && worker->channel.fd >= 0;
    bool ok = (releases ? worker_release_object : close_object)(worker, err);
    worker->times.close += clock_get_seconds_since(start_ns);
    return ok;
}
