// Parameter resolution and validation for `iohop io`, before any I/O.
#include "storage/io_state.h"

#include "base/memory.h"
#include "base/units.h"
#include "machine/affinity.h"
#include "machine/buffer.h"
#include "machine/file_holes.h"
#include "machine/host.h"
#include "storage/engines.h"
#include "storage/gpu_plan.h"
#include "storage/manifest.h"
#include "storage/parallel.h"
#include "storage/scratch.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>

double io_get_space_budget(const struct storage_target *target, int nodes)
{
    double max_bytes = (double)(target->kind == MOUNT_MEMORY ? GIB : 4 * GIB) * nodes;
    struct rlimit file_size_limit;
    if (getrlimit(RLIMIT_FSIZE, &file_size_limit) == 0)
        max_bytes = fmin(max_bytes, (double)file_size_limit.rlim_cur / 2);
    return fmin(max_bytes, fmin((double)target_get_free_bytes(target), mount_get_quota_headroom(target->mount)) / 10);
}

static bool has_only_null_api(const struct settings *settings)
{
    const struct setting *api = settings_find_option(settings, "api");
    return api->value_count == 1 && api->values[0].choice == API_NULL;
}

[[nodiscard]] static bool open_existing_file_target(struct io_state *state, const struct io_params *given,
                                                    struct settings *settings, struct error *err)
{
    const struct setting *ops = settings_find_option(settings, "op");
    for (size_t i = 0; ops->is_explicit && i < ops->value_count; i++)
        if (ops->values[i].choice != OP_READ)
            return raise_usage_error(err, "--file is read-only; use --op read, or specify a directory to write in");
    if (given->keep)
        return raise_usage_error(err, "--keep does not apply to --file, which creates no files; omit --keep");
    if (settings_is_explicit(settings, "verify") && given->measure.verify != VERIFY_OFF)
        return raise_usage_error(err, "--file cannot be verified, since iohop did not write it; use --keep for that");
    state->target = target_open_file(given->file, err);
    return state->target && settings_set_option(settings, "op", "read", err);
}

[[nodiscard]] static bool open_sweep_target(struct sweep *sweep, const struct io_params *given,
                                            struct settings *settings, struct error *err)
{
    struct io_state *state = sweep->state;
    if (given->file)
        return open_existing_file_target(state, given, settings, err);
    if (!given->dir)
        return has_only_null_api(settings) || raise_usage_error(err, "io needs a directory, as in 'iohop io /scratch'");
    if (!state->target)
        state->target = target_open_directory(given->dir, err);
    return state->target && (!given->keep || state->target->scratch || sweep->session->world->rank != 0 ||
                             scratch_validate_kept_directory(state->target, err));
}

// With MPI-IO or HDF5, every API of the sweep defaults to a shared file, so that their results are comparable, unless
// the directory is node-local. A dry run creates nothing, and so assumes that it is not. Collective.
[[nodiscard]] static bool set_default_layout(const struct sweep *sweep, struct settings *settings, struct error *err)
{
    if (!parallel_has_mpi_api(settings) || settings_is_explicit(settings, "layout"))
        return true;
    const struct storage_target *target = ((const struct io_state *)sweep->state)->target;
    const struct group *world = sweep->session->world;
    bool is_shared = true;
    if (world->node_count > 1 && !sweep->session->options.dry_run && !settings_is_explicit(settings, "file"))
        (void)scratch_detect_sharing(target, world, &is_shared, IGNORE_ERROR); // the first point reports a failure
    return !is_shared || settings_set_option(settings, "layout", "shared", err);
}

bool io_open_sweep(struct sweep *sweep, struct settings *settings, struct error *err)
{
    struct io_state *state = sweep->state;
    struct io_params given = {};
    for (const option_table *table = sweep->benchmark->options; *table; table++)
        settings_fill_struct(settings, *table, &given);
    const struct group *world = sweep->session->world;
    bool ok = rank_subset_validate_settings(&state->ranks, sweep, settings, err) &&
              open_sweep_target(sweep, &given, settings, err) &&
              parallel_validate_settings(settings, &given, state->target, err);
    return group_reduce_status(world, ok, err) && set_default_layout(sweep, settings, err);
}

