#include "net/placement.h"

#include "machine/affinity.h"
#include "machine/plugin.h"
#include "machine/sysfs.h"

#include <net/if.h>

const struct transport *placement_load_transport(enum transport_id id, const struct group *world, bool gpu,
                                                 struct error *err)
{
    if (id == TRANSPORT_MPI && world->size == 1) {
        raise_unavailable_error(
            err, "--transport mpi needs at least two ranks; use a launcher, as in 'mpirun -n 2 iohop net'");
        return nullptr;
    }
    if (id == TRANSPORT_VERBS) {
        struct rdma_port_list ports = port_list_rdma_ports();
        bool present = port_find_active_port(&ports, nullptr, LINK_LAYER_ANY, 0, err);
        free(ports.entries);
        if (!present)
            return nullptr;
    }
    AUTO_FREE char *symbol = xasprintf(TRANSPORT_SYMBOL_PREFIX "%s", transport_names[id]);
    const struct transport *transport =
        id == TRANSPORT_TCP ? &tcp_transport : plugin_load_symbol(transport_names[id], symbol, err);
    return transport && (!transport->check_available || transport->check_available(gpu, err)) ? transport : nullptr;
}

enum transport_id placement_choose_transport(const char *nic, const struct group *world)
{
    if (nic)
        return group_reduce_max(world, if_nametoindex(nic)) > 0 ? TRANSPORT_TCP : TRANSPORT_VERBS;
    // Decide by majority, so that one node with inactive ports does not disable verbs for all the others.
    struct error err;
    bool has_verbs = placement_load_transport(TRANSPORT_VERBS, world, false, &err);
    double verbs_rank_count = has_verbs;
    group_reduce_values(world, &verbs_rank_count, 1, REDUCE_SUM_DOUBLE);
    if (verbs_rank_count > world->size / 2.0)
        return TRANSPORT_VERBS;
    enum transport_id fallback = world->size > 1 ? TRANSPORT_MPI : TRANSPORT_TCP;
    struct rdma_port_list ports = port_list_rdma_ports();
    if (world->rank == 0 && !has_verbs && port_count_active_ports(&ports) > 0)
        print_notice("using --transport %s, since verbs cannot use this host's active ports: %s",
                     transport_names[fallback], err.message);
    free(ports.entries);
    return fallback;
}

[[nodiscard]] static bool choose_ports(struct net_placement *placement, struct rdma_port_list ports,
                                       enum port_link_layer layer, struct error *err)
{
    bool use_all_ports = text_equals(placement->nic, "all");
    int cpu;
    affinity_choose_cpus(placement->numa_node,
                         placement->cpu_group.local_size > 1 ? placement->cpu_group.local_rank : -1, 1, &cpu);
    const struct rdma_port *best =
        port_find_active_port(&ports, use_all_ports ? nullptr : placement->nic, layer, numa_find_cpu_node(cpu), err);
    if (!best)
        return false;
    for (const struct rdma_port *port = ports.entries; port < ports.entries + ports.count; port++)
        if (use_all_ports ? port->active : port == best)
            LIST_APPEND(&placement->rails)->port = *port;
    struct cpu_mask local_cpus = numa_get_allowed_cpus(best->numa_node);
    if (placement->numa_node < 0 && cpu_mask_count_bits(&local_cpus) > 0)
        placement->numa_node = best->numa_node;
    return true;
}

// The number of PCI bridges common to both devices' paths to the root, plus 1 if they share a NUMA node.
static int score_pci_proximity(const struct device *gpu, const struct rdma_port *port)
{
    struct pci_device pci;
    if (!*port->pci_address || !pci_read_device(gpu->pci_address, &pci))
        return 0;
    AUTO_FREE char *gpu_path = sysfs_resolve_path("/sys/bus/pci/devices/%s", pci.address);
    AUTO_FREE char *port_path = sysfs_resolve_path("/sys/bus/pci/devices/%s", port->pci_address);
    int score = pci.numa_node == port->numa_node;
    for (size_t i = 0; gpu_path && port_path && gpu_path[i] && gpu_path[i] == port_path[i]; i++)
        score += gpu_path[i] == '/';
    return score;
}

[[nodiscard]] static bool choose_gpus(struct net_placement *placement, struct device_params requested,
                                      struct error *err)
{
    struct device_list gpus;
    if (!device_list_for_backend(requested.backend, &gpus, err))
        return false;
    LIST_FOR_EACH(&placement->rails, rail) {
        rail->gpu = device_find_by_index(&gpus, requested.gpu, err);
        for (size_t i = 0; requested.gpu == UNSET && i < gpus.count; i++)
            if (score_pci_proximity(&gpus.entries[i], &rail->port) > score_pci_proximity(rail->gpu, &rail->port))
                rail->gpu = &gpus.entries[i];
        if (!rail->gpu || !device_open(rail->gpu, err))
            return false;
    }
    return true;
}

bool placement_choose_resources(struct net_placement *placement, const struct net_params *params,
                                const struct group *pair, bool is_leader, struct group cpu_group, struct error *err)
{
    bool uses_peer_gid = !is_leader && params->peer_gid_index != UNSET;
    *placement = (struct net_placement){
        .cpu_group = cpu_group,
        .numa_node = (int)params->measure.numa,
        .nic = !is_leader && params->peer_nic ? params->peer_nic : params->nic,
        .gid_index = (int)(uses_peer_gid ? params->peer_gid_index : params->gid_index),
    };
    struct rdma_port_list ports =
        params->transport == TRANSPORT_VERBS ? port_list_rdma_ports() : (struct rdma_port_list){};
    AUTO_FREE struct rdma_port *entries = ports.entries;
    enum port_link_layer layer =
        params->transport == TRANSPORT_VERBS ? port_choose_link_layer(&ports, pair) : LINK_LAYER_ANY;
    if (!numa_validate_node(placement->numa_node, err))
        return false;
    if (params->transport != TRANSPORT_VERBS)
        LIST_APPEND(&placement->rails)->port.numa_node = -1;
    else if (!choose_ports(placement, (struct rdma_port_list){ports.count, entries}, layer, err))
        return false;
    placement->transport = placement_load_transport(params->transport, &cpu_group, net_uses_gpu_memory(params), err);
    return placement->transport && (params->memory == NET_MEMORY_HOST || choose_gpus(placement, params->device, err));
}
