// Enumerates and opens devices.
#include "machine/device.h"

#include "base/text.h"
#include "machine/driver_timeout.h"
#include "machine/host.h"
#include "machine/plugin.h"
#include "machine/sysfs.h"

#include <ctype.h>
#include <inttypes.h>

const char *const backend_names[] = {"cuda", "hip", "opencl", "host", nullptr};

// Each backend is enumerated once, and the result is cached.
static struct backend_enumeration {
    const struct device_operations *operations;
    struct device_list devices;
    bool is_attempted, ok;
    struct error err;
} enumerations[BACKEND_HOST + 1];

[[nodiscard]] static bool enumerate_driver_devices(void *context, struct error *err)
{
    struct backend_enumeration *enumeration = context;
    return enumeration->operations->list_devices(&enumeration->devices.entries, &enumeration->devices.count, err) &&
           (enumeration->devices.count > 0 || raise_usage_error(err, "the driver reports no device"));
}

static const struct backend_enumeration *get_backend_enumeration(enum device_backend backend)
{
    struct backend_enumeration *enumeration = &enumerations[backend];
    if (enumeration->is_attempted)
        return enumeration;
    enumeration->is_attempted = true;
    enumeration->devices.backend = backend;
    enumeration->operations = backend == BACKEND_HOST
                                  ? &host_device_operations
                                  : plugin_load_symbol(backend_names[backend], "iohop_device", &enumeration->err);
    enumeration->ok =
        enumeration->operations && driver_run_with_timeout("starting the driver", host_get_name(),
                                                           enumerate_driver_devices, enumeration, &enumeration->err);
    for (size_t i = 0; enumeration->ok && i < enumeration->devices.count; i++) {
        struct device *device = &enumeration->devices.entries[i];
        device->backend = backend;
        const char *kind = backend == BACKEND_HOST ? "node" : device->is_cpu ? "CPU device" : "GPU";
        device->label = text_intern_format("%s %d", kind, device->index);
        device->operations = enumeration->operations;
        for (char *cursor = device->pci_address; *cursor; cursor++)
            *cursor = (char)tolower((unsigned char)*cursor);
    }
    return enumeration;
}

// A backend lists its GPUs before its CPUs.
[[nodiscard]] static bool list_first_available_gpus(struct device_list *devices, struct error *err)
{
    AUTO_FREE char *reasons = nullptr;
    enum error_code code = ERROR_UNAVAILABLE;
    for (enum device_backend backend = 0; backend < BACKEND_HOST; backend++) {
        const struct backend_enumeration *enumeration = get_backend_enumeration(backend);
        *devices = enumeration->devices;
        while (enumeration->ok && devices->count > 0 && devices->entries[devices->count - 1].is_cpu)
            devices->count--;
        if (enumeration->ok && devices->count > 0)
            return true;
        if (enumeration->err.code == ERROR_FAILED)
            code = ERROR_FAILED;
        text_append(&reasons, "; ", "%s: %s", backend_names[backend],
                    enumeration->ok ? "only CPU devices, which need --backend opencl" : enumeration->err.message);
    }
    error_set(err, code, "no GPU found (%s)", reasons);
    return false;
}

bool device_list_for_backend(enum device_backend backend, struct device_list *devices, struct error *err)
{
    if (backend == BACKEND_UNSET)
        return list_first_available_gpus(devices, err);
    const struct backend_enumeration *enumeration = get_backend_enumeration(backend);
    *devices = enumeration->devices;
    if (!enumeration->ok)
        error_set(err, enumeration->err.code, "no GPU found with backend %s: %s", backend_names[backend],
                  enumeration->err.message);
    return enumeration->ok || error_mark_unavailable(err);
}

struct device *device_find_by_index(const struct device_list *devices, int64_t index, struct error *err)
{
    AUTO_FREE char *valid_indices = nullptr;
    for (size_t i = 0; i < devices->count; i++) {
        if (index == UNSET || devices->entries[i].index == index)
            return &devices->entries[i];
        text_append(&valid_indices, ",", "%d", devices->entries[i].index);
    }
    raise_unavailable_error(err, "there is no %s %" PRId64 "; the valid indices for backend %s are %s",
                            devices->backend == BACKEND_HOST ? "NUMA node" : "GPU", index,
                            backend_names[devices->backend], valid_indices);
    return nullptr;
}

struct device *device_resolve_params(struct device_params *params, struct error *err)
{
    struct device_list devices;
    struct device *device = device_list_for_backend(params->backend, &devices, err)
                                ? device_find_by_index(&devices, params->gpu, err)
                                : nullptr;
    if (device)
        *params = (struct device_params){device->backend, device->index};
    return device;
}

[[nodiscard]] static bool open_device_in_driver(void *context, struct error *err)
{
    struct device *device = context;
    // AMD's driver reports utilization. Before the first copy, all of it is due to other processes.
    device->is_busy = sysfs_read_integer(0, "/sys/bus/pci/devices/%s/gpu_busy_percent", device->pci_address) > 20;
    if (!device->operations->open_device(device, err)) {
        device->is_busy |= error_is_rejection(err); // another process has exclusive use, or its memory is exhausted
        return false;
    }
    // This process's context and the driver's reserved memory account for up to 1 GiB.
    device->is_busy |= device->used_bytes > MAX(2 * GIB, device->memory_size / 20);
    return true;
}

bool device_open(struct device *device, struct error *err)
{
    if (device->has_timed_out)
        return raise_error(err, "%s is unusable after a timeout", device->label);
    if (!device->is_open &&
        !driver_run_with_timeout("creating a context", device->label, open_device_in_driver, device, err)) {
        error_add_prefix(err, "cannot open %s", device->label);
        return false;
    }
    return device->is_open = true;
}

bool device_make_current(struct device *device, struct error *err)
{
    return !device->operations->make_current || device->operations->make_current(device, err);
}
