#include "machine/kfd.h"

#include "base/text.h"
#include "machine/sysfs.h"

#define KFD_NODES_DIRECTORY "/sys/class/kfd/kfd/topology/nodes"

struct kfd_link {
    int from, to;
    struct device_hop hop;
};

static struct kfd_topology {
    bool is_loaded;
    size_t gpu_count, link_count;
    struct kfd_gpu *gpus;
    struct kfd_link *links;
} topology;

// A line of a properties file is a name, a space and a number.
static int read_property(const char *directory, const char *name)
{
    AUTO_FREE char *label = xasprintf("%s ", name);
    AUTO_FREE char *text = sysfs_read_field(label, "%s/properties", directory);
    return text ? (int)strtol(text, nullptr, 10) : 0;
}

// crat_type is a CRAT_IOLINK_TYPE constant of the kernel's kfd_crat.h.
static enum link_type decode_link_type(int crat_type)
{
    static const int crat_types[] = {
        [LINK_HYPERTRANSPORT] = 1, [LINK_PCIE] = 2, [LINK_QPI] = 5, [LINK_INFINIBAND] = 9, [LINK_XGMI] = 11};
    for (size_t type = 0; type < COUNT_OF(crat_types); type++)
        if (crat_type > 0 && crat_types[type] == crat_type)
            return (enum link_type)type;
    return LINK_OTHER;
}

static void read_topology_node(const char *name)
{
    AUTO_FREE char *directory = xasprintf(KFD_NODES_DIRECTORY "/%s", name);
    int node = (int)strtol(name, nullptr, 10);
    int64_t id = sysfs_read_integer(0, "%s/gpu_id", directory);
    if (id != 0) {
        unsigned location = read_property(directory, "location_id");
        const char *address = text_intern_format("%04x:%02x:%02x.%x", read_property(directory, "domain"),
                                                 location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
        *APPEND(topology.gpus, topology.gpu_count) = (struct kfd_gpu){node, id, address};
    }
    char **links = sysfs_list_directory("%s/io_links", directory);
    for (char **link = links; *link; link++) {
        AUTO_FREE char *link_directory = xasprintf("%s/io_links/%s", directory, *link);
        struct device_hop hop = {decode_link_type(read_property(link_directory, "type")),
                                 read_property(link_directory, "weight")};
        *APPEND(topology.links, topology.link_count) =
            (struct kfd_link){node, read_property(link_directory, "node_to"), hop};
    }
    sysfs_free_names(links);
}

static void load_topology()
{
    if (topology.is_loaded)
        return;
    topology.is_loaded = true;
    char **names = sysfs_list_directory(KFD_NODES_DIRECTORY);
    for (char **name = names; *name; name++)
        read_topology_node(*name);
    sysfs_free_names(names);
}

struct kfd_gpu kfd_find_gpu(const char *pci_address)
{
    load_topology();
    for (size_t i = 0; i < topology.gpu_count; i++)
        if (!strcmp(topology.gpus[i].pci_address, pci_address))
            return topology.gpus[i];
    return (struct kfd_gpu){-1};
}

static bool is_gpu_node(int node)
{
    for (size_t i = 0; i < topology.gpu_count; i++)
        if (topology.gpus[i].node == node)
            return true;
    return false;
}

// Only CPU nodes forward data. Links are treated as bidirectional, since a CPU-to-GPU link is listed only when the CPU
// can map all of the GPU's memory.
static void search_shortest_path(int node, int target_node, struct device_path prefix, struct device_path *best)
{
    for (size_t i = 0; i < topology.link_count; i++) {
        const struct kfd_link *link = &topology.links[i];
        if (link->from != node && link->to != node)
            continue;
        int next = link->from == node ? link->to : link->from;
        struct device_path path = prefix;
        device_path_add_hop(&path, link->hop);
        if (best->hop_count > 0 && path.distance >= best->distance)
            continue;
        if (next == target_node)
            *best = path;
        else if (path.hop_count < MAX_HOPS && !is_gpu_node(next))
            search_shortest_path(next, target_node, path, best);
    }
}

bool kfd_find_shortest_path(int from_node, int to_node, struct device_path *path)
{
    load_topology();
    *path = (struct device_path){};
    search_shortest_path(from_node, to_node, *path, path);
    return path->hop_count > 0;
}
