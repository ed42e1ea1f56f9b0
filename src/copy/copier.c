#include "copy/copier.h"

#include "base/interrupt.h"
#include "copy/copy_stream.h"
#include "machine/affinity.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>

// An idle GPU lowers its clocks and its link speed, and takes this long to raise them again.
constexpr double RAMP_UP_SECONDS = 0.1;

struct copier {
    struct copier_setup setup; // owns its flows
    struct flow_result *results;
    struct trial *trials;
    struct thread_pool *pool;
    int stream_count;
    struct copy_stream *streams; // the streams of a flow are contiguous
    bool clocks_ramped_up;

    const struct copy_task *task;
    uint64_t key;
    atomic_int ready_count, done_count; // streams, in the current sample
    uint64_t last_report_ns;
};

[[nodiscard]] static bool add_flow_error_context(const struct copy_stream *stream, struct error *err)
{
    if (!interrupt_get_signal() && err->code == ERROR_FAILED)
        error_add_prefix(err, "%s", flow_format_name(stream->flow));
    return false;
}

[[nodiscard]] static bool open_worker_stream(void *context, int worker_index, struct error *err)
{
    struct copier *copier = context;
    const struct copy_flow *flow = &copier->setup.flows.items[worker_index / copier->setup.threads_per_flow];
    // Threads that copy with the CPU stay pinned; threads that only wait for a driver may migrate within the node.
    struct cpu_mask node_cpus = numa_get_allowed_cpus(flow->node);
    if (flow->device->backend != BACKEND_HOST ||
        !cpu_mask_has_bit(&node_cpus, thread_pool_get_worker_cpu(copier->pool, worker_index)))
        affinity_bind_thread(&node_cpus);
    return copy_stream_allocate_resources(&copier->streams[worker_index], flow, copier->setup.capacity,
                                          copier->setup.pageable, err);
}

[[nodiscard]] static bool open_flows(struct copier *copier, struct error *err)
{
    int node = copier->setup.flows.items[0].node; // NOLINT(*NullDereference): there is at least one flow
    for (size_t i = 0; i < copier->setup.flows.count; i++) {
        const struct copy_flow *flow = &copier->setup.flows.items[i];
        if (!numa_validate_node(flow->node, err) || !device_open(flow->device, err) ||
            !flow_find_path(flow, &copier->results[i].path, err))
            return false;
        copier->results[i].trial = &copier->trials[i];
        node = flow->node == node ? node : -1;
    }
    copier->pool = thread_pool_create(copier->stream_count, node, &group_singleton, err);
    return copier->pool && thread_pool_run_task(copier->pool, open_worker_stream, copier, err);
}

struct copier *copier_create_for_flows(const struct copier_setup *setup, struct error *err)
{
    struct copier *copier = xcalloc(1, sizeof *copier);
    copier->setup = *setup;
    copier->setup.flows = (struct copy_flow_list){};
    LIST_FOR_EACH(&setup->flows, flow)
        *LIST_APPEND(&copier->setup.flows) = *flow;
    copier->results = xcalloc(setup->flows.count, sizeof *copier->results);
    copier->trials = xcalloc(setup->flows.count, sizeof *copier->trials);
    copier->stream_count = (int)setup->flows.count * setup->threads_per_flow;
    copier->streams = xcalloc(copier->stream_count, sizeof *copier->streams);
    copier->clocks_ramped_up = setup->flows.items->device->is_cpu;
    if (open_flows(copier, err))
        return copier;
    copier_destroy(copier);
    return nullptr;
}

void copier_destroy(struct copier *copier)
{
    if (!copier)
        return;
    thread_pool_destroy(copier->pool);
    for (int i = 0; i < copier->stream_count; i++)
        copy_stream_release_resources(&copier->streams[i]);
    free(copier->streams);
    free(copier->trials);
    free(copier->results);
    free(copier->setup.flows.items);
    free(copier);
}

