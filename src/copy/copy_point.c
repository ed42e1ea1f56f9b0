#include "copy/copy_point.h"

#include "base/interrupt.h"
#include "machine/host.h"

#include <math.h>

// Omits the devices that other programs are using, unless they were selected explicitly.
[[nodiscard]] static bool build_flow_list(const struct copy_sweep_context *context, const struct settings *settings,
                                          const struct copy_params *params, struct copy_flow_list *flows,
                                          struct error *err)
{
    bool has_pair_override = context->overrides.pairs.count > 0;
    bool gpu_specified = has_pair_override || settings_is_explicit(settings, PARAM_GPU) || params->pci;
    struct copy_pair_list single_pair = {1,
                                         &(struct copy_pair){params->device.gpu, params->peer, params->measure.numa}};
    const struct copy_pair_list *pairs = params->parallel ? params->pairs : &single_pair;
    LIST_FOR_EACH(pairs, pair) {
        struct copy_flow flow;
        if (!pairs_create_flow(*pair, params->device.backend, &flow, err) || !device_open(flow.device, err) ||
            (flow.peer && !device_open(flow.peer, err)))
            return false;
        const struct device *shared_device = flow.peer && !flow.device->is_busy ? flow.peer : flow.device;
        if (shared_device->is_busy && !gpu_specified) {
            raise_usage_error(err, "other programs are using %s; select it with --gpu to measure it anyway",
                              shared_device->label);
            continue;
        }
        if (flow.peer && !has_pair_override)
            flow.node = pairs_find_nearest_node(flow.device);
        flow.to_host = params->direction == DIRECTION_D2H;
        *LIST_APPEND(flows) = flow;
        if (params->direction == DIRECTION_BOTH)
            *LIST_APPEND(flows) = flow.peer ? (struct copy_flow){flow.peer, flow.device, flow.node}
                                            : (struct copy_flow){flow.device, nullptr, flow.node, .to_host = true};
    }
    return flows->count > 0;
}

// Saturating a NUMA node's memory bandwidth requires all of its cores.
static int64_t choose_host_thread_count(const struct copy_flow_list *flows)
{
    struct cpu_mask cpus = numa_get_allowed_cpus(flows->items[0].node);
    int same_node_flow_count = 0;
    LIST_FOR_EACH(flows, flow)
        same_node_flow_count += flow->node == flows->items[0].node;
    return MAX(1, MIN(cpu_mask_count_bits(&cpus) / same_node_flow_count, host_count_usable_cpus() / (int)flows->count));
}

// Sources and destinations together are at least eight times the largest cache, if enough memory is available.
static int64_t choose_host_volume(int64_t size, int64_t stream_count, int64_t buffer_budget)
{
    int64_t preferred_volume = MAX(64 * MIB, 4 * host_get_cpu_cache_size() / stream_count);
    return size * CLAMP(buffer_budget / (2 * stream_count) / size, 1, howmany(preferred_volume, size));
}

[[nodiscard]] static bool resolve_threads_and_volume(const struct copy_sweep_context *context,
                                                     struct copy_params *params, const struct copy_flow_list *flows,
                                                     struct error *err)
{
    bool is_host = params->device.backend == BACKEND_HOST;
    if (params->threads == UNSET)
        params->threads = choose_host_thread_count(flows);
    int64_t stream_count = params->threads * (int64_t)flows->count;
    if (params->volume == UNSET && is_host)
        params->volume = choose_host_volume(params->size, stream_count, context->buffer_budget);
    // Check the total here: threads allocate concurrently, so none of them can check it alone.
    double required_bytes = (double)MAX(params->volume, params->size) * (double)stream_count *
                            (flows->items[0].device->is_cpu ? 2 : !params->between_peers);
    double available_bytes = 0.95 * (double)context->available_memory; // the rest is for stacks and page tables
    return required_bytes <= available_bytes ||
           raise_usage_error(err, "the buffers need %s of host memory, and %s is available; reduce --size%s",
                             format_bytes(required_bytes).text, format_bytes(available_bytes).text,
                             stream_count > 1 ? " or --threads" : "");
}

// Allocates for the sweep's maximum size if memory is plentiful, so that all sizes can reuse the buffers.
[[nodiscard]] static bool reuse_or_create_copier(struct copy_sweep_context *context, struct copier_setup setup,
                                                 struct error *err)
{
    if (copier_try_reuse_buffers(context->copier, &setup))
        return true;
    copier_destroy(context->copier);
    struct copier_setup enlarged = setup;
    enlarged.capacity = context->overrides.max_size;
    bool can_enlarge =
        enlarged.capacity > setup.capacity &&
        enlarged.capacity < context->buffer_budget / (2 * setup.threads_per_flow * (int64_t)setup.flows.count);
    context->copier = can_enlarge ? copier_create_for_flows(&enlarged, err) : nullptr;
    if (!context->copier && (!can_enlarge || error_is_rejection(err)))
        context->copier = copier_create_for_flows(&setup, err);
    return context->copier;
}

