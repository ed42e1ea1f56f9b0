#include "copy/pairs.h"

struct pair_selector {
    const struct settings *settings;
    const struct copy_params *params;
    struct copy_pair_list *pairs;
    struct device_list devices;
};

struct cpu_mask pairs_get_usable_nodes()
{
    struct cpu_mask online = numa_get_online_nodes(), usable = {};
    for (int node = 0; node < MAX_NUMA_NODES; node++)
        if (cpu_mask_has_bit(&online, node) && numa_validate_node(node, IGNORE_ERROR))
            cpu_mask_set_bit(&usable, node);
    return usable;
}

int pairs_find_nearest_node(const struct device *device)
{
    struct cpu_mask usable = pairs_get_usable_nodes();
    int node = device_get_numa_node(device);
    for (int next = 0; !cpu_mask_has_bit(&usable, node) && next < MAX_NUMA_NODES; next++)
        node = cpu_mask_has_bit(&usable, next) ? next : -1;
    return node;
}

int64_t pairs_read_pci_device_id(const struct device *device)
{
    struct pci_device pci;
    return *device->pci_address && pci_read_device(device->pci_address, &pci) ? (int64_t)pci.device : UNSET;
}

bool pairs_create_flow(struct copy_pair pair, enum device_backend backend, struct copy_flow *flow, struct error *err)
{
    *flow = (struct copy_flow){device_resolve_params(&(struct device_params){backend, pair.gpu}, err),
                               .node = (int)pair.numa};
    if (!flow->device || pair.peer == UNSET)
        return flow->device;
    flow->peer = device_resolve_params(&(struct device_params){backend, pair.peer}, err);
    return flow->peer;
}

// Whether option `name` lists `index`, or is unset.
static bool is_index_selected(const struct pair_selector *selector, const char *name, int index)
{
    const struct setting *setting = settings_find_option(selector->settings, name);
    bool found = setting->value_count == 0;
    for (size_t i = 0; i < setting->value_count; i++)
        found |= setting->values[i].integer == index;
    return found;
}

// Fails if option `name` lists a device or NUMA node that cannot be used.
[[nodiscard]] static bool validate_indices(const struct pair_selector *selector, const char *name, struct error *err)
{
    const struct setting *setting = settings_find_option(selector->settings, name);
    bool ok = true;
    for (size_t i = 0; ok && i < setting->value_count; i++)
        ok = text_equals(name, PARAM_NUMA)
                 ? numa_validate_node((int)setting->values[i].integer, err)
                 : device_find_by_index(&selector->devices, setting->values[i].integer, err) != nullptr;
    return ok;
}

// Returns UNSET if `text` is invalid. lspci omits a domain of 0, and nvidia-smi prints it with eight digits.
static int64_t parse_pci_address(const char *text)
{
    unsigned domain = 0, bus, slot, function;
    int length = 0;
    // NOLINTBEGIN(*string-to-number-conversion): the field widths prevent overflow
    if (sscanf(text, "%8x:%2x:%2x.%1x%n", &domain, &bus, &slot, &function, &length) != 4) {
        domain = 0;
        sscanf(text, "%2x:%2x.%1x%n", &bus, &slot, &function, &length);
    }
    // NOLINTEND(*string-to-number-conversion)
    return length > 0 && !text[length] ? (int64_t)domain << 20 | bus << 12 | slot << 4 | function : UNSET;
}

