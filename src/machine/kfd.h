// The topology that AMD's kernel driver publishes: a node for each NUMA node and each GPU, and the
// links between them. On other machines it is empty.
#pragma once

#include "machine/link.h"

#include <stdint.h>

struct kfd_gpu {
    int node;   // -1 if the driver does not know the GPU
    int64_t id; // such as 50599
    const char *pci_address;
};

struct kfd_gpu kfd_find_gpu(const char *pci_address);

// Returns false if there is no path. The KFD node of a NUMA node has the same number.
bool kfd_find_shortest_path(int from_node, int to_node, struct device_path *path);
