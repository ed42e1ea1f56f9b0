#include "check/inventory.h"

#include "machine/affinity.h"

#include "machine/host.h"
#include "machine/mount.h"
#include "machine/sysfs.h"
#include "net/port.h"

#include <ifaddrs.h>
#include <math.h>
#include <netinet/in.h>
#include <sys/utsname.h>
#include <unistd.h>

// Takes ownership of `value`, which may be nullptr.
PRINTF_LIKE(3)
static void set_text_setting(struct value_map *configuration, char *value, const char *format, ...)
{
    AUTO_FREE char *name = FORMAT_ARGUMENTS(format);
    value_map_set(configuration, name, value_from_string(value));
    free(value);
}

// Returns the bracketed word of a sysfs file such as "always [madvise] never", or nullptr.
static char *read_selected_choice(const char *path)
{
    AUTO_FREE char *text = sysfs_read_line("%s", path);
    const char *bracket = text ? strchr(text, '[') : nullptr;
    return bracket ? xasprintf("%.*s", (int)strcspn(bracket + 1, "]"), bracket + 1) : nullptr;
}

static void add_host_settings(struct value_map *configuration)
{
    struct utsname system;
    uname(&system);
    struct cpu_mask nodes = numa_get_online_nodes();
    value_map_set(configuration, "kernel", value_from_string(system.release));
    value_map_set(configuration, "CPUs", value_from_integer(sysconf(_SC_NPROCESSORS_ONLN)));
    value_map_set(configuration, "CPUs of the job", value_from_integer(host_count_usable_cpus()));
    value_map_set(configuration, "NUMA nodes", value_from_integer(cpu_mask_count_bits(&nodes)));
    // Round to two significant digits, since identical nodes reserve slightly different amounts.
    double gibibytes = (double)host_get_total_memory() / GIB, step = pow(10, fmax(floor(log10(gibibytes)) - 1, 0));
    set_text_setting(configuration, xasprintf("%.0f GiB", round(gibibytes / step) * step), "memory");
    set_text_setting(configuration, sysfs_read_line("/sys/class/dmi/id/bios_version"), "BIOS");
    set_text_setting(configuration, sysfs_read_field("microcode", "/proc/cpuinfo"), "microcode");
    set_text_setting(configuration, sysfs_read_line("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
                     "CPU governor");
    set_text_setting(configuration, read_selected_choice("/sys/kernel/mm/transparent_hugepage/enabled"), "huge pages");
}

// Omits the "addr=" options: NFS includes the client's own address, which differs per node.
static char *format_mount_options(const struct mount *mount)
{
    AUTO_FREE char *copy = xstrdup(mount->options);
    char *options = xstrdup(mount->type), *rest = copy;
    for (const char *option; (option = strsep(&rest, ","));)
        if (!strstr(option, "addr="))
            text_append(&options, ",", "%s", option);
    return options;
}

// If a network file system is not mounted, its mount point may still exist on the node's local disk.
static void add_mount_settings(struct value_map *configuration, const struct check_context *check)
{
    struct mount_table mounts = mount_read_table();
    int network_mount_count = 0;
    for (char **directory = check->directories; *directory; directory++) {
        const struct mount *mount = mount_find_by_path(&mounts, *directory, IGNORE_ERROR);
        if (mount && mount->kind != MOUNT_OVERLAY) // overlay options name per-container layers
            set_text_setting(configuration, format_mount_options(mount), "mount of %s", *directory);
        network_mount_count += mount && mount->kind == MOUNT_NETWORK;
    }
    if (check->measures_directories)
        value_map_set(configuration, SETTING_NETWORK_MOUNTS, value_from_integer(network_mount_count));
    mount_free_table(&mounts);
}

static void add_gpu_settings(struct value_map *configuration, const struct check_context *check)
{
    struct device_list gpus;
    size_t count = device_list_for_backend(check->backend, &gpus, IGNORE_ERROR) ? gpus.count : 0;
    value_map_set(configuration, SETTING_GPUS, value_from_integer((int64_t)count));
    for (size_t i = 0; i < count; i++)
        set_text_setting(configuration, xstrdup(gpus.entries[i].name), "GPU %zu", i);
    set_text_setting(configuration,
                     sysfs_read_line("/sys/module/nvidia/version") ?: sysfs_read_line("/sys/module/amdgpu/version"),
                     "GPU driver");
}

static void add_port_settings(struct node_record *node)
{
    struct value_map *configuration = &node->configuration;
    struct rdma_port_list ports = port_list_rdma_ports();
    value_map_set(configuration, SETTING_ACTIVE_PORTS, value_from_integer((int64_t)port_count_active_ports(&ports)));
    for (const struct rdma_port *port = ports.entries; port < ports.entries + ports.count; port++) {
        struct pci_device pci_device;
        bool on_pci = *port->pci_address && pci_read_device(port->pci_address, &pci_device);
        if (on_pci && !node->adapter)
            node->adapter = text_intern_format("%04x:%04x", pci_device.vendor, pci_device.device);
        if (port->active)
            string_list_append(&node->ports, port->name);
        set_text_setting(configuration, xstrdup(port->active ? format_bit_rate(port->rate).text : port->state), "%s",
                         port->name);
        set_text_setting(configuration, sysfs_read_line("/sys/class/infiniband/%s/fw_ver", port->device), "%s firmware",
                         port->device);
        set_text_setting(configuration, on_pci ? pci_format_link(pci_device.bottleneck_link) : nullptr, "%s PCIe link",
                         port->device);
    }
    free(ports.entries);
}

static void add_interface_settings(struct value_map *configuration)
{
    char **names = sysfs_list_directory("/sys/class/net");
    for (char **name = names; *name; name++) {
        AUTO_FREE char *state = sysfs_read_line("/sys/class/net/%s/operstate", *name);
        if (!state || strcmp(state, "up") != 0)
            continue;
        int64_t megabits = sysfs_read_integer(0, "/sys/class/net/%s/speed", *name);
        set_text_setting(configuration, sysfs_read_line("/sys/class/net/%s/mtu", *name), "%s MTU", *name);
        set_text_setting(configuration,
                         megabits > 0 ? xstrdup(format_bit_rate((double)megabits * 1e6 / 8).text) : nullptr, "%s speed",
                         *name);
    }
    sysfs_free_names(names);
}

struct record *inventory_describe_node(const struct check_context *check)
{
    struct node_record *node = RECORD_CREATE(node_record);
    node->host = text_intern(host_get_name());
    // Under a launcher other than srun, SLURMD_NODENAME may be inherited from the first node.
    if (strtol(getenv("SLURM_PROCID") ?: "-1", nullptr, 10) == check->session->world->rank)
        node->slurm_name = text_intern(getenv("SLURMD_NODENAME"));
    add_host_settings(&node->configuration);
    if (check->measures_gpus)
        add_gpu_settings(&node->configuration, check);
    add_port_settings(node);
    add_interface_settings(&node->configuration);
    add_mount_settings(&node->configuration, check);
    return &node->record;
}

// Whether the host's own traffic can depend on the carrier of `interface`. It does not on an unused port, nor on a
// container's interface or bridge, whose carrier changes as containers start and stop.
static bool is_interface_in_use(const struct ifaddrs *entries, const char *interface)
{
    AUTO_FREE char *bridge = sysfs_resolve_path("/sys/class/net/%s/bridge", interface),
                   *device = sysfs_resolve_path("/sys/class/net/%s/device", interface),
                   *master = sysfs_resolve_path("/sys/class/net/%s/master", interface);
    bool has_address = false;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        const struct sockaddr_in6 *address = (const struct sockaddr_in6 *)entry->ifa_addr;
        has_address |= address && !strcmp(entry->ifa_name, interface) &&
                       (address->sin6_family == AF_INET ||
                        (address->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr)));
    }
    return (has_address && !bridge) || (device && master);
}

