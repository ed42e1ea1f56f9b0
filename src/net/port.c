#include "net/port.h"

#include "base/string_map.h"
#include "machine/sysfs.h"

#include <errno.h>
#include <math.h>

#define DEVICE_PATH "/sys/class/infiniband/%s"
#define PORT_PATH DEVICE_PATH "/ports/%d"

static struct string_map marked_ports, fabric_ports; // known to be management ports, and known not to be

// Parses "100 Gb/sec (4X EDR)" to bytes per second. Up to FDR, InfiniBand's rate includes the line coding overhead.
static double parse_data_rate(const char *text, bool infiniband)
{
    double bytes_per_s = strtod(text ?: "0", nullptr) * 1e9 / 8;
    if (!text || !infiniband)
        return bytes_per_s;
    if (strstr(text, "SDR") || strstr(text, " DDR") || strstr(text, "QDR") || strstr(text, "X)"))
        return bytes_per_s * 8 / 10;
    return strstr(text, "FDR)") ? bytes_per_s * 56.25 / 56 * 64 / 66 : bytes_per_s;
}

static bool is_infiniband_port(const struct rdma_port *port)
{
    return !strcmp(port->link_layer, "InfiniBand");
}

void port_mark_as_management(const char *name)
{
    string_map_add_key(&marked_ports, name);
}

// The adapter that manages a board's NVSwitches has "SW_MNG" in its VPD. A ConnectX-8 has a second device, named
// "smi...", for its subnet management interface.
static void detect_management_port(struct rdma_port *port)
{
    port->is_management =
        !strncmp(port->device, "smi", strlen("smi")) || string_map_find_key(&marked_ports, port->name) >= 0;
    if (port->is_management || !is_infiniband_port(port) || string_map_find_key(&fabric_ports, port->name) >= 0)
        return;
    AUTO_FREE char *path = xasprintf("%s" DEVICE_PATH "/device/vpd", sysfs_get_root(), port->device);
    FILE *file = fopen(path, "re");
    port->may_be_management = !file && errno == EACCES;
    if (!file)
        return;
    char vpd[1024]; // its read-only fields come first, and each word is a slow read of the PCI configuration space
    (void)setvbuf(file, nullptr, _IONBF, 0);
    port->is_management = memmem(vpd, fread(vpd, 1, sizeof vpd, file), "SW_MNG", strlen("SW_MNG"));
    fclose(file);
    string_map_add_key(port->is_management ? &marked_ports : &fabric_ports, port->name);
}

static void read_port_attributes(struct rdma_port *port, const char *device, int number)
{
    AUTO_FREE char *state = sysfs_read_line(PORT_PATH "/state", device, number); // "4: ACTIVE"
    AUTO_FREE char *layer = sysfs_read_line(PORT_PATH "/link_layer", device, number);
    AUTO_FREE char *rate = sysfs_read_line(PORT_PATH "/rate", device, number);
    AUTO_FREE char *parent = sysfs_read_line(DEVICE_PATH "/parent", device); // Soft-RoCE's interface
    AUTO_FREE char *path = sysfs_resolve_path(DEVICE_PATH, device);
    *port = (struct rdma_port){.number = number, .emulated = parent, .numa_node = -1};
    snprintf(port->device, sizeof port->device, "%s", device);
    snprintf(port->name, sizeof port->name, "%.63s:%d", device, number & 0xff);
    snprintf(port->link_layer, sizeof port->link_layer, "%s", layer ?: "");
    if (state)
        sscanf(state, "%*d: %23s", port->state);
    detect_management_port(port);
    port->active = !strcmp(port->state, "ACTIVE") && !port->is_management;
    port->rate = parse_data_rate(rate, is_infiniband_port(port));
    struct pci_device pci;
    if (path && pci_read_device_at_path(path, &pci)) {
        port->numa_node = pci.numa_node;
        memcpy(port->pci_address, pci.address, sizeof port->pci_address);
    }
}

struct rdma_port_list port_list_rdma_ports()
{
    constexpr int CHANNEL_ADAPTER = 1; // iWARP and EFA devices do not support this connection method
    struct rdma_port_list ports = {};
    char **devices = sysfs_list_directory("/sys/class/infiniband");
    for (char **device = devices; *device; device++) {
        if (sysfs_read_integer(0, DEVICE_PATH "/node_type", *device) != CHANNEL_ADAPTER)
            continue;
        char **numbers = sysfs_list_directory(DEVICE_PATH "/ports", *device);
        for (char **number = numbers; *number; number++)
            read_port_attributes(APPEND(ports.entries, ports.count), *device, (int)strtol(*number, nullptr, 10));
        sysfs_free_names(numbers);
    }
    sysfs_free_names(devices);
    return ports;
}