static void unset_inapplicable_params(struct io_params *params)
{
    if (params->file) {
        params->layout = LAYOUT_SHARED;
        params->measure.verify = VERIFY_OFF;
    }
    if (params->op != OP_WRITE)
        params->writes = WRITES_UNSET;
    if (params->op == OP_READ)
        params->sync = SYNC_UNSET;
    if (params->op == OP_READ || params->sync == SYNC_NONE) {
        params->sync_call = SYNC_CALL_UNSET;
        params->writeback = WRITEBACK_UNSET;
    }
    if (params->op != OP_MIXED)
        params->read_percent = UNSET;
    if (params->pattern != PATTERN_STRIDED || params->layout == LAYOUT_SHARED)
        params->stride = UNSET;
    if (params->api == API_NULL) {
        params->cache = CACHE_UNSET;
        params->sync = SYNC_UNSET;
        params->writes = WRITES_UNSET;
        params->measure.verify = VERIFY_OFF;
    }
}

[[nodiscard]] static bool validate_direct_io(const struct io_params *params, const struct engine *engine,
                                             const struct storage_target *target, struct error *err)
{
    if (!(engine->capabilities & ENGINE_DIRECT))
        return raise_usage_error(err, "--api %s does not support direct I/O; use --cache cold",
                                 io_api_names[params->api]);
    if (params->collective || params->block != UNSET)
        return raise_usage_error(err, "direct I/O does not support --collective, --block or --width; use --cache cold");
    if (target->direct_alignment == 0)
        return raise_usage_error(err, "%s does not allow direct I/O; use --cache cold", target->path);
    if ((MAX(params->offset, 0) | MAX(params->gap, 0)) % target->direct_alignment != 0)
        return raise_usage_error(err,
                                 "direct I/O on this target needs an --offset and a --gap that are multiples of %s",
                                 format_exact_size(target->direct_alignment).text);
    if (params->size % target->direct_alignment != 0)
        return raise_usage_error(
            err,
            "direct I/O on this target needs a --size that is a multiple of %s, not %s; change it, or use --cache cold",
            format_exact_size(target->direct_alignment).text, format_exact_size(params->size).text);
    return true;
}

[[nodiscard]] static bool resolve_cache_mode(struct io_params *params, const struct engine *engine,
                                             const struct storage_target *target, struct error *err)
{
    if (params->cache != CACHE_UNSET)
        return params->cache != CACHE_DIRECT || validate_direct_io(params, engine, target, err);
    // The page cache would hide the device's latency from random writes, and sort them. --writeback asks for it.
    bool writes_randomly =
        params->op != OP_READ && params->pattern == PATTERN_RANDOM && params->writeback == WRITEBACK_UNSET;
    bool prefers_direct = writes_randomly || params->depth > 1 || params->size < (int64_t)get_page_size() ||
                          engine->capabilities & ENGINE_ASYNC_NEEDS_DIRECT || params->memory == IO_MEMORY_GPU ||
                          mount_has_own_cache(target->kind) || target->drops_sync;
    bool direct = prefers_direct && target->kind != MOUNT_MEMORY && validate_direct_io(params, engine, target, err);
    params->cache = direct ? CACHE_DIRECT : CACHE_COLD;
    return true;
}

int64_t io_get_file_volume(const struct io_params *params, const struct storage_target *target)
{
    int64_t offset = MAX(params->offset, 0);
    return params->volume != UNSET ? params->volume : offset + (target->size - offset) / io_count_workers(params);
}

[[nodiscard]] static bool validate_buffer_size(const struct io_params *params, const struct group *world,
                                               struct error *err)
{
    double bytes = (double)params->size * (double)(params->depth * params->threads) *
                   (double)MIN(params->ranks, world->local_size);
    return bytes <= 64 * MIB || bytes <= 0.8 * (double)host_get_available_memory() ||
           raise_usage_error(err,
                             "the buffers need %s, and %s of memory is available; reduce --size, --depth or --threads",
                             format_bytes(bytes).text, format_bytes((double)host_get_available_memory()).text);
}

// Halves the default --size until a request fits in the volume, and the buffers in memory. Collective.
static void fit_default_size(const struct sweep *sweep, struct io_params *params)
{
    struct storage_target *target = ((const struct io_state *)sweep->state)->target;
    if (settings_is_explicit(sweep->settings, "size"))
        return;
    const struct group *world = sweep->session->world;
    while (params->size > 4 * KIB && group_reduce_min(world, validate_buffer_size(params, world, IGNORE_ERROR)) == 0)
        params->size /= 2;
    int64_t volume = params->file ? io_get_file_volume(params, target) : params->volume;
    if (volume == UNSET && params->keep && target && params->op == OP_READ &&
        settings_find_option(sweep->settings, "op")->value_count == 1) {
        struct fileset kept = {target, fileset_format_name(params)};
        volume = manifest_load_fileset(&kept, IGNORE_ERROR) ? kept.volume : UNSET; // the review reports a failure
    }
    int64_t max_size = (volume - MAX(params->offset, 0) - MAX(params->gap, 0)) / MAX(params->datasets, 1);
    while (max_size > 0 && params->size > max_size)
        params->size /= 2;
}

