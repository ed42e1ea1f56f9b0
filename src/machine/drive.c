#include "machine/drive.h"

#include "base/text.h"
#include "machine/pci.h"
#include "machine/sysfs.h"

#include <libgen.h>
#include <string.h>
#include <sys/sysmacros.h>

struct drive_scan {
    struct drive drive;
    char *counted_links; // PCI addresses; drives may share a controller or a switch
    bool has_unknown_link;
};

// Returns the CPU with the highest count for any MSI interrupt of the device, or -1.
static int find_busiest_irq_cpu(const char *pci_address)
{
    char **irqs = sysfs_list_directory("/sys/bus/pci/devices/%s/msi_irqs", pci_address);
    int busiest_cpu = -1;
    uint64_t max_count = 0;
    for (char **irq = irqs; *irq; irq++) {
        AUTO_FREE char *counts = sysfs_read_line("/sys/kernel/irq/%s/per_cpu_count", *irq);
        char *rest = counts;
        for (int cpu = 0; rest; cpu++) {
            uint64_t count = strtoull(strsep(&rest, ","), nullptr, 10);
            busiest_cpu = count > max_count ? cpu : busiest_cpu;
            max_count = MAX(max_count, count);
        }
    }
    sysfs_free_names(irqs);
    return busiest_cpu;
}

static void add_drive(struct drive_scan *scan, const char *directory)
{
    struct drive *drive = &scan->drive;
    struct pci_device pci;
    bool on_pci = pci_read_device_at_path(directory, &pci), is_first = !drive->names;
    AUTO_FREE char *second_queue = sysfs_resolve_path("%s/mq/1", directory);
    drive->interrupt_cpu = is_first && on_pci && !second_queue ? find_busiest_irq_cpu(pci.address) : -1;
    if (is_first)
        drive->model = sysfs_read_line("%s/device/model", directory);
    text_append(&drive->names, ",", "%s", strrchr(directory, '/') + 1);

    if (!*pci.bottleneck_address) {
        scan->has_unknown_link = true;
    } else if (!scan->counted_links || !strstr(scan->counted_links, pci.bottleneck_address)) {
        text_append(&scan->counted_links, " ", "%s", pci.bottleneck_address);
        drive->ceiling += pci_get_link_ceiling(pci.bottleneck_link);
    }
}

// `link` is a sysfs link to a disk or a partition. The outermost device sets the sector size.
static void scan_underlying_drives(struct drive_scan *scan, const char *link, bool is_outermost)
{
    AUTO_FREE char *directory = sysfs_resolve_path("%s", link);
    if (!directory)
        return;
    if (sysfs_read_integer(0, "%s/partition", directory) > 0)
        dirname(directory);
    if (is_outermost)
        scan->drive.sector_size = (int)sysfs_read_integer(0, "%s/queue/logical_block_size", directory);
    char **slave_names = sysfs_list_directory("%s/slaves", directory);
    if (!*slave_names)
        add_drive(scan, directory);
    for (char **name = slave_names; *name; name++) {
        AUTO_FREE char *slave_link = xasprintf("%s/slaves/%s", directory, *name);
        scan_underlying_drives(scan, slave_link, false);
    }
    sysfs_free_names(slave_names);
}

struct drive drive_read_info(dev_t device)
{
    struct drive_scan scan = {.drive.interrupt_cpu = -1};
    AUTO_FREE char *link = xasprintf("/sys/dev/block/%u:%u", major(device), minor(device));
    scan_underlying_drives(&scan, link, true);
    if (scan.has_unknown_link)
        scan.drive.ceiling = 0;
    free(scan.counted_links);
    return scan.drive;
}

void drive_free(struct drive *drive)
{
    free(drive->names);
    free(drive->model);
    *drive = (struct drive){};
}
