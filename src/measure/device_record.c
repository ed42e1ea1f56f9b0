#include "measure/device_record.h"

#include "base/text.h"
#include "machine/device_path.h"
#include "machine/kfd.h"
#include "measure/point.h"

struct device_record device_create_record(const struct device *device)
{
    auto kfd_gpu = kfd_find_gpu(device->pci_address);
    return (struct device_record){
        .backend = backend_names[device->backend],
        .index = device->index,
        .name = text_intern(device->name),
        .kind = device->is_cpu ? DEVICE_KIND_CPU : DEVICE_KIND_GPU,
        .memory = device->memory_size,
        .address = *device->pci_address ? text_intern(device->pci_address) : nullptr,
        .numa = device_get_numa_node(device),
        .gpu_id = kfd_gpu.node >= 0 ? kfd_gpu.id : UNSET,
    };
}

void point_add_device(struct point *point, const struct device *device)
{
    *LIST_APPEND(&point->devices) = device_create_record(device);
    if (device->is_cpu && device->backend != BACKEND_HOST)
        point_add_note(point, "%s (%s) is not a GPU: its results measure host memory", device->label, device->name);
    if (device->is_busy)
        point_add_note(point, "other processes are using %s, which may reduce its measured performance", device->label);
}
