#include "storage/gds_route.h"

#include "base/text.h"
#include "machine/driver_timeout.h"
#include "machine/plugin.h"
#include "machine/sysfs.h"

#include <string.h>

// cuFile's state is process-wide.
static struct {
    const struct gds_operations *operations;
    bool started, counting;
    struct error start_error; // opening the driver is attempted only once
    struct gds_route_counts counts;
} gds;

const struct gds_operations *gds_load_plugin(struct error *err)
{
    if (!gds.operations) {
        setenv("CUFILE_LOGFILE_PATH", "/dev/null", 0); // otherwise cuFile creates ./cufile.log
        gds.operations = plugin_load_symbol("cufile", "iohop_gds", err);
    }
    return gds.operations;
}

[[nodiscard]] static bool open_cufile_driver(void *device, struct error *err)
{
    return device_make_current(device, err) && gds.operations->open_driver(err);
}

bool gds_route_start_counting(struct device *device, struct error *err)
{
    if (!gds.started && gds.start_error.code == ERROR_NONE) {
        gds.started =
            driver_run_with_timeout("cuFileDriverOpen", device->label, open_cufile_driver, device, &gds.start_error);
        error_add_prefix(&gds.start_error, "cannot start cuFile (CUFILE_LOGFILE_PATH=FILE keeps its log)");
    }
    gds.counts = (struct gds_route_counts){};
    gds.counting = gds.started && gds.operations->set_counting;
    if (gds.counting)
        gds.operations->set_counting(true);
    if (!gds.started)
        *err = gds.start_error;
    return gds.started;
}

void gds_route_poll_counts()
{
    if (gds.counting)
        gds.operations->read_counts(&gds.counts);
    if (gds.counts.nvidia_fs + gds.counts.p2pdma + gds.counts.posix > 0)
        gds_route_stop_counting();
}

void gds_route_stop_counting()
{
    if (gds.counting)
        gds.operations->set_counting(false);
    gds.counting = false;
}

static const char *get_route_name(struct gds_route_counts counts)
{
    int route_count = (counts.nvidia_fs > 0) + (counts.p2pdma > 0) + (counts.posix > 0);
    return route_count == 0   ? "unknown"
           : route_count > 1  ? GDS_ROUTE_MIXED
           : counts.posix > 0 ? GDS_ROUTE_COMPATIBILITY
           : counts.p2pdma    ? "p2pdma"
                              : "nvidia-fs";
}

static bool is_gds_filesystem_type(const char *type)
{
    static const char *const types[] = {"ext4", "xfs",    "nfs",    "nfs4",    "lustre",
                                        "gpfs", "wekafs", "beegfs", "scatefs", "virtiofs"};
    bool supported = !type;
    for (size_t i = 0; !supported && i < COUNT_OF(types); i++)
        supported = !strcmp(type, types[i]);
    return supported;
}

// Lists the detectable causes of a fallback to compatibility mode, or returns null if there are none.
static char *list_fallback_causes(const struct io_params *params, const char *type)
{
    AUTO_FREE char *module_version = sysfs_read_line("/proc/driver/nvidia-fs/version");
    AUTO_FREE char *udev = sysfs_resolve_path("/run/udev");
    char *list = nullptr;
    if (!strcasecmp(getenv("CUFILE_FORCE_COMPAT_MODE") ?: "", "true"))
        text_append(&list, "; ", "CUFILE_FORCE_COMPAT_MODE is set");
    if (params->cache != CACHE_DIRECT)
        text_append(&list, "; ", "the file is not opened for direct I/O");
    if (!is_gds_filesystem_type(type))
        text_append(&list, "; ", "cuFile has no direct path on %s", type);
    if (!module_version)
        text_append(&list, "; ", "the nvidia-fs module is not loaded (only NVMe with P2PDMA works without it)");
    if (!udev)
        text_append(&list, "; ", "/run/udev is missing, as in a container");
    return list;
}

void gds_route_record_details(const struct io_params *params, const struct group *group, struct point *point)
{
    gds_route_poll_counts();
    struct gds_route_counts counts = gds.counts;
    bool any_route_unknown = group_reduce_max(group, counts.nvidia_fs + counts.p2pdma + counts.posix == 0) > 0;
    group_reduce_values(group, &counts, sizeof counts / sizeof(uint64_t), REDUCE_SUM_UINT64);
    if (any_route_unknown && counts.posix == 0)
        counts = (struct gds_route_counts){};
    uint64_t direct_count = counts.nvidia_fs + counts.p2pdma;
    point->route = get_route_name(counts);
    point->registered_buffers = optional_bool_from(!params->unregistered);
    point->gds = optional_bool_from(direct_count > 0 && counts.posix == 0);

    AUTO_FREE char *fallback_causes = list_fallback_causes(params, point->filesystem.type);
    if (counts.posix > 0)
        point_add_note(point,
                       "%s went through host memory, in cuFile's compatibility mode, which is not "
                       "GPUDirect Storage: %s",
                       direct_count > 0 ? "some of the data" : "the data",
                       fallback_causes ?: "no cause was detected; see gdscheck -p");
    else if (direct_count == 0)
        point_add_note(point,
                       "cuFile did not report its route (versions before 1.15 never do), so this may not "
                       "be GPUDirect Storage; CUFILE_ALLOW_COMPAT_MODE=false disables the fallback%s%s",
                       fallback_causes ? ". Possible causes of a fallback: " : "", fallback_causes ?: "");
    if (counts.unaligned > 0)
        point_add_note(point, "cuFile staged unaligned requests; make --size a multiple of 4K");
}