// Returns UNSET if `text` is invalid.
static int64_t parse_pci_device_id(const char *text)
{
    char *end;
    int64_t id = strtol(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return *end ? UNSET : id;
}

struct device_filter {
    const char *option, *list, *example;
    int64_t (*parse)(const char *text);
};

[[nodiscard]] static bool match_device_filter(struct device_filter filter, int64_t device_value, bool *matches,
                                              struct error *err)
{
    AUTO_FREE char *list = xstrdup(filter.list ?: "");
    bool found = !filter.list;
    for (char *rest = list, *item; (item = strtok_r(rest, ", ", &rest));) {
        if (filter.parse(item) == UNSET)
            return raise_usage_error(err, "--%s: invalid value '%s'; expected a value such as %s", filter.option, item,
                                     filter.example);
        found |= filter.parse(item) == device_value;
    }
    *matches &= found;
    return true;
}

[[nodiscard]] static bool raise_no_device_error(const struct device_list *devices, struct error *err)
{
    AUTO_FREE char *list = nullptr;
    for (const struct device *device = devices->entries; device < devices->entries + devices->count; device++) {
        int64_t id = pairs_read_pci_device_id(device);
        text_append(&list, ", ", "%s %s%s", device->label, *device->pci_address ? "at " : "on no PCI bus",
                    device->pci_address);
        if (id != UNSET)
            text_append(&list, " ", "with id 0x%04x", (unsigned)id);
    }
    return raise_usage_error(err, "no device matches --gpu, --pci and --device-id; available devices: %s", list);
}

[[nodiscard]] static bool add_pair_if_link_matches(struct pair_selector *selector, struct copy_pair pair,
                                                   struct error *err)
{
    const struct copy_params *params = selector->params;
    struct copy_flow flow;
    struct device_path path;
    if (params->link != LINK_UNSET &&
        !(pairs_create_flow(pair, params->device.backend, &flow, err) && flow_find_path(&flow, &path, err)))
        return false;
    if (params->link == LINK_UNSET || device_path_has_only_link_type(&path, params->link))
        *LIST_APPEND(selector->pairs) = pair;
    return true;
}

[[nodiscard]] static bool add_node_pairs(struct pair_selector *selector, const struct device *device, struct error *err)
{
    if ((selector->params->parallel || selector->params->nearest) &&
        !settings_is_explicit(selector->settings, PARAM_NUMA))
        return add_pair_if_link_matches(selector,
                                        (struct copy_pair){device->index, UNSET, pairs_find_nearest_node(device)}, err);
    struct cpu_mask nodes = pairs_get_usable_nodes();
    bool ok = validate_indices(selector, PARAM_NUMA, err);
    for (int node = 0; ok && node < MAX_NUMA_NODES; node++)
        if (cpu_mask_has_bit(&nodes, node) && is_index_selected(selector, PARAM_NUMA, node))
            ok = add_pair_if_link_matches(selector, (struct copy_pair){device->index, UNSET, node}, err);
    return ok;
}

[[nodiscard]] static bool add_peer_pairs(struct pair_selector *selector, int gpu, struct error *err)
{
    bool ok = validate_indices(selector, PARAM_PEER, err);
    for (size_t i = 0; ok && i < selector->devices.count; i++) {
        int peer = selector->devices.entries[i].index;
        bool has_reverse_pair = false;
        LIST_FOR_EACH(selector->pairs, pair)
            has_reverse_pair |= pair->gpu == peer && pair->peer == gpu;
        if (peer != gpu && is_index_selected(selector, PARAM_PEER, peer) &&
            !(selector->params->duplex && has_reverse_pair))
            ok = add_pair_if_link_matches(selector, (struct copy_pair){gpu, peer, UNSET}, err);
    }
    return ok;
}

bool pairs_select_endpoints(const struct settings *settings, const struct copy_params *params,
                            struct copy_pair_list *pairs, struct error *err)
{
    struct device_filter by_address = {"pci", params->pci, "0000:3b:00.0", parse_pci_address};
    struct device_filter by_id = {"device-id", params->device_id, "0x74a1 or 29857", parse_pci_device_id};
    struct pair_selector selector = {settings, params, pairs};
    struct device_list *devices = &selector.devices;
    bool backend_specified = settings_is_explicit(settings, PARAM_BACKEND), has_device = false;
    bool ok = device_list_for_backend(backend_specified ? params->device.backend : BACKEND_UNSET, devices, err) &&
              validate_indices(&selector, PARAM_GPU, err);
    for (size_t i = 0; ok && i < devices->count; i++) {
        const struct device *device = &devices->entries[i];
        bool matches = is_index_selected(&selector, PARAM_GPU, device->index);
        ok = match_device_filter(by_address, parse_pci_address(device->pci_address), &matches, err) &&
             match_device_filter(by_id, pairs_read_pci_device_id(device), &matches, err);
        if (ok && matches)
            ok = params->between_peers ? add_peer_pairs(&selector, device->index, err)
                                       : add_node_pairs(&selector, device, err);
        has_device |= matches;
    }
    if (!ok || pairs->count > 0)
        return ok;
    if (!has_device)
        return raise_no_device_error(devices, err);
    if (params->link != LINK_UNSET)
        return raise_usage_error(err, "no pair is linked by %s alone; omit --link to see each pair's hops",
                                 link_type_get_display_name(params->link));
    return raise_unavailable_error(err, "peer copies need two different devices; %s has %zu here",
                                   backend_names[devices->backend], devices->count);
}
