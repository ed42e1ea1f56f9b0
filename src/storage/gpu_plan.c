#include "storage/gpu_plan.h"

#include "machine/affinity.h"
#include "machine/device_path.h"
#include "measure/device_record.h"
#include "storage/engines.h"
#include "storage/gds_route.h"

extern const struct engine bounce_engine, overlap_engine, cufile_batch_engine, cufile_stream_engine;

constexpr int DEFAULT_QUEUE_DEPTH = 8; // for the asynchronous routes

const struct engine *gpu_plan_select_engine(const struct io_params *params, struct error *err)
{
    static const struct engine *const async_engines[] = {
        [ROUTE_OVERLAP] = &overlap_engine,
        [ROUTE_BATCH] = &cufile_batch_engine,
        [ROUTE_STREAM] = &cufile_stream_engine,
    };
    if (params->memory != IO_MEMORY_GPU)
        return engine_find_by_api(params->api, err);
    return async_engines[params->route]
               ?: params->api == API_CUFILE ? engine_find_by_api(API_CUFILE, err)
                                            : &bounce_engine;
}

[[nodiscard]] static bool validate_route(const struct io_params *params, struct error *err)
{
    enum io_api api = params->api;
    bool needs_cufile = params->route == ROUTE_BATCH || params->route == ROUTE_STREAM;
    if (api != API_POSIX && api != API_URING && api != API_AIO && api != API_CUFILE)
        return raise_usage_error(err, "--api %s does not support GPU memory; use posix, uring, aio or cufile",
                                 io_api_names[api]);
    if (needs_cufile && api != API_CUFILE)
        return raise_usage_error(err, "--route batch and stream need --api cufile");
    if (params->route == ROUTE_OVERLAP && api == API_CUFILE)
        return raise_usage_error(err, "--route overlap does not apply to --api cufile; use --route batch or stream");
    if (params->route == ROUTE_SYNC && (params->depth > 1 || api == API_URING || api == API_AIO))
        return raise_usage_error(err, "--route sync supports only synchronous I/O at --depth 1; use --route %s",
                                 api == API_CUFILE ? "batch" : "overlap");
    if (api == API_CUFILE && params->device.backend != BACKEND_CUDA)
        return raise_unavailable_error(err, "--api cufile needs an NVIDIA GPU, through --backend cuda");
    return true;
}

static void resolve_route(struct io_params *params, bool depth_given)
{
    if (params->api == API_UNSET && (params->route == ROUTE_BATCH || params->route == ROUTE_STREAM))
        params->api = API_CUFILE;
    bool is_async = params->depth > 1 || params->api == API_URING || params->api == API_AIO;
    if (params->route == ROUTE_UNSET)
        params->route = !is_async ? ROUTE_SYNC : params->api == API_CUFILE ? ROUTE_BATCH : ROUTE_OVERLAP;
    if (params->route != ROUTE_SYNC && !depth_given)
        params->depth = DEFAULT_QUEUE_DEPTH;
    if (params->api == API_UNSET)
        params->api = params->route == ROUTE_OVERLAP ? engine_choose_async_api() : API_POSIX;
    params->unregistered &= params->api == API_CUFILE;
    if (params->api == API_CUFILE && params->device.backend == BACKEND_UNSET)
        params->device.backend = BACKEND_CUDA;
}

// By default, a host's ranks are assigned its GPUs round-robin, and each runs on its GPU's NUMA node.
[[nodiscard]] static bool resolve_device(struct io_params *params, const struct group *group, struct error *err)
{
    struct device_list devices;
    if (!device_list_for_backend(params->device.backend, &devices, err))
        return false;
    const struct device *device = params->gpu = params->device.gpu == UNSET
                                                    ? &devices.entries[group->local_rank % devices.count]
                                                    : device_find_by_index(&devices, params->device.gpu, err);
    if (!device)
        return false;
    params->device = (struct device_params){device->backend, device->index};
    int node = device_get_numa_node(device);
    if (params->measure.numa == UNSET && node >= 0 && numa_validate_node(node, IGNORE_ERROR))
        params->measure.numa = node;
    double required_bytes = (double)params->size * (double)(params->depth * params->threads);
    return required_bytes <= (double)device->memory_size ||
           raise_usage_error(err, "the buffers need %s, and %s has %s; reduce --size, --depth or --threads",
                             format_bytes(required_bytes).text, device->label,
                             format_bytes((double)device->memory_size).text);
}

bool gpu_plan_resolve_params(struct io_params *params, bool depth_given, const struct group *group, struct error *err)
{
    bool gpu_implied = params->api == API_CUFILE || params->route != ROUTE_UNSET ||
                       params->device.backend != BACKEND_UNSET || params->device.gpu != UNSET;
    if (params->memory == IO_MEMORY_UNSET && gpu_implied)
        params->memory = IO_MEMORY_GPU;
    if (params->memory != IO_MEMORY_GPU) {
        params->route = ROUTE_UNSET;
        params->device = (struct device_params){BACKEND_UNSET, UNSET};
        params->unregistered = false;
        return params->api != API_CUFILE || raise_usage_error(err, "--api cufile needs --memory gpu");
    }
    resolve_route(params, depth_given);
    return validate_route(params, err) && resolve_device(params, group, err) &&
           (params->api == API_CUFILE ? gds_load_plugin(err) || error_mark_unavailable(err)
                                      : engine_find_by_api(params->api, err) != nullptr);
}

bool gpu_plan_begin_point(const struct io_params *params, struct error *err)
{
    return params->memory != IO_MEMORY_GPU ||
           (device_open(params->gpu, err) && (params->api != API_CUFILE || gds_route_start_counting(params->gpu, err)));
}

void gpu_plan_record_details(const struct io_params *params, const struct group *group, struct point *point)
{
    if (params->memory != IO_MEMORY_GPU)
        return;
    point_add_device(point, params->gpu);
    if (params->op != OP_READ && params->measure.verify == VERIFY_OFF && !params->keep)
        point_add_note(point, "with --verify off, the GPU writes the same buffers repeatedly, "
                              "which inflates the throughput of deduplicating storage");
    if (params->api == API_CUFILE)
        gds_route_record_details(params, group, point);
    else
        point->route = params->cache == CACHE_DIRECT ? "bounce" : "page-cache";
}