bool copier_try_reuse_buffers(struct copier *copier, const struct copier_setup *setup)
{
    bool reusable = copier && copier->setup.flows.count == setup->flows.count &&
                    copier->setup.threads_per_flow == setup->threads_per_flow &&
                    copier->setup.pageable == setup->pageable && copier->setup.capacity >= setup->capacity;
    for (size_t i = 0; reusable && i < setup->flows.count; i++) {
        struct copy_flow *flow = &copier->setup.flows.items[i], requested = setup->flows.items[i];
        reusable = flow->device == requested.device && flow->peer == requested.peer && flow->node == requested.node;
        flow->to_host = requested.to_host;
    }
    return reusable;
}

[[nodiscard]] static bool warm_up_worker_stream(void *context, int worker_index, struct error *err)
{
    struct copier *copier = context;
    struct copy_stream *stream = &copier->streams[worker_index];
    const struct copy_task *task = copier->task;
    stream->size = task->size;
    stream->volume = task->volume;
    stream->key = pattern_derive_key(copier->key, 0, worker_index);
    return copy_stream_warm_up(stream, task->warm_up_copy_count, copier->clocks_ramped_up ? 0 : RAMP_UP_SECONDS, err) ||
           add_flow_error_context(stream, err);
}

static void reset_after_warm_up(void *context)
{
    struct copier *copier = context;
    for (int i = 0; i < copier->stream_count; i++) {
        copier->streams[i].measured = (struct copy_stream_time){};
        copier->streams[i].unreported_bytes = 0;
    }
    copier->last_report_ns = clock_get_ns();
}

static void report_interval_rates(void *context)
{
    struct copier *copier = context;
    const struct copy_rate_reporter *reporter = &copier->task->reporter;
    double seconds = clock_get_seconds_since(copier->last_report_ns);
    if (!copier->last_report_ns || seconds < reporter->interval)
        return;
    AUTO_FREE double *rates = xcalloc(copier->setup.flows.count, sizeof *rates);
    for (int i = 0; i < copier->stream_count; i++)
        rates[i / copier->setup.threads_per_flow] +=
            (double)atomic_exchange(&copier->streams[i].unreported_bytes, 0) / seconds;
    copier->last_report_ns = clock_get_ns();
    reporter->report_rates(reporter->context, rates);
}

static bool has_pending_streams(const struct copier *copier, const atomic_int *counter)
{
    return *counter < copier->stream_count && !thread_pool_should_stop(copier->pool) && !interrupt_get_signal();
}

// All streams start together, and one that finishes continues with untimed copies until the last finishes. Otherwise a
// slow flow would have the link to itself at the end, which would inflate its throughput.
[[nodiscard]] static bool run_worker_stream(void *context, int worker_index, struct meter *meter, struct error *err)
{
    struct copier *copier = context;
    struct copy_stream *stream = &copier->streams[worker_index];
    int64_t passes = copier->task->rule.pass_count;
    uint64_t max_copies = passes > 0 ? (uint64_t)passes * (stream->volume / stream->size) : UINT64_MAX;
    for (copier->ready_count++; has_pending_streams(copier, &copier->ready_count);)
        sched_yield();
    bool reports_rates = worker_index == 0 && copier->task->reporter.report_rates;
    bool ok =
        copy_stream_run_sample(stream, meter, max_copies, reports_rates ? report_interval_rates : nullptr, copier, err);
    for (copier->done_count++; ok && has_pending_streams(copier, &copier->done_count);)
        ok = copy_stream_enqueue_untimed_batch(stream, err) && device_synchronize_stream(&stream->queue, err);
    meter->pass_finished = passes > 0;
    return ok || add_flow_error_context(stream, err);
}

[[nodiscard]] static bool end_sample(void *context, int, struct error *)
{
    struct copier *copier = context;
    copier->ready_count = copier->done_count = 0;
    return true;
}

