#include "compat/gdsio_plan.h"

#include "base/text.h"
#include "machine/affinity.h"
#include "machine/host.h"
#include "storage/gpu_plan.h"

#include <libgen.h>

static const struct {
    enum io_api api;
    enum io_route route;
} transfer_modes[] = {
    [GDSIO_DIRECT] = {API_CUFILE, ROUTE_SYNC},        [GDSIO_CPU_ONLY] = {API_POSIX, ROUTE_UNSET},
    [GDSIO_CPU_GPU] = {API_POSIX, ROUTE_SYNC},        [GDSIO_CPU_ASYNC_GPU] = {API_POSIX, ROUTE_OVERLAP},
    [GDSIO_CPU_CACHED_GPU] = {API_POSIX, ROUTE_SYNC}, [GDSIO_ASYNC] = {API_CUFILE, ROUTE_STREAM},
    [GDSIO_BATCH] = {API_CUFILE, ROUTE_BATCH},        [GDSIO_BATCH_STREAM] = {API_CUFILE, ROUTE_STREAM},
};

static enum io_op get_io_operation(const struct gdsio_config *config)
{
    if (config->read_percent > 0)
        return config->read_percent < 100 ? OP_MIXED : OP_READ;
    return config->io_type & GDSIO_WRITE ? OP_WRITE : OP_READ;
}

[[nodiscard]] static bool resolve_io_params(const struct gdsio_config *config, const struct gdsio_job *job,
                                            struct io_params *params, struct error *err)
{
    bool is_batched = config->transfer >= GDSIO_BATCH, is_host_only = config->transfer == GDSIO_CPU_ONLY;
    bool threads_are_depth = is_batched && config->batch_size == UNSET;
    *params = (struct io_params){
        .measure = {.verify = config->verify ? VERIFY_FULL : VERIFY_OFF, .numa = job->numa},
        .api = transfer_modes[config->transfer].api,
        .op = get_io_operation(config),
        .pattern = config->io_type & GDSIO_RANDOM ? PATTERN_RANDOM : PATTERN_SEQ,
        .layout = job->directory ? LAYOUT_PRIVATE : LAYOUT_SHARED,
        .cache = config->transfer == GDSIO_CPU_CACHED_GPU ? CACHE_COLD : CACHE_DIRECT,
        .sync = SYNC_END,
        .size = config->max_size,
        .ranks = 1,
        .threads = threads_are_depth ? 1 : job->threads,
        .depth = threads_are_depth                         ? job->threads
                 : is_batched                              ? config->batch_size
                 : config->transfer == GDSIO_CPU_ASYNC_GPU ? 2
                                                           : 1,
        .read_percent = config->read_percent,
        .memory = is_host_only ? IO_MEMORY_HOST : IO_MEMORY_GPU,
        .route = transfer_modes[config->transfer].route,
        .device = {config->backend, job->gpu},
        .unregistered = config->unregistered,
    };
    return gpu_plan_resolve_params(params, true, &group_singleton, err) &&
           numa_validate_node((int)params->measure.numa, err);
}

// cuFile accepts any alignment, but POSIX I/O with O_DIRECT does not.
[[nodiscard]] static bool resolve_cache_mode(const struct gdsio_config *config, const struct gdsio_job *job,
                                             const struct storage_target *target, struct io_params *params,
                                             struct error *err)
{
    const char *caveat = mount_get_caveat(target->kind);
    if (caveat)
        print_notice("%s: %s", target->path, caveat);
    if (params->cache == CACHE_DIRECT && target->direct_alignment == 0) {
        print_notice("%s does not support direct I/O; using buffered I/O with a cold page cache", target->path);
        params->cache = CACHE_COLD;
    }
    if (params->cache != CACHE_DIRECT || params->api == API_CUFILE)
        return true;
    bool random = params->pattern == PATTERN_RANDOM;
    int64_t alignment_bits = config->min_size | config->size_step | job->offset | (random ? config->alignment : 0) |
                             (random && config->unaligned);
    return alignment_bits % target->direct_alignment == 0 ||
           raise_usage_error(err,
                             "-x %d uses direct I/O, which needs sizes and offsets in multiples of %s on this target",
                             (int)config->transfer, format_exact_size(target->direct_alignment).text);
}

[[nodiscard]] static struct storage_target *open_job_target(const struct gdsio_job *job, bool writes, struct error *err)
{
    if (job->directory)
        return target_open_directory(job->directory, err);
    if (!writes || gdsio_file_get_size(job->file) > 0)
        return target_open_file(job->file, err);
    AUTO_FREE char *path = xstrdup(job->file);
    return target_open_directory(dirname(path), err);
}

// With -D, each thread has its own file. With -f, each thread gets a contiguous range of the one file.
[[nodiscard]] static bool resolve_thread_file(const struct gdsio_job *job, const struct gdsio_job_plan *plan, int index,
                                              struct error *err)
{
    const struct gdsio_config *config = plan->config;
    const struct io_params *params = &plan->params;
    struct gdsio_file *file = &plan->files[index];
    file->is_generated = job->directory;
    file->index = job->directory ? index : 0;
    file->path = job->directory ? text_intern_format("%s/gdsio.%d", job->directory, index) : job->file;
    int64_t existing_bytes = gdsio_file_get_size(file->path) - job->offset;
    int64_t size = job->size != UNSET ? job->size : existing_bytes;
    if (size <= 0)
        return raise_usage_error(err, "%s is missing or has no data after the start offset; specify its size with -s",
                                 file->path);
    if (!file->is_generated && params->op != OP_WRITE && size > existing_bytes)
        return raise_usage_error(err, "%s is shorter than -o plus -s; write it first, with -I 1", file->path);

