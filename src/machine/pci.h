// PCI devices and the bandwidth of their links.
#pragma once

constexpr int PCI_ADDRESS_SIZE = 20;

struct pci_link {
    double gigatransfers_per_s; // per lane; 0 if unknown
    int lane_count;
};

struct pci_device {
    char address[PCI_ADDRESS_SIZE]; // "0000:3b:00.0"
    unsigned class, vendor, device;
    int numa_node;                   // -1 if unknown
    struct pci_link link, max_link;  // the device's own link: as currently trained, and its maximum
    struct pci_link bottleneck_link; // the slowest link on the path to the root, as currently trained
    char bottleneck_address[PCI_ADDRESS_SIZE];
    struct pci_link max_bottleneck_link; // the slowest link on that path, with every link at its maximum
};

// Returns false if there is no such device. `address` is in lowercase, as in sysfs.
bool pci_read_device(const char *address, struct pci_device *device);

// Reads the last PCI device in the resolved sysfs `path`. Returns false if the path contains none.
bool pci_read_device_at_path(const char *path, struct pci_device *device);

// Returns bytes per second in each direction, net of line encoding; 0 if unknown.
double pci_get_link_ceiling(struct pci_link link);

// For example, "Gen4 x16". The caller frees the result.
char *pci_format_link(struct pci_link link);

// Returns "GPU", "NVMe" and so on for storage, network and accelerator devices; otherwise null.
const char *pci_get_class_name(const struct pci_device *device);