// Reads the narrower of the flow's PCIe links. Call it under load, since an idle link may slow down.
static void read_pcie_link(const struct copy_flow *flow, struct flow_result *result)
{
    struct pci_device peer;
    result->link = (struct pci_device){};
    if (!device_path_has_link_type(&result->path, LINK_PCIE) && !device_path_has_link_type(&result->path, LINK_STAGED))
        return;
    pci_read_device(flow->device->pci_address, &result->link);
    if (flow->peer && pci_read_device(flow->peer->pci_address, &peer) &&
        pci_get_link_ceiling(peer.bottleneck_link) < pci_get_link_ceiling(result->link.bottleneck_link))
        result->link = peer;
}

[[nodiscard]] static bool finalize_worker_stream(void *context, int worker_index, struct error *err)
{
    struct copier *copier = context;
    struct copy_stream *stream = &copier->streams[worker_index];
    bool reads_link = worker_index % copier->setup.threads_per_flow == 0 && *stream->flow->device->pci_address;
    if (reads_link && !copy_stream_enqueue_untimed_batch(stream, err))
        return add_flow_error_context(stream, err);
    if (reads_link)
        read_pcie_link(stream->flow, &copier->results[worker_index / copier->setup.threads_per_flow]);
    return copy_stream_verify_destination(stream, copier->task->verify, err) || add_flow_error_context(stream, err);
}

// The flows overlapped throughout and were timed separately, so the total throughput is the sum of their rates.
static void aggregate_flow_results(struct copier *copier, struct trial *total)
{
    double total_rate = 0;
    for (size_t i = 0; i < copier->setup.flows.count; i++) {
        struct flow_result *result = &copier->results[i];
        const struct copy_stream *first = &copier->streams[i * copier->setup.threads_per_flow];
        result->wall_seconds = 0;
        result->clock_mismatch = false;
        for (const struct copy_stream *stream = first; stream < first + copier->setup.threads_per_flow; stream++) {
            result->wall_seconds = fmax(result->wall_seconds, stream->measured.wall_seconds);
            result->clock_mismatch |= stream->measured.clock_mismatch;
        }
        struct trial *trial = &copier->trials[i];
        int64_t passes = copier->task->rule.pass_count;
        trial->pass_count =
            passes > 0 ? (uint64_t)passes : trial->byte_count / copier->setup.threads_per_flow / copier->task->volume;
        total->pass_count = trial->pass_count;
        total_rate += (double)trial->byte_count / trial->seconds;
    }
    total->seconds = (double)total->byte_count / total_rate;
    // Latency is valid only for a single stream: with several, the others load the link during its measurement.
    if (copier->stream_count == 1)
        total->latency = copier->trials[0].latency = copier->streams[0].latency;
}

bool copier_measure_flows(struct copier *copier, const struct copy_task *task, struct copy_result *result,
                          struct error *err)
{
    struct workload workload = {
        .context = copier,
        .pool = copier->pool,
        .group = &group_singleton,
        .run_sample = run_worker_stream,
        .after_sample = end_sample,
        .after_warm_up = reset_after_warm_up,
        .part_count = (int)copier->setup.flows.count,
        .part_trials = copier->trials,
    };
    // The trial runner sees all passes as one, so that the queue does not drain between them.
    struct stopping_rule rule = task->rule;
    rule.pass_count = MIN(rule.pass_count, 1);
    copier->task = task;
    copier->key = clock_get_ns();
    copier->last_report_ns = 0;
    if (!thread_pool_run_task(copier->pool, warm_up_worker_stream, copier, err) ||
        !trial_run(&workload, 1, rule, &result->total, err) ||
        !thread_pool_run_task(copier->pool, finalize_worker_stream, copier, err))
        return false;
    copier->clocks_ramped_up = true;
    aggregate_flow_results(copier, &result->total);
    result->flows = copier->results;
    return true;
}
