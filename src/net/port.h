// This host's RDMA ports, read from sysfs.
#pragma once

#include "base/error.h"
#include "machine/group.h"
#include "machine/pci.h"
#include "measure/value.h"

struct rdma_port {
    char device[64];
    int number;
    char name[72]; // "mlx5_0:1"
    char state[24], link_layer[24];
    bool active;
    bool emulated;                      // by the kernel (Soft-RoCE), so `rate` is only nominal
    double rate;                        // payload bytes per second in each direction; 0 if unknown
    int numa_node;                      // -1 if unknown
    char pci_address[PCI_ADDRESS_SIZE]; // PCI address, or ""
    bool is_management;                 // it manages switches and reaches no other host, so it is never `active`
    bool may_be_management;             // this user cannot read the PCI vital product data (VPD) that would tell
};

struct rdma_port_list {
    size_t count;
    struct rdma_port *entries; // for the caller to free
};

struct rdma_port_list port_list_rdma_ports();
size_t port_count_active_ports(const struct rdma_port_list *ports);

enum port_link_layer : int { LINK_LAYER_ANY = -1, LINK_LAYER_INFINIBAND, LINK_LAYER_ETHERNET, LINK_LAYER_COUNT };

// From now on, this process takes the port `name`, such as "mlx5_0:1", for a management port.
void port_mark_as_management(const char *name);

// Returns the link layer that both ranks of `pair` have and whose slower end is the fastest, or LINK_LAYER_ANY if they
// share none. Collective.
enum port_link_layer port_choose_link_layer(const struct rdma_port_list *ports, const struct group *pair);

// Finds the active port `name`: "mlx5_0", "mlx5_0:2", or an index among the active ports. If `name` is null, selects
// the best port of `layer` for a CPU on `numa_node`.
// On failure, the error lists the host's ports.
[[nodiscard]] const struct rdma_port *port_find_active_port(const struct rdma_port_list *ports, const char *name,
                                                            enum port_link_layer layer, int numa_node,
                                                            struct error *err);

// The port's error counters by name, minus those in `baseline` (which may be null). Omits zeros. The caller
// frees its items.
struct value_map port_read_error_counters(const struct rdma_port *port, const struct value_map *baseline);

// Whether the error counter `name` counts the events that make this port retransmit.
bool port_is_retransmission_counter(const char *name);
