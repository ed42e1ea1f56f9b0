// The sections of `iohop topo` on this host's hardware.
#include "topo/section.h"

#include "base/pattern.h"
#include "machine/affinity.h"
#include "machine/drive.h"
#include "machine/host.h"
#include "machine/mount.h"
#include "machine/pci.h"
#include "machine/sysfs.h"

#include <string.h>

static struct value format_cpu_list(struct cpu_mask cpus)
{
    AUTO_FREE char *list = cpu_mask_format_list(&cpus);
    return value_from_string(list);
}

void topo_list_cpus(struct topo_section *section)
{
    AUTO_FREE char *model = host_read_cpu_model();
    AUTO_FREE char *online = sysfs_read_line("/sys/devices/system/cpu/online");
    struct cpu_mask all = cpu_mask_parse_list(online);
    struct processor_counts counts = host_count_processors();
    bool is_this_host = !*sysfs_get_root();
    TOPO_ADD_ROW(
        section, {"model", "model", value_from_string(model)},
        {"packages", "packages", topo_make_positive_value(counts.package_count), SHOW_NUMBER},
        {"cores", "cores", topo_make_positive_value(counts.core_count), SHOW_NUMBER},
        {"cpus", "CPUs", value_from_integer(cpu_mask_count_bits(&all)), SHOW_NUMBER},
        {"cache", "cache", topo_make_positive_value((double)host_get_cpu_cache_size()), SHOW_BYTES},
        {"allowed", "allowed", is_this_host ? format_cpu_list(affinity_get_allowed_cpus()) : (struct value){}},
        {"vector_path", "vector path", value_from_string(is_this_host ? pattern_get_simd_variant() : nullptr)});
}

void topo_list_numa_nodes(struct topo_section *section)
{
    struct cpu_mask nodes = numa_get_online_nodes();
    for (int node = 0; node < MAX_NUMA_NODES; node++) {
        if (!cpu_mask_has_bit(&nodes, node))
            continue;
        AUTO_FREE char *distances = sysfs_read_line("/sys/devices/system/node/node%d/distance", node);
        TOPO_ADD_ROW(section, {"node", "node", value_from_integer(node), SHOW_NUMBER},
                     {"cpus", "CPUs", format_cpu_list(numa_get_cpus(node))},
                     {"memory", "memory", value_from_integer(numa_get_memory_size(node)), SHOW_BYTES},
                     {"distances", "distances", value_from_string(distances)});
    }
}

// True for mounts that can store user data: excludes kernel file systems and read-only images.
static bool is_user_data_mount(const struct mount *mount)
{
    bool system = !strncmp(mount->mount_point, "/sys/", 5) || !strncmp(mount->mount_point, "/proc/", 6) ||
                  (!strncmp(mount->mount_point, "/run", 4) && mount->kind == MOUNT_MEMORY);
    return mount->kind != MOUNT_PSEUDO && !system && strcmp(mount->type, "devtmpfs") != 0 &&
           strcmp(mount->type, "squashfs") != 0;
}

static bool is_mount_shadowed(const struct mount_table *mounts, const struct mount *mount)
{
    for (const struct mount *later = mount + 1; later < mounts->entries + mounts->count; later++)
        if (!strcmp(later->mount_point, mount->mount_point))
            return true;
    return false;
}

void topo_list_mounts(struct topo_section *section)
{
    struct mount_table mounts = mount_read_table();
    for (const struct mount *mount = mounts.entries; mount < mounts.entries + mounts.count; mount++) {
        if (!is_user_data_mount(mount) || is_mount_shadowed(&mounts, mount))
            continue;
        struct drive drive = drive_read_info(mount->device);
        TOPO_ADD_ROW(section, {"mount", "mount", value_from_string(mount->mount_point)},
                     {"filesystem", "type", value_from_string(mount->type)},
                     {"kind", "kind", value_from_string(mount_get_kind_name(mount->kind))},
                     {"source", "source", value_from_string(mount->source)},
                     {"drives", "drives", value_from_string(drive.names)},
                     {"model", "model", value_from_string(drive.model)},
                     {"ceiling", "ceiling", topo_make_positive_value(drive.ceiling), SHOW_RATE});
        drive_free(&drive);
    }
    mount_free_table(&mounts);
}

static void add_pci_device_row(struct topo_section *section, const struct pci_device *device)
{
    double ceiling = pci_get_link_ceiling(device->bottleneck_link);
    AUTO_FREE char *id = xasprintf("%04x:%04x", device->vendor, device->device), *link = pci_format_link(device->link);
    AUTO_FREE char *narrowest = pci_format_link(device->bottleneck_link), *best = pci_format_link(device->max_link);
    AUTO_FREE char *remark = nullptr;
    if (ceiling < pci_get_link_ceiling(device->link))
        remark = xasprintf("limited to %s by %s", narrowest, device->bottleneck_address);
    else if (ceiling > 0 && ceiling < pci_get_link_ceiling(device->max_link))
        remark = xasprintf("capable of %s", best);
    TOPO_ADD_ROW(section, {"address", "address", value_from_string(device->address)},
                 {"kind", "kind", value_from_string(pci_get_class_name(device))}, {"id", "id", value_from_string(id)},
                 {"numa", "NUMA", topo_make_index_value(device->numa_node), SHOW_NUMBER},
                 {"link", "link", value_from_string(link)},
                 {"ceiling", "ceiling", topo_make_positive_value(ceiling), SHOW_RATE},
                 {"remark", "", value_from_string(remark)});
}

void topo_list_pci_devices(struct topo_section *section)
{
    char **addresses = sysfs_list_directory("/sys/bus/pci/devices");
    struct pci_device device;
    for (char **address = addresses; *address; address++)
        if (pci_read_device(*address, &device) && pci_get_class_name(&device))
            add_pci_device_row(section, &device);
    sysfs_free_names(addresses);
}
