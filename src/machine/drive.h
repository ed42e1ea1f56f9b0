// The physical drives underlying a block device.
#pragma once

#include <sys/types.h>

struct drive {
    char *names;       // such as "nvme0n1,nvme1n1"; null if there are none
    char *model;       // of the first drive, or null
    double ceiling;    // total bandwidth of their PCIe links, in bytes per second; 0 if unknown
    int sector_size;   // the alignment that O_DIRECT requires; 0 if unknown
    int interrupt_cpu; // the CPU that handles a single-queue drive's completions; -1 for other drives
};

// Resolves `device` through partitions, RAID and the device mapper to its drives.
struct drive drive_read_info(dev_t device);
void drive_free(struct drive *drive);
