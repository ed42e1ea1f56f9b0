// The targets that this host's kernel serves: a directory, and an existing file or block device.
#include "storage/scratch.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "machine/buffer.h"
#include "machine/page_cache.h"
#include "storage/fuse_probe.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Only EINVAL means that O_DIRECT is unsupported; other errors count as supported.
static bool can_open_direct(const char *path, int flags)
{
    int fd = open(path, flags | O_DIRECT | O_CLOEXEC, 0600);
    return fd >= 0 ? close(fd) == 0 : errno != EINVAL;
}

// Finds the mount and the drives of target->fd.
[[nodiscard]] static bool probe_storage(struct storage_target *target, const char *path, bool allows_direct,
                                        struct error *err)
{
    struct stat status, source;
    fstat(target->fd, &status);
    target->path = realpath(path, nullptr) ?: xstrdup(path);
    dev_t device = status.st_rdev;
    if (!S_ISBLK(status.st_mode)) {
        target->mounts = mount_read_table();
        target->mount = mount_find_by_path(&target->mounts, path, err);
        if (!target->mount)
            return false;
        target->kind = target->mount->kind;
        target->drops_sync = mount_drops_sync(target->mount);
        // On Btrfs, st_dev is an anonymous device, so prefer the mount's source.
        const char *name = target->mount->source;
        bool on_device = *name == '/' && stat(name, &source) == 0 && S_ISBLK(source.st_mode);
        device = on_device ? source.st_rdev : status.st_dev;
    }
    target->drive = drive_read_info(device);
    bool uses_sector_size = target->drive.sector_size > 0 && (device == status.st_dev || !target->mount);
    if (allows_direct)
        target->direct_alignment = uses_sector_size ? target->drive.sector_size
                                   : target->mount ? mount_get_direct_alignment(target->mount, (int64_t)get_page_size())
                                                   : 4096;
    return true;
}

static void release_target(struct storage_target *target)
{
    scratch_close_directory(target->scratch, target->group);
    if (target->fd >= 0)
        close(target->fd);
    free(target->path);
    mount_free_table(&target->mounts);
    drive_free(&target->drive);
}

static int open_path_at(const struct storage_target *target, int directory_fd, const char *path, int flags,
                        bool is_scattered)
{
    if (!target->is_writable)
        flags &= O_DIRECT | O_NOFOLLOW;
    if (target->is_append_only && flags & O_CREAT)
        flags = (flags & ~O_ACCMODE) | O_WRONLY | O_TRUNC;
    int fd = openat(directory_fd, path, (target->scratch ? flags : flags & ~O_CREAT) | O_CLOEXEC, 0600);
    if (fd >= 0 && is_scattered)
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    return fd;
}

// Syncs the truncation, so that a timed sync does not include freeing the old blocks.
static bool truncate_file(int fd, int64_t size)
{
    bool was_empty = lseek(fd, 0, SEEK_END) == 0;
    return (was_empty || (ftruncate(fd, 0) == 0 && fsync(fd) == 0)) && (size == 0 || ftruncate(fd, size) == 0);
}

// Only clean pages can be evicted.
static bool evict_file(int fd, bool may_be_dirty)
{
    if (may_be_dirty && fdatasync(fd) != 0 && errno != EINVAL && errno != EROFS)
        return false;
    page_cache_evict_file(fd);
    return true;
}

static void describe_target(const struct storage_target *target, struct point *point)
{
    const struct mount *mount = target->mount ?: &(struct mount){.type = "block device"};
    point->path = text_intern(target->path);
    point->filesystem = (struct filesystem_record){
        .type = text_intern(mount->type),
        .kind = mount_get_kind_name(target->kind),
        .mount = text_intern(mount->mount_point),
        .source = text_intern(mount->source),
        .options = text_intern(mount->options),
        .drives = text_intern(target->drive.names),
        .model = text_intern(target->drive.model),
    };
    if (mount_get_caveat(target->kind))
        point_add_note(point, "%s is on %s", target->path, mount_get_caveat(target->kind));
}

#define POSIX_TARGET                                                                           \
    .release = release_target, .close = close, .truncate = truncate_file, .evict = evict_file, \
    .get_cached_fraction = page_cache_get_resident_fraction, .describe = describe_target

static bool is_directory_request(const char *, bool is_container)
{
    return is_container;
}

[[nodiscard]] static bool probe_directory(struct storage_target *target, const char *path, struct error *err)
{
    target->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (target->is_read_only) // O_DIRECT can be probed only by opening a file, so the worker reports its absence
        return target->fd >= 0 ? probe_storage(target, path, true, err)
                               : raise_usage_error(err, "cannot read the directory %s: %m", path);
    if (target->fd < 0 && errno == ENOTDIR)
        return raise_usage_error(err, "%s is not a directory; specify one, or read a file with --file", path);
    if (target->fd < 0)
        return raise_usage_error(err, "cannot open the directory %s: %m; specify an existing, writable directory",
                                 path);
    if (faccessat(target->fd, ".", W_OK | X_OK, 0) != 0)
        return raise_usage_error(
            err, "cannot write in %s: %m; specify a writable directory, or read a file with --file", path);
    return probe_storage(target, path, can_open_direct(path, O_TMPFILE | O_RDWR), err) &&
           (target->kind != MOUNT_PSEUDO ||
            raise_usage_error(err, "%s is on %s, which stores no files; specify another directory", path,
                              target->mount->type));
}