static void print_flow_rates(void *context, const double *rates)
{
    const struct copy_flow_list *flows = context;
    LIST_FOR_EACH(flows, flow)
        print_notice("%s: %s", flow_format_name(flow), format_byte_rate(*rates++).text);
}

static void record_flow_result(const struct copy_flow *flow, const struct flow_result *result, struct point *point)
{
    point_set_trial_results(point, result->trial, METRIC_BYTES, &group_singleton);
    point->overhead_fraction = NAN; // data generation and verification are untimed
    point->wall_seconds = result->wall_seconds;
    point->clock = result->clock_mismatch ? "host" : "device";
    if (result->clock_mismatch)
        point_add_note(point, "the device clock disagreed with the host clock, so the host clock was used");
    flow_record_path(flow, &result->path, point);
    flow_record_pci_link(&result->link, point);
}

static struct point *add_flow_point(struct sweep *sweep, const struct copy_params *params, const struct copy_flow *flow,
                                    struct point *point)
{
    enum copy_direction direction = flow->peer ? DIRECTION_PEER : flow->to_host ? DIRECTION_D2H : DIRECTION_H2D;
    struct point *flow_point =
        sweep_add_result(sweep, point, PARAM_DIRECTION, value_from_string(copy_direction_names[direction]));
    point_set_param(flow_point, PARAM_DUPLEX, value_from_bool(params->direction == DIRECTION_BOTH));
    point_set_param(flow_point, PARAM_GPU, value_from_integer(flow->device->index));
    point_set_param(flow_point, flow->peer ? PARAM_PEER : PARAM_NUMA,
                    value_from_integer(flow->peer ? flow->peer->index : flow->node));
    return flow_point;
}

static void record_copy_results(struct sweep *sweep, const struct copy_params *params,
                                const struct copy_flow_list *flows, const struct copy_result *result,
                                struct point *point)
{
    if (flows->count == 1) {
        record_flow_result(flows->items, result->flows, point);
        return;
    }
    for (size_t i = 0; i < flows->count; i++)
        record_flow_result(&flows->items[i], &result->flows[i], add_flow_point(sweep, params, &flows->items[i], point));
    point_set_trial_results(point, &result->total, METRIC_BYTES, &group_singleton);
    point->overhead_fraction = NAN;
    point->route = text_intern_format("the sum of the next %zu", flows->count);
    point->parts = (int64_t)flows->count;
}

bool copy_point_measure_pairs(struct copy_sweep_context *context, struct sweep *sweep, struct copy_params *params,
                              struct point *point, struct error *err)
{
    if (params->starts_later_round)
        interrupt_sleep_until_signal(params->wait_seconds);
    AUTO_FREE_LIST struct copy_flow_list flows = {};
    if (!build_flow_list(context, sweep->settings, params, &flows, err) ||
        !resolve_threads_and_volume(context, params, &flows, err))
        return false;
    int64_t volume = MAX(params->volume, params->size) / params->size * params->size;
    struct copier_setup setup = {flows, (int)params->threads, params->pageable, volume};
    struct copy_task task = {
        params->size,
        volume,
        measure_get_stopping_rule(&params->measure, context->rule),
        params->measure.verify,
        params->interval > 0 ? (struct copy_rate_reporter){print_flow_rates, &flows, params->interval}
                             : context->overrides.reporter,
        context->overrides.warm_up_copy_count,
    };
    AUTO_FREE struct copy_result *result = xcalloc(1, sizeof *result);
    if (!reuse_or_create_copier(context, setup, err) || !copier_measure_flows(context->copier, &task, result, err)) {
        copier_destroy(context->copier);
        context->copier = nullptr;
        return false;
    }
    record_copy_results(sweep, params, &flows, result, point);
    int64_t footprint = 2 * volume * params->threads * (int64_t)flows.count;
    if (params->device.backend != BACKEND_HOST || footprint >= 4 * host_get_cpu_cache_size())
        return true;
    if (settings_is_explicit(sweep->settings, PARAM_VOLUME)) {
        point_add_note(point, "much of this --volume fits in the CPU cache");
    } else {
        point->cached = optional_bool_from(true);
        point_add_note(point, "the buffers that the available memory allows largely fit in the CPU cache");
    }
    return true;
}
