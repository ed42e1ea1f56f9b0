#include "compat/rvs_transfers.h"

#include "machine/kfd.h"

#include <inttypes.h>

int64_t rvs_get_gpu_id(const struct device *device)
{
    struct kfd_gpu gpu = kfd_find_gpu(device->pci_address);
    return gpu.node >= 0 ? gpu.id : device->index;
}

// AMD's topology numbers the GPUs after the NUMA nodes, so other devices are numbered the same way.
const char *rvs_format_gpu_name(const struct device *device)
{
    struct cpu_mask nodes = numa_get_online_nodes();
    int node = kfd_find_gpu(device->pci_address).node;
    return text_intern_format("[GPU:: %d - %5" PRId64 " - %s]",
                              node >= 0 ? node : cpu_mask_count_bits(&nodes) + device->index, rvs_get_gpu_id(device),
                              *device->pci_address ? device->pci_address : "0000:00:00.0");
}

static bool is_device_selected(const struct device *device, const struct rvs_list *ids, int64_t deviceid)
{
    return rvs_list_has_number(ids, rvs_get_gpu_id(device)) &&
           (deviceid == 0 || deviceid == pairs_read_pci_device_id(device));
}

// Every hop must have the link type; a path without hops matches any type. A staged path counts as PCIe.
static bool has_link_type(const struct device_path *path, int64_t number)
{
    static const enum link_type types[] = {LINK_HYPERTRANSPORT, LINK_QPI, LINK_PCIE, LINK_INFINIBAND, LINK_XGMI};
    return number == UNSET || path->hop_count == 0 || device_path_has_only_link_type(path, types[number]) ||
           (types[number] == LINK_PCIE && device_path_has_only_link_type(path, LINK_STAGED));
}

[[nodiscard]] static bool add_transfer_if_link_matches(const struct rvs_action *action, struct copy_flow flow,
                                                       struct rvs_transfers *transfers, struct error *err)
{
    struct device_path path;
    if (!flow_find_path(&flow, &path, err))
        return false;
    if (!has_link_type(&path, action->link_type))
        return true;
    const char *source = flow.peer ? rvs_format_gpu_name(flow.device) : text_intern_format("[CPU:: %d]", flow.node);
    *LIST_APPEND(transfers) = (struct rvs_transfer){
        flow, path, text_intern_format("%s %s", source, rvs_format_gpu_name(flow.peer ?: flow.device)),
        xcalloc(action->sizes.count, sizeof *transfers->items->counters)};
    return true;
}

[[nodiscard]] static bool add_host_transfers(const struct rvs_action *action, struct device *device,
                                             struct rvs_transfers *transfers, struct error *err)
{
    struct cpu_mask nodes = pairs_get_usable_nodes();
    bool ok = true;
    for (int node = 0; ok && node < MAX_NUMA_NODES; node++)
        if (cpu_mask_has_bit(&nodes, node))
            ok = add_transfer_if_link_matches(
                action, (struct copy_flow){device, nullptr, node, !action->host_to_device}, transfers, err);
    return ok;
}

[[nodiscard]] static bool add_peer_transfers(const struct rvs_action *action, const struct device_list *devices,
                                             struct device *device, struct rvs_transfers *transfers, struct error *err)
{
    bool ok = true;
    for (struct device *peer = devices->entries; ok && peer < devices->entries + devices->count; peer++)
        if (peer != device && is_device_selected(peer, &action->peers, action->peer_deviceid))
            ok = add_transfer_if_link_matches(action, (struct copy_flow){device, peer, -1}, transfers, err);
    return ok;
}

[[nodiscard]] static bool raise_no_match_error(const struct rvs_action *action, const struct device_list *devices,
                                               struct error *err)
{
    AUTO_FREE char *device_list = nullptr;
    for (size_t i = 0; i < devices->count; i++)
        text_append(&device_list, ", ", "device %" PRId64 " (index %d, deviceid %" PRId64 ")",
                    rvs_get_gpu_id(&devices->entries[i]), devices->entries[i].index,
                    MAX(pairs_read_pci_device_id(&devices->entries[i]), 0));
    return raise_usage_error(err, "No devices match criteria from the test configuration%s%s; available: %s",
                             action->module == RVS_PBQT ? " as a pair" : "",
                             action->link_type == UNSET ? "" : ", with its link_type", device_list);
}

bool rvs_select_transfers(const struct rvs_action *action, const struct device_list *devices,
                          const struct rvs_list *indexes, struct rvs_transfers *transfers, struct error *err)
{
    struct device_list candidates = *devices;
    if (action->max_gpus > 0)
        candidates.count = MIN(candidates.count, (size_t)action->max_gpus);
    // -i replaces the action's device_index if all its numbers are indexes, and otherwise its device ids.
    bool has_ids = false;
    LIST_FOR_EACH(indexes, index)
        has_ids |= (size_t)*index >= devices->count;
    const struct rvs_list *ids = has_ids ? indexes : &action->device;
    const struct rvs_list *device_indexes = indexes->count > 0 && !has_ids ? indexes : &action->device_index;
    bool ok = true;
    *transfers = (struct rvs_transfers){};
    for (struct device *device = candidates.entries; ok && device < candidates.entries + candidates.count; device++)
        if (is_device_selected(device, ids, action->deviceid) && rvs_list_has_number(device_indexes, device->index))
            ok = action->module == RVS_PEBB ? add_host_transfers(action, device, transfers, err)
                                            : add_peer_transfers(action, &candidates, device, transfers, err);
    return ok && (transfers->count > 0 || raise_no_match_error(action, devices, err));
}

void rvs_free_transfers(struct rvs_transfers *transfers)
{
    LIST_FOR_EACH(transfers, transfer)
        free(transfer->counters);
    free(transfers->items);
}
