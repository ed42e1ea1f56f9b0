// The links between CPUs and devices, and a path over them.
#pragma once

enum link_type : int {
    LINK_UNSET = -1,
    LINK_PCIE,
    LINK_XGMI,
    LINK_NVLINK,
    LINK_QPI,
    LINK_HYPERTRANSPORT,
    LINK_INFINIBAND,
    LINK_NUMA,   // between two NUMA nodes, over any interconnect
    LINK_STAGED, // no direct link: data is staged through host memory
    LINK_OTHER,
};

constexpr int MAX_HOPS = 3; // device to CPU, CPU to CPU, CPU to device

struct device_hop {
    enum link_type type;
    int distance; // on the firmware's relative scale, where local memory is 10
};

struct device_path {
    int hop_count, distance;
    struct device_hop hops[MAX_HOPS];
};

static inline void device_path_add_hop(struct device_path *path, struct device_hop hop)
{
    path->hops[path->hop_count++] = hop;
    path->distance += hop.distance;
}
