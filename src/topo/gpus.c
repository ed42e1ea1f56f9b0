// The GPU section of `iohop topo`. It opens no GPU, so it reports the idle state of their PCIe links.
#include "topo/section.h"

#include "base/text.h"
#include "machine/affinity.h"
#include "machine/device_path.h"
#include "machine/host.h"
#include "measure/device_record.h"

#include <string.h>

[[nodiscard]] static bool read_gpu_pci_link(const struct device *device, struct pci_device *pci)
{
    return *device->pci_address && pci_read_device(device->pci_address, pci) &&
           pci_get_link_ceiling(pci->max_bottleneck_link) > 0;
}

static struct value format_numa_paths(const struct device *device)
{
    struct cpu_mask nodes = numa_get_online_nodes();
    AUTO_FREE char *text = nullptr;
    for (int node = 0; node < MAX_NUMA_NODES; node++) {
        if (!cpu_mask_has_bit(&nodes, node) || numa_get_memory_size(node) == 0)
            continue;
        struct device_path path = device_find_path_from_node(device, node);
        AUTO_FREE char *hops = nullptr;
        for (int hop = 0; hop < path.hop_count; hop++)
            text_append(&hops, "+", "%s", link_type_get_display_name(path.hops[hop].type));
        if (hops)
            text_append(&text, ", ", "%d: %s %d", node, hops, path.distance);
    }
    return value_from_string(text);
}

// An idle PCIe link lowers its speed but keeps its width, so only a reduced width indicates a fault here.
static const char *describe_pci_link(const struct device_list *devices, const struct device *device,
                                     const struct pci_device *pci)
{
    struct pci_link best = pci->max_bottleneck_link;
    for (const struct device *other = devices->entries; other < devices->entries + devices->count; other++) {
        struct pci_device same_model;
        if (!strcmp(other->name, device->name) && read_gpu_pci_link(other, &same_model) &&
            pci_get_link_ceiling(same_model.max_bottleneck_link) > pci_get_link_ceiling(best))
            best = same_model.max_bottleneck_link;
    }
    AUTO_FREE char *best_name = pci_format_link(best), *current_name = pci_format_link(pci->bottleneck_link);
    if (pci->bottleneck_link.lane_count < pci->max_bottleneck_link.lane_count)
        return text_intern_format("the link at %s trained at x%d", pci->bottleneck_address,
                                  pci->bottleneck_link.lane_count);
    if (pci_get_link_ceiling(pci->max_bottleneck_link) < pci_get_link_ceiling(best))
        return text_intern_format("other GPUs of this model have %s", best_name);
    if (pci_get_link_ceiling(pci->bottleneck_link) < pci_get_link_ceiling(pci->max_bottleneck_link))
        return text_intern_format("%s when idle; 'iohop check' reads it under load", current_name);
    return nullptr;
}

static void add_gpu_row(struct topo_section *section, const struct device_list *devices, const struct device *device)
{
    struct device_record record = device_create_record(device);
    struct pci_device pci;
    bool has_link = read_gpu_pci_link(device, &pci);
    AUTO_FREE char *link = has_link ? pci_format_link(pci.max_bottleneck_link) : nullptr;
    double ceiling = has_link ? pci_get_link_ceiling(pci.max_bottleneck_link) : 0;
    const char *remark = has_link         ? describe_pci_link(devices, device, &pci)
                         : device->is_cpu ? "a CPU, used only with --backend opencl"
                                          : nullptr;
    TOPO_ADD_ROW(section, {"backend", "backend", value_from_string(record.backend)},
                 {"index", "GPU", value_from_integer(record.index), SHOW_NUMBER},
                 {"name", "name", value_from_string(record.name)}, {"kind", nullptr, value_from_string(record.kind)},
                 {"memory", "memory", value_from_integer(record.memory), SHOW_BYTES},
                 {"address", "address", value_from_string(record.address)},
                 {"numa", nullptr, topo_make_index_value(record.numa)},
                 {"gpu_id", "GPU id", topo_make_index_value(record.gpu_id), SHOW_NUMBER},
                 {"link", "link", value_from_string(link)},
                 {"ceiling", "ceiling", topo_make_positive_value(ceiling), SHOW_RATE},
                 {"paths", "hops and distance from each node", format_numa_paths(device)},
                 {"remark", "", value_from_string(remark)});
}

void topo_list_gpus(struct topo_section *section)
{
    for (enum device_backend backend = 0; backend < BACKEND_HOST; backend++) {
        struct device_list devices;
        bool listed = device_list_for_backend(backend, &devices, IGNORE_ERROR);
        for (size_t i = 0; listed && i < devices.count; i++)
            add_gpu_row(section, &devices, &devices.entries[i]);
    }
}
