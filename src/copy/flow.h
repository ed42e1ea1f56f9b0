// One direction of copying: between a NUMA node and a device, or from a device to its peer.
#pragma once

#include "machine/device_path.h"
#include "measure/record.h"

struct copy_flow {
    struct device *device;
    struct device *peer; // null if the other endpoint is the host
    int node;            // NUMA node of its threads and host buffers; -1 for any
    bool to_host;
};

struct copy_flow_list {
    LIST_MEMBERS(struct copy_flow);
};

// Opens both devices if flow->peer is set.
[[nodiscard]] bool flow_find_path(const struct copy_flow *flow, struct device_path *path, struct error *err);

// "node 0 to GPU 3". Interned.
const char *flow_format_name(const struct copy_flow *flow);

// Sets the point's devices, hops, distance and route.
void flow_record_path(const struct copy_flow *flow, const struct device_path *path, struct point *point);

// Sets a measured point's link and ceiling, from the PCI device that limited the flow.
void flow_record_pci_link(const struct pci_device *pci, struct point *point);
