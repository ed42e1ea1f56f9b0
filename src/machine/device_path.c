#include "machine/device_path.h"

#include "base/memory.h"
#include "machine/affinity.h"
#include "machine/kfd.h"
#include "machine/sysfs.h"

const char *const link_type_names[] = {"pcie",       "xgmi", "nvlink", "qpi",   "hypertransport",
                                       "infiniband", "numa", "staged", "other", nullptr};

const char *link_type_get_display_name(enum link_type type)
{
    static const char *const display_names[] = {"PCIe",       "xGMI", "NVLink", "QPI",  "HyperTransport",
                                                "InfiniBand", "NUMA", "staged", "other"};
    return display_names[type];
}

// The distances that AMD's driver assigns to such hops, so that paths are comparable across vendors.
static const struct device_hop pcie_hop = {LINK_PCIE, 20}, nvlink_hop = {LINK_NVLINK, 15};

int device_get_numa_node(const struct device *device)
{
    struct pci_device pci;
    if (device->backend == BACKEND_HOST)
        return device->index;
    return *device->pci_address && pci_read_device(device->pci_address, &pci) ? pci.numa_node : -1;
}

// The sysfs file lists one distance per online node, in node order.
static void add_numa_hop(struct device_path *path, int from_node, int to_node)
{
    if (from_node < 0 || to_node < 0 || from_node == to_node)
        return;
    struct cpu_mask online = numa_get_online_nodes();
    AUTO_FREE char *distances = sysfs_read_line("/sys/devices/system/node/node%d/distance", from_node);
    char *cursor = distances;
    int distance = 0;
    for (int node = 0; cursor && node <= to_node; node++)
        if (cpu_mask_has_bit(&online, node))
            distance = (int)strtol(cursor, &cursor, 10);
    device_path_add_hop(path, (struct device_hop){LINK_NUMA, distance});
}

struct device_path device_find_path_from_node(const struct device *device, int node)
{
    struct device_path path;
    if (kfd_find_shortest_path(node, kfd_find_gpu(device->pci_address).node, &path))
        return path;
    add_numa_hop(&path, node, device_get_numa_node(device));
    if (*device->pci_address)
        device_path_add_hop(&path, pcie_hop);
    return path;
}

bool device_connect_peer(struct device *device, struct device *peer, struct device_path *path, struct error *err)
{
    enum link_type link;
    if (!device_open(device, err) || !device_open(peer, err))
        return false;
    WATCH_DRIVER_CALL(device, "enabling peer access");
    if (!device->operations->enable_peer_access(device, peer, &link, err))
        return false;
    *path = (struct device_path){};
    if (link == LINK_STAGED) {
        device_path_add_hop(path, (struct device_hop){LINK_STAGED, 2 * pcie_hop.distance});
    } else if (link == LINK_NVLINK) {
        device_path_add_hop(path, nvlink_hop);
    } else if (link == LINK_NUMA) {
        add_numa_hop(path, device_get_numa_node(device), device_get_numa_node(peer));
    } else if (!kfd_find_shortest_path(kfd_find_gpu(device->pci_address).node, kfd_find_gpu(peer->pci_address).node,
                                       path)) {
        device_path_add_hop(path, pcie_hop);
        add_numa_hop(path, device_get_numa_node(device), device_get_numa_node(peer));
        device_path_add_hop(path, pcie_hop);
    }
    return true;
}

static int count_hops(const struct device_path *path, enum link_type type)
{
    int count = 0;
    for (int i = 0; i < path->hop_count; i++)
        count += path->hops[i].type == type;
    return count;
}

bool device_path_has_link_type(const struct device_path *path, enum link_type type)
{
    return count_hops(path, type) > 0;
}

bool device_path_has_only_link_type(const struct device_path *path, enum link_type type)
{
    return path->hop_count > 0 && count_hops(path, type) == path->hop_count;
}
