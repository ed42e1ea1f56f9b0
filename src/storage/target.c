#include "storage/target.h"

#include "machine/host.h"
#include "storage/scratch.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

// The first row that accepts a path serves it.
#define TARGET_ROWS(ROW) \
    ROW(file_target)     \
    ROW(directory_target)

#define DECLARE_TARGET(name) extern const struct target_operations name;
#define TARGET_ADDRESS(name) &(name),
TARGET_ROWS(DECLARE_TARGET)
static const struct target_operations *const implementations[] = {TARGET_ROWS(TARGET_ADDRESS)};

// Each worker needs a few descriptors, and the soft limit is often 1024.
static void raise_descriptor_limit()
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

[[nodiscard]] static struct storage_target *open_target(const char *path, bool is_container, bool is_read_only,
                                                        struct error *err)
{
    raise_descriptor_limit();
    const struct target_operations *const *operations = implementations;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the last two rows together accept every path
    while (!(*operations)->accepts(path, is_container))
        operations++;
    struct storage_target *target = xcalloc(1, sizeof *target);
    *target = (struct storage_target){*operations, .is_read_only = is_read_only, .fd = -1, .drive.interrupt_cpu = -1};
    if (target->operations->probe(target, path, err))
        return target;
    target_close(target);
    return nullptr;
}

struct storage_target *target_open_directory(const char *path, struct error *err)
{
    return open_target(path, true, false, err);
}

struct storage_target *target_open_existing_directory(const char *path, struct error *err)
{
    return open_target(path, true, true, err);
}

struct storage_target *target_open_file(const char *path, struct error *err)
{
    return open_target(path, false, true, err);
}

void target_close(struct storage_target *target)
{
    if (target)
        target->operations->release(target);
    free(target);
}

void target_label_dropped_sync(const struct storage_target *target, struct point *point)
{
    if (!target->drops_sync)
        return;
    point->cached = optional_bool_from(true);
    point_add_note(point, "unsynced: the %s mount of %s ignores syncs%s, so changes may have reached only a cache",
                   target->mount->type, target->path, target->kind == MOUNT_OVERLAY ? " because it is volatile" : "");
}

void target_note_concurrent_run(const struct storage_target *target, struct point *point)
{
    if (target->scratch && scratch_poll_concurrent_runs(target->scratch))
        point_add_note(point, "another iohop was running in %s, so the two shared its throughput", target->path);
}

int64_t target_get_free_bytes(const struct storage_target *target)
{
    struct statvfs status;
    bool has_size = fstatvfs(target->fd, &status) == 0 && status.f_blocks > 0; // ramfs has no size
    int64_t free_bytes = has_size ? (int64_t)(status.f_bavail * status.f_frsize) : INT64_MAX;
    return target->kind == MOUNT_MEMORY ? MIN(free_bytes, host_get_available_memory()) : free_bytes;
}
