// Selects the endpoint pairs of a sweep from its device lists and filters.
#pragma once

#include "copy/flow.h"
#include "copy/params.h"
#include "machine/affinity.h"

// Fills the empty `pairs` for the backend and direction in `params`, and fails if there is none. Without --numa, a
// device pairs with every node, but with --parallel or --nearest only with its nearest.
[[nodiscard]] bool pairs_select_endpoints(const struct settings *settings, const struct copy_params *params,
                                          struct copy_pair_list *pairs, struct error *err);

// Creates the flow whose source is pair.numa, or pair.gpu for a peer copy.
[[nodiscard]] bool pairs_create_flow(struct copy_pair pair, enum device_backend backend, struct copy_flow *flow,
                                     struct error *err);

// The online NUMA nodes on which this process may run.
struct cpu_mask pairs_get_usable_nodes();

// Returns UNSET for a device on no PCI bus.
int64_t pairs_read_pci_device_id(const struct device *device);

// Returns the device's NUMA node if this process may run there, and otherwise the first node where it may.
int pairs_find_nearest_node(const struct device *device);
