#include "machine/pci.h"

#include "base/memory.h"
#include "machine/sysfs.h"

#include <math.h>
#include <string.h>

double pci_get_link_ceiling(struct pci_link link)
{
    double rate = link.gigatransfers_per_s;
    double encoding_efficiency = rate <= 5 ? 8.0 / 10 : rate <= 32 ? 128.0 / 130 : 242.0 / 256;
    return rate * 1e9 * link.lane_count * encoding_efficiency / 8;
}

char *pci_format_link(struct pci_link link)
{
    if (pci_get_link_ceiling(link) == 0)
        return xstrdup("unknown");
    double rate = link.gigatransfers_per_s;
    long generation = rate < 5 ? 1 : rate < 8 ? 2 : lround(log2(rate));
    return xasprintf("Gen%ld x%d", generation, link.lane_count);
}

const char *pci_get_class_name(const struct pci_device *device)
{
    static const struct {
        unsigned prefix, shift;
        const char *kind;
    } kinds[] = {
        {0x0108, 8, "NVMe"},   {0x01, 16, "storage"}, {0x0207, 8, "InfiniBand"}, {0x0c06, 8, "InfiniBand"},
        {0x02, 16, "network"}, {0x03, 16, "GPU"},     {0x12, 16, "accelerator"}, {0x0c04, 8, "Fibre Channel"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (device->class >> kinds[i].shift == kinds[i].prefix)
            return kinds[i].kind;
    return nullptr;
}

// attribute_prefix is "current" or "max". The speed has the form "32.0 GT/s PCIe", "8 GT/s" or "Unknown".
static struct pci_link read_link_status(const char *directory, const char *attribute_prefix)
{
    AUTO_FREE char *speed = sysfs_read_line("%s/%s_link_speed", directory, attribute_prefix);
    int lane_count = (int)sysfs_read_integer(0, "%s/%s_link_width", directory, attribute_prefix);
    return (struct pci_link){speed ? strtod(speed, nullptr) : 0, lane_count <= 32 ? lane_count : 0};
}

static bool is_pci_address(const char *name)
{
    int length = 0;
    sscanf(name, "%*8[0-9a-f]:%*2[0-9a-f]:%*2[0-9a-f].%*1[0-7]%n", &length);
    return length > 0 && !name[length];
}

static void read_device_attributes(const char *directory, struct pci_device *device)
{
    device->class = (unsigned)sysfs_read_integer(0, "%s/class", directory);
    device->vendor = (unsigned)sysfs_read_integer(0, "%s/vendor", directory);
    device->device = (unsigned)sysfs_read_integer(0, "%s/device", directory);
    device->numa_node = (int)sysfs_read_integer(-1, "%s/numa_node", directory);
    device->link = read_link_status(directory, "current");
    device->max_link = read_link_status(directory, "max");
}

// Sets *slowest to `link` if that is slower, ignoring links of unknown speed. Returns true if *slowest changed.
static bool update_slowest_link(struct pci_link *slowest, struct pci_link link)
{
    double ceiling = pci_get_link_ceiling(link), slowest_ceiling = pci_get_link_ceiling(*slowest);
    bool is_slower = ceiling > 0 && (slowest_ceiling == 0 || ceiling < slowest_ceiling);
    if (is_slower)
        *slowest = link;
    return is_slower;
}

bool pci_read_device_at_path(const char *path, struct pci_device *device)
{
    *device = (struct pci_device){};
    AUTO_FREE char *directory = xstrdup(path);
    for (char *slash; (slash = strrchr(directory, '/')); *slash = '\0') {
        const char *name = slash + 1;
        if (!is_pci_address(name))
            continue;
        if (!*device->address) {
            snprintf(device->address, sizeof device->address, "%s", name);
            read_device_attributes(directory, device);
        }
        if (update_slowest_link(&device->bottleneck_link, read_link_status(directory, "current")))
            snprintf(device->bottleneck_address, sizeof device->bottleneck_address, "%s", name);
        update_slowest_link(&device->max_bottleneck_link, read_link_status(directory, "max"));
    }
    return *device->address;
}

bool pci_read_device(const char *address, struct pci_device *device)
{
    AUTO_FREE char *path = sysfs_resolve_path("/sys/bus/pci/devices/%s", address);
    return path && pci_read_device_at_path(path, device);
}
