#include "net/endpoint.h"

#include "machine/group_pair.h"
#include "machine/host.h"

#include <math.h>

// Channels are assigned to rails round-robin.
static const struct net_rail *get_channel_rail(const struct net_endpoint *endpoint, size_t channel_index)
{
    return &endpoint->placement.rails.items[channel_index % endpoint->placement.rails.count];
}

static size_t get_total_buffer_size(const struct net_endpoint *endpoint)
{
    return endpoint->traffic.channel_count * channel_get_memory_size(endpoint->traffic.channels);
}

static struct link_config make_link_config(const struct net_endpoint *endpoint, size_t index)
{
    const struct net_params *params = endpoint->traffic.params;
    const struct net_channel *channel = &endpoint->traffic.channels[index];
    const struct rdma_port *port = &get_channel_rail(endpoint, index)->port;
    size_t process_endpoint_count = endpoint->placement.cpu_group.size == 1 ? 2 : 1;
    size_t queue_bytes = 64 * KIB + 512 * (channel->depths.sends + channel->depths.receives);
    return (struct link_config){
        .is_leader = channel->is_leader,
        .same_host = endpoint->traffic.pair->node_count == 1,
        .streaming = params->mode != MODE_PINGPONG,
        .use_events = params->wait == WAIT_EVENT,
        .on_gpu = net_uses_gpu_memory(params),
        .communicator = endpoint->traffic.pair->comm_handle,
        .max_sends = (int)channel->depths.sends,
        .max_receives = (int)channel->depths.receives,
        .message_size = params->size,
        .locked_bytes =
            process_endpoint_count * (get_total_buffer_size(endpoint) + endpoint->traffic.channel_count * queue_bytes),
        .nic = *port->device ? port->device : endpoint->placement.nic,
        .port = port->number,
        .gid_index = endpoint->placement.gid_index,
        .mtu = (int)params->mtu,
        .inline_size = (int)params->inline_size,
        .timeout = params->timeout,
    };
}

[[nodiscard]] static bool check_available_memory(const struct net_endpoint *endpoint, struct error *err)
{
    const struct group *pair = endpoint->traffic.pair;
    double required_bytes = (double)get_total_buffer_size(endpoint) * pair->local_size;
    return required_bytes < 64 * MIB || required_bytes < 0.9 * (double)host_get_available_memory() ||
           raise_usage_error(
               err, "the message buffers need %s, which exceeds the available memory; reduce --size or --window",
               format_bytes(required_bytes).text);
}

[[nodiscard]] static bool connect_channel(struct net_endpoint *endpoint, size_t index, struct error *err)
{
    const struct group *pair = endpoint->traffic.pair;
    struct net_channel *channel = &endpoint->traffic.channels[index];
    struct link_config config = make_link_config(endpoint, index);
    struct endpoint_address own = {}, peer;
    traffic_reset_watchdog(&endpoint->traffic);
    channel->link = channel->transport->open(&config, &own, err);
    if (!group_reduce_status(pair, channel->link && (index > 0 || check_available_memory(endpoint, err)), err))
        return false;
    group_pair_exchange_bytes(pair, &own, &peer, sizeof own);
    if (!group_reduce_status(
            pair, !channel->transport->connect || channel->transport->connect(channel->link, &peer, err), err)) {
        endpoint->traffic.stalled = err->code == ERROR_FAILED;
        return false;
    }
    if (!group_reduce_status(pair, channel_allocate_buffers(channel, get_channel_rail(endpoint, index)->gpu, err), err))
        return false;

    struct remote_buffer region = {(uintptr_t)channel->payload.region.data, channel->payload.region.remote_key};
    group_pair_exchange_bytes(pair, &region, &channel->peer_region, sizeof region);
    return true;
}

[[nodiscard]] static bool open_endpoint(struct net_endpoint *endpoint, struct error *err)
{
    struct net_traffic *traffic = &endpoint->traffic;
    struct net_placement *placement = &endpoint->placement;
    placement->rails.count = (size_t)group_reduce_min(traffic->pair, (double)placement->rails.count);
    LIST_FOR_EACH(&placement->rails, rail)
        rail->baseline_errors = port_read_error_counters(&rail->port, nullptr);
    traffic->channel_count = placement->rails.count * MAX(traffic->params->queue_pairs, 1);
    traffic->channels = xcalloc(traffic->channel_count, sizeof *traffic->channels);
    for (size_t i = 0; i < traffic->channel_count; i++)
        channel_init_state(&traffic->channels[i], traffic->params, &net_protocols[traffic->params->protocol],
                           placement->transport, traffic->pair->rank == 0);
    traffic->untimed_seconds = (double)get_total_buffer_size(endpoint) / (100 * MIB); // to generate and verify the data

    traffic->thread_pool = thread_pool_create(1, placement->numa_node, &placement->cpu_group, err);
    bool ok = group_reduce_status(traffic->pair, traffic->thread_pool, err);
    for (size_t i = 0; ok && i < traffic->channel_count; i++)
        ok = connect_channel(endpoint, i, err);
    return ok;
}