[[nodiscard]] static bool validate_file_range(const struct io_params *params, const struct storage_target *target,
                                              struct error *err)
{
    constexpr double MAX_UNWRITTEN_FRACTION = 0.01;
    int64_t offset = MAX(params->offset, 0);
    int64_t worker_bytes = MAX(io_get_file_volume(params, target) - offset, params->size + MAX(params->gap, 0));
    double end = (double)offset + (double)worker_bytes * (double)io_count_workers(params);
    if (end > (double)target->size)
        return raise_usage_error(
            err, "the size of %s is %s, less than the %s to be read; reduce --volume, --size, --offset or --threads",
            target->path, format_bytes((double)target->size).text, format_bytes(end).text);
    if (!target->mount || target->kind == MOUNT_MEMORY || params->cache == CACHE_WARM || params->api == API_NULL)
        return true;
    double bytes = end - (double)offset;
    double unwritten_bytes = (double)file_count_unwritten_bytes(target->fd, offset, (int64_t)end);
    return unwritten_bytes <= MAX_UNWRITTEN_FRACTION * bytes ||
           raise_usage_error(err,
                             "%s has holes or unwritten extents in %s of the %s to be read, and reading those does not "
                             "access the device; write the file in full, or select data with --offset and --volume",
                             target->path, format_bytes(unwritten_bytes).text, format_bytes(bytes).text);
}

[[nodiscard]] static bool validate_sizes(const struct sweep *sweep, const struct io_params *params, struct error *err)
{
    const struct io_state *state = sweep->state;
    struct short_text size = format_exact_size(params->size);
    if (params->volume == UNSET && !params->file && params->size >= GIB)
        return raise_usage_error(err,
                                 "--size %s is the size of one request; did you mean --volume %s? If not, specify both",
                                 size.text, size.text);
    if (params->volume != UNSET && params->volume < params->size)
        return raise_usage_error(
            err, "a request of --size %s does not fit in --volume %s; reduce --size or increase --volume", size.text,
            format_exact_size(params->volume).text);
    if (!validate_buffer_size(params, sweep->session->world, err))
        return false;
    double total_bytes = (double)MAX(params->volume, params->size) * (double)io_count_workers(params) *
                         io_count_files_per_worker(params);
    if ((double)io_count_workers(params) * (double)params->files > INT_MAX)
        return raise_usage_error(err, "--files %lld with %lld workers exceeds the limit of %d files; reduce --files",
                                 (long long)params->files, (long long)io_count_workers(params), INT_MAX);
    if (total_bytes > 0x1p62)
        return raise_usage_error(err, "the total volume of %s exceeds the maximum file size; reduce --volume",
                                 format_bytes(total_bytes).text);
    return !params->file || validate_file_range(params, state->target, err);
}

[[nodiscard]] static bool validate_reopen_and_gaps(const struct io_params *params, struct error *err)
{
    if (params->reopen && params->api != API_POSIX)
        return raise_usage_error(err, "--reopen needs --api posix");
    if (!io_has_gaps(params))
        return true;
    if (params->keep || params->api == API_HDF5 || params->block != UNSET || params->datasets > 1)
        return raise_usage_error(
            err, "--offset and --gap cannot be combined with --keep, --block, --datasets or --api hdf5");
    int64_t min_volume = MAX(params->offset, 0) + params->size + MAX(params->gap, 0);
    return params->volume == UNSET || params->volume >= min_volume ||
           raise_usage_error(err, "--volume includes --offset and --gap; specify a --volume of at least %s",
                             format_exact_size(min_volume).text);
}

bool io_resolve_point(struct sweep *sweep, void *point_params, struct error *err)
{
    const struct io_state *state = sweep->state;
    struct io_params *params = point_params;
    const struct group *world = sweep->session->world;
    bool ok = gpu_plan_resolve_params(params, settings_is_explicit(sweep->settings, "depth"), world, err);
    if (!group_reduce_status(world, ok, err))
        return false;
    if (params->api == API_UNSET)
        params->api = params->depth > 1 ? engine_choose_async_api() : API_POSIX;
    unset_inapplicable_params(params);
    fit_default_size(sweep, params);
    const struct engine *engine = gpu_plan_select_engine(params, err);
    if (!engine || !parallel_resolve_params(params, engine, err) ||
        (params->api != API_NULL && !resolve_cache_mode(params, engine, state->target, err)))
        return false;
    if (params->depth > 1 && !engine->submit)
        return raise_usage_error(err,
                                 "--api %s supports only --depth 1; use --api uring or aio, or use --threads instead",
                                 io_api_names[params->api]);
    return validate_sizes(sweep, params, err) && validate_reopen_and_gaps(params, err) &&
           numa_validate_node((int)params->measure.numa, err);
}

