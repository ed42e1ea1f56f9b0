#include "advice/whatif/replay_target.h"

#include "advice/whatif/installation.h"
#include "base/option.h"
#include "base/text.h"
#include "machine/buffer.h"
#include "machine/host.h"
#include "machine/sysfs.h"
#include "storage/target.h"

#include <libgen.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

// Whether the profile records an unlink or rmdir of `directory`.
static bool is_removed_by_program(const struct profile *profile, const char *directory)
{
    for (size_t i = 0; i < profile->record_count; i++)
        if (record_get_counter(&profile->records[i], COUNTER_UNLINKS) > 0 &&
            !strcmp(profile->files[profile->records[i].file].path, directory))
            return true;
    return false;
}

// If the directory never existed for the program, or the program removed it, returns its nearest existing ancestor.
static const char *find_recorded_directory(const struct finding *finding)
{
    AUTO_FREE char *directory = xstrdup(finding->directory ?: "");
    while (access(directory, F_OK) != 0 && strrchr(directory, '/') > directory &&
           (finding->is_path_missing || is_removed_by_program(finding->analysis->profile, directory)))
        dirname(directory);
    return text_intern(directory);
}

static bool is_recorded_mount(const struct profile_mount *recorded, const struct mount *mount)
{
    return recorded && !strcmp(recorded->path, mount->mount_point) && !strcmp(recorded->type, mount->type);
}

static double read_dirty_cache_limit()
{
    AUTO_FREE char *pages = sysfs_read_field("nr_dirty_threshold", "/proc/vmstat");
    return fmin(pages ? strtod(pages, nullptr) * (double)get_page_size() : INFINITY,
                (double)host_get_available_memory());
}

static bool is_in_installation(const char *directory)
{
    AUTO_FREE char *path = realpath(directory, nullptr);
    return path && installation_contains_directory(path);
}

static bool is_scratch_candidate(const char *directory, dev_t device)
{
    struct stat status;
    return stat(directory, &status) == 0 && status.st_dev == device && access(directory, W_OK) == 0 &&
           !is_in_installation(directory);
}

const char *replay_target_find_scratch_directory(const char *directory, struct error *err)
{
    struct stat status;
    // Anonymized logs have relative or root-level paths, and "/" would exist on any host.
    if (*directory != '/' || !directory[strspn(directory, "/")]) {
        raise_usage_error(err, "the profile does not record the directory of these files; specify one with --dir");
        return nullptr;
    }
    if (stat(directory, &status) != 0) {
        raise_usage_error(
            err, "%s does not exist here; run on the host that recorded the profile, or specify a directory with --dir",
            directory);
        return nullptr;
    }
    AUTO_FREE char *working_directory = get_current_dir_name();
    for (const char *const *candidate = CHOICES(directory, working_directory ?: "", getenv("TMPDIR") ?: "", "/var/tmp",
                                                "/tmp", getenv("HOME") ?: "");
         *candidate; candidate++)
        if (is_scratch_candidate(*candidate, status.st_dev))
            return text_intern(*candidate);
    AUTO_FREE char *ancestor = xstrdup(directory);
    while (strrchr(ancestor, '/') > ancestor)
        if (is_scratch_candidate(dirname(ancestor), status.st_dev))
            return text_intern(ancestor);
    raise_usage_error(err,
                      "%s is %s, and a trial needs scratch files; specify a writable directory on the same file "
                      "system with --dir",
                      directory, is_in_installation(directory) ? "part of a software installation" : "read-only here");
    return nullptr;
}

bool replay_target_validate_requested_directory(const char *directory, struct error *err)
{
    if (is_in_installation(directory))
        return raise_usage_error(err, "--dir %s is part of a software installation, where trials never run", directory);
    struct storage_target *target = target_open_directory(directory, err);
    bool is_usable = target;
    target_close(target);
    return is_usable;
}

bool replay_target_select(const struct finding *finding, const char *requested_directory, const struct group *world,
                          struct replay_target *replay_target, struct error *err)
{
    replay_target->directory =
        requested_directory ?: replay_target_find_scratch_directory(find_recorded_directory(finding), err);
    struct storage_target *target =
        replay_target->directory ? target_open_directory(replay_target->directory, err) : nullptr;
    bool ok = group_reduce_status(world, target, err);
    if (ok && target) {
        // Uses a quarter of the free space, since a nearly full file system is slower and starts writeback earlier.
        replay_target->max_bytes =
            group_reduce_min(world, fmin((double)target_get_free_bytes(target) / 4, 4.0 * GIB * world->node_count));
        replay_target->is_recorded_mount =
            group_reduce_min(world, is_recorded_mount(finding->mount, target->mount)) > 0;
        replay_target->caveat = target->kind == MOUNT_LOCAL ? nullptr : mount_get_caveat(target->kind);
        replay_target->dirty_limit_bytes =
            group_reduce_min(world, target->kind == MOUNT_MEMORY ? INFINITY : read_dirty_cache_limit()) *
            world->node_count;
    }
    target_close(target);
    return ok;
}