[[nodiscard]] static bool create_scratch(struct storage_target *target, const struct group *group, bool keep,
                                         struct error *err)
{
    target->group = group;
    target->scratch = (keep ? scratch_open_kept_directory : scratch_create_directory)(target, group, err);
    if (!target->scratch)
        return false;
    target->is_shared = target->scratch->shared;
    target->is_owner = target->scratch->marker_fd >= 0;
    if (target->kind == MOUNT_FUSE)
        fuse_probe_server(target, target->scratch->fd);
    target->drops_sync = group_reduce_max(group, target->drops_sync) > 0;
    target->is_append_only = group_reduce_max(group, target->is_append_only) > 0;
    return target->is_writable = true;
}

static int get_objects_fd(const struct storage_target *target)
{
    return target->scratch ? target->scratch->fd : target->fd;
}

// Hidden files, such as the scratch directory's marker, are not objects.
struct file_listing {
    const struct storage_target *target;
    target_visitor *visit;
};

static void visit_unless_hidden(int, const char *name, void *context)
{
    const struct file_listing *listing = context;
    if (name[0] != '.')
        listing->visit(listing->target, name);
}

static void list_files(const struct storage_target *target, const char *prefix, target_visitor *visit)
{
    scratch_visit_entries(get_objects_fd(target), prefix, visit_unless_hidden, &(struct file_listing){target, visit});
}

// A directory that is being walked, and its ancestors, by which a cycle of symbolic links is detected.
struct walked_directory {
    const char *prefix; // "", or its name within the target and a slash
    const struct walked_directory *parent;
    struct stat status;
};

[[nodiscard]] static bool walk_directory(const struct storage_target *target, struct walked_directory directory,
                                         target_walk_visitor *visit, void *context, struct error *err)
{
    int fd =
        openat(get_objects_fd(target), *directory.prefix ? directory.prefix : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd >= 0 && fstat(fd, &directory.status) == 0 ? fdopendir(fd) : nullptr;
    bool ok = stream || raise_usage_error(err, "cannot list %s/%s: %m", target->path, directory.prefix);
    bool is_cycle = false;
    for (const struct walked_directory *ancestor = directory.parent; ancestor; ancestor = ancestor->parent)
        is_cycle |=
            ancestor->status.st_dev == directory.status.st_dev && ancestor->status.st_ino == directory.status.st_ino;
    for (const struct dirent *entry; ok && !is_cycle && (entry = readdir(stream));) {
        struct stat status = {.st_mode = DTTOIF(entry->d_type)};
        if (entry->d_name[0] == '.' || text_equals(entry->d_name, "lost+found") ||
            ((entry->d_type == DT_UNKNOWN || entry->d_type == DT_LNK) && fstatat(fd, entry->d_name, &status, 0) != 0))
            continue;
        AUTO_FREE char *name = xasprintf("%s%s%s", directory.prefix, entry->d_name, S_ISDIR(status.st_mode) ? "/" : "");
        if (S_ISREG(status.st_mode))
            visit(context, name);
        ok = interrupt_check_signal(err) &&
             (!S_ISDIR(status.st_mode) ||
              walk_directory(target, (struct walked_directory){name, &directory}, visit, context, err));
    }
    if (stream)
        closedir(stream);
    else if (fd >= 0)
        close(fd);
    return ok;
}

[[nodiscard]] static bool walk_files(const struct storage_target *target, target_walk_visitor *visit, void *context,
                                     struct error *err)
{
    return walk_directory(target, (struct walked_directory){""}, visit, context, err);
}

static int64_t get_size_in_directory(const struct storage_target *target, const char *name)
{
    struct stat status;
    return fstatat(get_objects_fd(target), name, &status, 0) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

static void flush_directory(const struct storage_target *target)
{
    syncfs(target->fd);
}

static void remove_file(const struct storage_target *target, const char *name)
{
    if (target->scratch)
        scratch_remove_tree(target->scratch->fd, name);
}

static char *locate_in_directory(const struct storage_target *target, const char *name)
{
    return *name == '/' ? xstrdup(name)
                        : xasprintf("%s/%s", target->scratch ? target->scratch->path : target->path, name);
}

static int open_in_directory(const struct storage_target *target, const char *name, int flags, bool is_scattered)
{
    return open_path_at(target, get_objects_fd(target), name, flags | (target->is_read_only ? 0 : O_NOFOLLOW),
                        is_scattered);
}

const struct target_operations directory_target = {
    POSIX_TARGET,
    .accepts = is_directory_request,
    .probe = probe_directory,
    .create = create_scratch,
    .list = list_files,
    .remove = remove_file,
    .locate = locate_in_directory,
    .open = open_in_directory,
    .walk = walk_files,
    .get_size = get_size_in_directory,
    .flush = flush_directory,
};

static bool is_file_request(const char *, bool is_container)
{
    return !is_container;
}

[[nodiscard]] static bool probe_file(struct storage_target *target, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        return raise_usage_error(err, "%s is neither a file nor a block device; specify a directory without --file",
                                 path);
    target->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (target->fd < 0)
        return raise_usage_error(err, "cannot read %s: %m", path);
    target->size = lseek(target->fd, 0, SEEK_END);
    return probe_storage(target, path, can_open_direct(path, O_RDONLY), err);
}

static char *locate_file(const struct storage_target *target, const char *)
{
    return xstrdup(target->path);
}

static int open_file(const struct storage_target *target, const char *, int flags, bool is_scattered)
{
    return open_path_at(target, AT_FDCWD, target->path, flags, is_scattered);
}

const struct target_operations file_target = {
    POSIX_TARGET, .accepts = is_file_request, .probe = probe_file, .locate = locate_file, .open = open_file,
};