// Orders points by fileset, with writes before reads, so that each fileset is preallocated only once.
static int compare_points_by_fileset(const void *left, const void *right)
{
    const struct planned_point *a = left, *b = right;
    const struct io_params *first = a->params, *second = b->params;
    int name_order = strverscmp(fileset_format_name(first), fileset_format_name(second));
    return name_order ?: first->op - second->op ?: COMPARE(a->combination_index, b->combination_index);
}

struct io_sweep_summary io_summarize_sweep(const struct sweep *sweep)
{
    struct io_sweep_summary summary = {1, 1};
    for (size_t i = 0; i < sweep->point_count; i++) {
        const struct io_params *params = sweep->points[i].params;
        if (!sweep->points[i].skipped) {
            summary.max_file_count =
                MAX(summary.max_file_count, io_count_workers(params) * io_count_files_per_worker(params));
            summary.max_request_size = MAX(summary.max_request_size, params->size);
            summary.write_point_count += params->op == OP_WRITE;
            summary.has_writes |= params->op != OP_READ;
        }
    }
    return summary;
}

// A read-only run verifies the kept files, so it must never rewrite them.
[[nodiscard]] static bool validate_kept_extent(const struct fileset *kept, struct fileset_extent required,
                                               struct error *err)
{
    if (kept->generation == 0 && kept->valid.file_count == 0)
        return true;
    if (kept->valid.file_count == 0)
        return raise_usage_error(err, "the last write to %s/" KEPT_DIRECTORY " did not finish; write again with --keep",
                                 kept->target->path);
    return fileset_extent_contains(kept->valid, required) ||
           raise_usage_error(err,
                             "%s/" KEPT_DIRECTORY " contains %d %s file(s) of %s, less than this run reads; "
                             "use the --threads and --volume that wrote them",
                             kept->target->path, (int)kept->valid.file_count, kept->name,
                             format_bytes((double)kept->valid.bytes).text);
}

[[nodiscard]] static bool validate_free_space(struct sweep *sweep, const struct io_params *params, int64_t free_bytes,
                                              bool has_writes, struct error *err)
{
    const struct io_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    struct fileset kept = {state->target, fileset_format_name(params)};
    if (params->keep && !manifest_load_fileset(&kept, err))
        return false;
    int64_t volume = params->volume != UNSET
                         ? params->volume
                         : MAX(kept.volume, params->size + MAX(params->gap, 0)) + MAX(params->offset, 0);
    if (!has_writes && !validate_kept_extent(&kept, fileset_compute_extent(params, volume), err))
        return false;
    if (!has_writes && params->api == API_HDF5 && kept.volume > 0 && volume != kept.volume)
        return raise_usage_error(err,
                                 "the kept HDF5 files were written with --volume %s; read them with the same --volume",
                                 format_exact_size(kept.volume).text);

    bool is_shared_filesystem = state->target->kind == MOUNT_NETWORK;
    double total_bytes = (double)volume * (double)params->threads * io_count_files_per_worker(params) *
                         (double)MIN(params->ranks, is_shared_filesystem ? world->size : world->local_size);
    sweep->disk_bytes =
        fmax(sweep->disk_bytes,
             params->volume == UNSET
                 ? fmax(total_bytes, io_get_space_budget(state->target, is_shared_filesystem ? world->node_count : 1))
                 : total_bytes);
    struct fileset_extent allocated = params->keep ? kept.allocated : state->files.allocated;
    return total_bytes <= (double)free_bytes + (double)allocated.file_count * (double)allocated.bytes ||
           raise_usage_error(err, "the files need %s of space, but %s has %s free; reduce --volume or --threads",
                             format_bytes(total_bytes).text, state->target->path,
                             format_bytes((double)free_bytes).text);
}

bool io_review_sweep(struct sweep *sweep, struct error *err)
{
    const struct io_state *state = sweep->state;
    qsort(sweep->points, sweep->point_count, sizeof *sweep->points, compare_points_by_fileset);
    if (!state->target)
        return true;
    int64_t free_bytes = target_get_free_bytes(state->target);
    bool has_writes = io_summarize_sweep(sweep).has_writes;
    for (size_t i = 0; i < sweep->point_count; i++) {
        const struct io_params *params = sweep->points[i].params;
        bool makes_files = !sweep->points[i].skipped && params->api != API_NULL && !params->file;
        if (makes_files && !validate_free_space(sweep, params, free_bytes, has_writes, err))
            return false;
    }
    return true;
}