static struct nic_record describe_rail(const struct net_endpoint *endpoint, size_t index)
{
    const struct net_rail *rail = get_channel_rail(endpoint, index);
    const struct link_attributes *attributes = &endpoint->traffic.channels[index].link->attributes;
    bool is_rdma = *rail->port.device;
    return (struct nic_record){
        .name = *attributes->nic ? text_intern(attributes->nic) : nullptr,
        .kind = text_intern(attributes->kind),
        .address = *attributes->address ? text_intern(attributes->address) : nullptr,
        .gid_index = attributes->gid_index,
        .mtu = attributes->mtu,
        .inline_size = attributes->inline_size,
        .numa = rail->port.numa_node,
        .gpu = rail->gpu ? rail->gpu->index : UNSET,
        .rate = rail->port.rate ?: attributes->rate ?: NAN,
        .emulated = {rail->port.emulated, .is_present = is_rdma},
        .errors = is_rdma ? port_read_error_counters(&rail->port, &rail->baseline_errors) : (struct value_map){},
    };
}

// Each rail is limited to the lower line rate of its two ports.
static double compute_bandwidth_ceiling(const struct endpoint_record ends[2], enum net_mode mode)
{
    double sum = 0;
    for (size_t i = 0; i < ends[0].nics.count; i++)
        sum += fmin(ends[0].nics.items[i].rate, ends[1].nics.items[i].rate);
    return mode == MODE_BISTREAM ? 2 * sum : sum;
}

static void add_port_notes(struct point *point, const struct endpoint_record *end, const struct nic_record *nic)
{
    if (nic->emulated.value && end == point->ends.items)
        point_add_note(point, "the kernel emulates this RDMA device, so its rate is only nominal");
    AUTO_FREE char *counters = nullptr;
    LIST_FOR_EACH(&nic->errors, counter)
        text_append(&counters, ", ", "%s", counter->name);
    if (counters)
        point_add_note(point, "error counters of %s on %s increased: %s", nic->name, end->host, counters);
}

static void add_point_notes(const struct net_channel *channel, struct point *point)
{
    if (point->same_host.value)
        point_add_note(point, "both endpoints are on one host, so this does not measure a network");
    if (point->same_host.value && point->ends.items[0].cpu == point->ends.items[1].cpu)
        point_add_note(point, "both endpoints share one CPU, so they cannot run concurrently");
    if (channel->polls_memory && !channel->link->attributes.writes_in_order && channel->payload.size > 8)
        point_add_note(point, "this device may place the bytes of an RDMA write out of order, and 'write' polls only "
                              "the first and last; 'write-imm' guarantees complete delivery");
    if (channel->params->measure.verify == VERIFY_FULL)
        point_add_note(point, "--verify full pauses the traffic for each verification, which reduces throughput");
    LIST_FOR_EACH(&point->ends, end)
        LIST_FOR_EACH(&end->nics, nic)
            add_port_notes(point, end, nic);
}

static void fill_point_record(const struct net_endpoint *endpoint, const struct trial *trial, struct point *point)
{
    const struct group *pair = endpoint->traffic.pair;
    enum net_mode mode = endpoint->traffic.params->mode;
    point_set_trial_results(point, trial, mode == MODE_PINGPONG ? METRIC_LATENCY : METRIC_BYTES, pair);
    point->slowest = (struct slowest_rank_record){UNSET}; // meaningless here: the endpoints run in lockstep
    point->overhead_fraction = NAN;
    struct endpoint_record *own = LIST_APPEND(&point->ends);
    *own = (struct endpoint_record){endpoint->rank, host_get_name(),
                                    thread_pool_get_worker_cpu(endpoint->traffic.thread_pool, 0)};
    for (size_t i = 0; i < endpoint->placement.rails.count; i++)
        *LIST_APPEND(&own->nics) = describe_rail(endpoint, i);
    schema_gather_list(&endpoint_record_schema, &point->ends, pair);
    if (pair->rank != 0)
        return;
    point->same_host = optional_bool_from(pair->node_count == 1);
    point->ceiling = compute_bandwidth_ceiling(point->ends.items, mode);
    point->route = endpoint->traffic.channels->link->attributes.gpu_route;
    add_point_notes(endpoint->traffic.channels, point);
}

bool endpoint_run_measurement(struct net_endpoint *endpoint, struct point *point, struct error *err)
{
    struct net_traffic *traffic = &endpoint->traffic;
    AUTO_FREE struct trial *trial = xcalloc(1, sizeof *trial);
    traffic_reset_watchdog(traffic);
    bool ok = open_endpoint(endpoint, err) && traffic_run_trial(traffic, trial, err);
    if (ok)
        fill_point_record(endpoint, trial, point);
    traffic->stalled = !ok && group_reduce_max(traffic->pair, traffic->stalled) > 0;
    for (size_t i = 0; i < traffic->channel_count; i++)
        channel_close(&traffic->channels[i]);
    LIST_FOR_EACH(&endpoint->placement.rails, rail)
        free(rail->baseline_errors.items);
    free(traffic->channels);
    thread_pool_destroy(traffic->thread_pool);
    return ok;
}