    int64_t alignment = params->cache == CACHE_DIRECT ? plan->fileset.target->direct_alignment : 1;
    int64_t part_count = job->directory ? 1 : params->threads, part_index = job->directory ? 0 : index;
    int64_t request_count = size / config->max_size;
    if (request_count < part_count)
        return raise_usage_error(err, "%s of %s is less than one request for each thread; increase -s or reduce -i",
                                 format_exact_size(size).text, file->path);
    file->from = job->offset + request_count * part_index / part_count * config->max_size;
    file->to = job->offset + (part_index + 1 < part_count
                                  ? request_count * (part_index + 1) / part_count * config->max_size
                                  : MAX(size / alignment * alignment, request_count * config->max_size));
    return true;
}

[[nodiscard]] static bool validate_thread_file(const struct gdsio_job_plan *plan, struct gdsio_file *file,
                                               struct error *err)
{
    enum io_op op = plan->params.op;
    if (!gdsio_file_find_holes(file, plan->fileset.target->kind, err))
        return false;
    bool is_written = op != OP_READ || (file->is_generated && file->hole_count > 0); // holes are filled
    bool is_checked = !file->is_generated && file != plan->files;                    // the threads of -f share a file
    if (is_written && !is_checked && !plan->config->force && !gdsio_file_is_safe_to_overwrite(file))
        return raise_usage_error(err, "%s contains data that no benchmark wrote; use --force to overwrite it",
                                 file->path);
    if (op != OP_WRITE && file->hole_count > 0 && !file->is_generated)
        return raise_usage_error(
            err, "%s has holes, and reading a hole does not access the device; write it first, with -I 1", file->path);
    return true;
}

[[nodiscard]] static bool plan_job(const struct gdsio_job *job, struct gdsio_job_plan *plan, struct error *err)
{
    struct io_params *params = &plan->params;
    if (!resolve_io_params(plan->config, job, params, err))
        return false;
    struct storage_target *target = open_job_target(job, params->op == OP_WRITE, err);
    plan->fileset = (struct fileset){
        target, "gdsio", params->layout, .extension = "", .files_per_worker = 1, .has_constant_data = true};
    if (!target || !resolve_cache_mode(plan->config, job, target, params, err))
        return false;
    if (plan->first_thread_index + params->threads > MAX_IO_THREADS)
        return raise_usage_error(err, "the jobs have more than %d threads", MAX_IO_THREADS);
    plan->files = xcalloc(params->threads, sizeof *plan->files);
    for (int i = 0; i < params->threads; i++) {
        if (!resolve_thread_file(job, plan, i, err) || !validate_thread_file(plan, &plan->files[i], err))
            return false;
        params->volume = MAX(params->volume, plan->files[i].to - plan->files[i].from);
    }
    return true;
}

// Time-limited writes are exempt, since they may fill only a small part of their files.
[[nodiscard]] static bool validate_free_space(const struct gdsio_job_plan *plans, const struct storage_target *target,
                                              struct error *err)
{
    if (!target->mount || (plans->params.op == OP_WRITE && plans->config->seconds > 0))
        return true;
    double required_bytes = 0, free_bytes = (double)target_get_free_bytes(target);
    for (const struct gdsio_job_plan *plan = plans; plan < plans + plans->config->job_count; plan++) {
        const struct mount *mount = plan->fileset.target->mount;
        for (int i = 0; mount && mount->device == target->mount->device && i < plan->params.threads; i++)
            required_bytes += (double)plan->files[i].unwritten_bytes;
    }
    return required_bytes <= free_bytes ||
           raise_usage_error(err, "the files need %s more, but %s has %s of space; reduce -s or -w",
                             format_bytes(required_bytes).text, target->path, format_bytes(free_bytes).text);
}

bool gdsio_plan_jobs(const struct gdsio_config *config, struct gdsio_job_plan *plans, struct error *err)
{
    double buffer_bytes = 0;
    for (size_t i = 0, thread_count = 0; i < config->job_count; i++) {
        const struct io_params *params = &plans[i].params;
        plans[i] = (struct gdsio_job_plan){config, .first_thread_index = (int)thread_count};
        if (!plan_job(&config->jobs[i], &plans[i], err))
            return false;
        thread_count += params->threads;
        if (params->api != API_CUFILE)
            buffer_bytes += (double)params->size * (double)(params->depth * params->threads);
    }
    for (size_t i = 0; i < config->job_count; i++)
        if (!validate_free_space(plans, plans[i].fileset.target, err))
            return false;
    return buffer_bytes <= 0.8 * (double)host_get_available_memory() ||
           raise_usage_error(err, "the buffers need %s, and %s of memory is available; reduce -i or -w",
                             format_bytes(buffer_bytes).text, format_bytes((double)host_get_available_memory()).text);
}

void gdsio_plan_free(struct gdsio_job_plan *plan)
{
    for (int i = 0; plan->files && i < plan->params.threads; i++)
        free(plan->files[i].holes);
    free(plan->files);
    target_close(plan->fileset.target);
}