static void add_interface_counters(struct value_map *counters)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        entries = nullptr;
    char **interfaces = sysfs_list_directory("/sys/class/net");
    for (char **interface = interfaces; *interface; interface++) {
        const char *carrier = is_interface_in_use(entries, *interface) ? "carrier_down_count" : nullptr;
        for (const char *const *file = CHOICES("statistics/rx_errors", "statistics/tx_errors", carrier); *file; file++)
            value_map_set(counters, text_intern_format("%s %s", *interface, basename(*file)),
                          value_from_integer(sysfs_read_integer(0, "/sys/class/net/%s/%s", *interface, *file)));
    }
    sysfs_free_names(interfaces);
    freeifaddrs(entries);
}

struct value_map inventory_read_error_counters()
{
    struct value_map counters = {};
    struct rdma_port_list ports = port_list_rdma_ports();
    for (const struct rdma_port *port = ports.entries; port < ports.entries + ports.count; port++) {
        AUTO_FREE_LIST struct value_map errors = port_read_error_counters(port, nullptr);
        LIST_FOR_EACH(&errors, counter)
            value_map_set(&counters, text_intern_format("%s %s", port->name, counter->name), counter->value);
    }
    free(ports.entries);
    add_interface_counters(&counters);
    return counters;
}

struct record *inventory_diff_error_counters(const struct value_map *initial_counters)
{
    AUTO_FREE_LIST struct value_map counters = inventory_read_error_counters();
    struct value_map increments = {};
    LIST_FOR_EACH(&counters, counter) {
        double increment = counter->value.number - value_map_get(initial_counters, counter->name).number;
        // An interface that was created during the check starts with a lost carrier.
        bool is_new = strstr(counter->name, "carrier") && !value_map_get(initial_counters, counter->name).text;
        if (increment > 0 && !is_new)
            value_map_set(&increments, counter->name, value_from_integer((int64_t)increment));
    }
    if (increments.count == 0)
        return nullptr;
    struct link_errors_record *errors = RECORD_CREATE(link_errors_record);
    errors->host = text_intern(host_get_name());
    errors->rises = increments;
    return &errors->record;
}
