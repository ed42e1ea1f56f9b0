// The sequence of links from a NUMA node or a device to another device.
#pragma once

#include "machine/device.h"

extern const char *const link_type_names[]; // in command-line syntax; null-terminated

// For example, "PCIe".
const char *link_type_get_display_name(enum link_type type);

// Returns -1 if the node is unknown.
int device_get_numa_node(const struct device *device);

// The path has no hops if it stays within `node`, or if the device's bus is unknown.
struct device_path device_find_path_from_node(const struct device *device, int node);

// Opens both devices, enables direct writes from `device` to `peer` if supported, and sets *path.
[[nodiscard]] bool device_connect_peer(struct device *device, struct device *peer, struct device_path *path,
                                       struct error *err);

bool device_path_has_link_type(const struct device_path *path, enum link_type type);

// False for a path without hops.
bool device_path_has_only_link_type(const struct device_path *path, enum link_type type);