size_t port_count_active_ports(const struct rdma_port_list *ports)
{
    size_t count = 0;
    for (size_t i = 0; i < ports->count; i++)
        count += ports->entries[i].active;
    return count;
}

static enum port_link_layer get_link_layer(const struct rdma_port *port)
{
    return is_infiniband_port(port) ? LINK_LAYER_INFINIBAND : LINK_LAYER_ETHERNET;
}

enum port_link_layer port_choose_link_layer(const struct rdma_port_list *ports, const struct group *pair)
{
    // Negated, so that the maximum over the ranks is the slower end. An emulated port ranks below any other.
    double negated_rates[LINK_LAYER_COUNT] = {};
    for (const struct rdma_port *port = ports->entries; port < ports->entries + ports->count; port++)
        if (port->active)
            negated_rates[get_link_layer(port)] =
                fmin(negated_rates[get_link_layer(port)], port->emulated ? -1 : -2 - port->rate);
    group_reduce_values(pair, negated_rates, LINK_LAYER_COUNT, REDUCE_MAX_DOUBLE);
    if (negated_rates[LINK_LAYER_ETHERNET] < negated_rates[LINK_LAYER_INFINIBAND])
        return LINK_LAYER_ETHERNET;
    return negated_rates[LINK_LAYER_INFINIBAND] < 0 ? LINK_LAYER_INFINIBAND : LINK_LAYER_ANY;
}

// The link layer comes before the rate, since endpoints on different ones cannot connect. The rate comes before NUMA
// locality, since a slower port usually belongs to another network, such as that of storage or management.
static bool is_preferred_port(const struct rdma_port *port, const struct rdma_port *other, enum port_link_layer layer,
                              int numa_node)
{
    if (port->active != other->active)
        return port->active;
    if ((get_link_layer(port) == layer) != (get_link_layer(other) == layer))
        return get_link_layer(port) == layer;
    if (port->emulated != other->emulated)
        return other->emulated;
    if (port->rate != other->rate)
        return port->rate > other->rate;
    return port->numa_node == numa_node && other->numa_node != numa_node;
}

const struct rdma_port *port_find_active_port(const struct rdma_port_list *ports, const char *name,
                                              enum port_link_layer layer, int numa_node, struct error *err)
{
    if (ports->count == 0) {
        raise_unavailable_error(err, "this host has no InfiniBand or RoCE device");
        return nullptr;
    }
    const struct rdma_port *best = nullptr;
    int active_index = 0;
    AUTO_FREE char *list = nullptr;
    for (const struct rdma_port *port = ports->entries; port < ports->entries + ports->count; port++) {
        text_append(&list, ", ", "%s (%s)", port->name, port->is_management ? "management" : port->state);
        bool matches_index = port->active && text_equals(name, text_intern_format("%d", active_index++));
        bool matches_name = !name || matches_index || !strcmp(name, port->device) || !strcmp(name, port->name);
        if (matches_name && (!best || is_preferred_port(port, best, layer, numa_node)))
            best = port;
    }
    if (best && best->active)
        return best;
    if (!best)
        raise_usage_error(err, "there is no port '%s'; this host has %s", name, list);
    else if (best->is_management)
        raise_unavailable_error(err, "%s is a management port, which reaches no other host. This host has %s",
                                best->name, list);
    else
        raise_unavailable_error(err, "port %s is down (its state is %s); %s. This host has %s", best->name, best->state,
                                strcmp(best->state, "DOWN") ? "check that a subnet manager is running"
                                                            : "check its cable and its interface",
                                list);
    return nullptr;
}

struct value_map port_read_error_counters(const struct rdma_port *port, const struct value_map *baseline)
{
    static const char *const counters[] = {
        "counters/symbol_error",
        "counters/link_error_recovery",
        "counters/link_downed",
        "counters/port_rcv_errors",
        "counters/port_rcv_remote_physical_errors",
        "counters/port_xmit_discards",
        "counters/local_link_integrity_errors",
        "counters/excessive_buffer_overrun_errors",
        "hw_counters/packet_seq_err",        // mlx5
        "hw_counters/local_ack_timeout_err", // mlx5
        "hw_counters/rcvd_seq_err",          // Soft-RoCE
        "hw_counters/retry_exceeded_err",    // Soft-RoCE
    };
    struct value_map errors = {.is_present = true};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        const char *name = strchr(counters[i], '/') + 1;
        int64_t count = sysfs_read_integer(0, PORT_PATH "/%s", port->device, port->number, counters[i]) -
                        (int64_t)value_map_get(baseline, name).number;
        if (count > 0)
            value_map_set(&errors, name, value_from_integer(count));
    }
    return errors;
}

bool port_is_retransmission_counter(const char *name)
{
    return !strcmp(name, "packet_seq_err") || !strcmp(name, "local_ack_timeout_err") || !strcmp(name, "rcvd_seq_err");
}
