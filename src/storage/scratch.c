#include "storage/scratch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "machine/host.h"
#include "machine/launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#define SCRATCH_PREFIX ".iohop-scratch-"
#define MARKER_NAME ".iohop-marker"
#define NOTICE_NAME ".iohop-concurrent" // created by another run, and removed once seen

static struct scratch *active_scratch_list; // directories to remove at exit

static int open_directory_at(int parent_fd, const char *name)
{
    return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void scratch_visit_entries(int directory_fd, const char *prefix,
                           void (*visit)(int directory_fd, const char *name, void *context), void *context)
{
    int fd = open_directory_at(directory_fd, ".");
    DIR *stream = fd < 0 ? nullptr : fdopendir(fd);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        const char *name = entry->d_name;
        if (!strncmp(name, prefix, strlen(prefix)) && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            visit(directory_fd, name, context);
    }
    closedir(stream);
}

static void remove_unless_marker(int directory_fd, const char *name, void *)
{
    if (strcmp(name, MARKER_NAME) != 0)
        scratch_remove_tree(directory_fd, name);
}

void scratch_remove_tree(int directory_fd, const char *name)
{
    bool removed = unlinkat(directory_fd, name, 0) == 0 || unlinkat(directory_fd, name, AT_REMOVEDIR) == 0;
    int child_fd = removed ? -1 : open_directory_at(directory_fd, name);
    if (child_fd < 0)
        return;
    scratch_visit_entries(child_fd, "", remove_unless_marker, nullptr);
    unlinkat(child_fd, MARKER_NAME, 0); // last, so that a later run can finish an interrupted removal
    close(child_fd);
    unlinkat(directory_fd, name, AT_REMOVEDIR);
}

static char *format_marker_text(bool kept)
{
    return kept ? xstrdup("iohop data\n") : xasprintf("iohop scratch on %s\n", host_get_name());
}

// Returns the marker's descriptor if this user owns the directory and the marker has the expected text; otherwise -1.
static int open_matching_marker(int directory_fd, bool kept)
{
    struct stat status;
    if (fstat(directory_fd, &status) != 0 || status.st_uid != geteuid())
        return -1;
    constexpr int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int read_fd = openat(directory_fd, MARKER_NAME, O_RDONLY | flags);
    if (read_fd < 0)
        return -1;
    AUTO_FREE char *expected = format_marker_text(kept);
    char text[128] = "";
    bool matches = read(read_fd, text, sizeof text - 1) > 0 && !strcmp(text, expected);
    close(read_fd);
    // NFS locks only a descriptor that is open for writing, which an object store's mount cannot read from.
    return matches ? openat(directory_fd, MARKER_NAME, O_RDWR | flags) : -1;
}

static void remove_directory_if_stale(int parent_fd, const char *name, void *)
{
    int directory_fd = open_directory_at(parent_fd, name);
    if (directory_fd < 0)
        return;
    int marker_fd = open_matching_marker(directory_fd, false);
    bool is_stale = marker_fd >= 0 && flock(marker_fd, LOCK_EX | LOCK_NB) == 0;
    if (marker_fd >= 0)
        close(marker_fd); // first: NFS cannot remove a file that is open
    close(directory_fd);
    if (is_stale)
        scratch_remove_tree(parent_fd, name);
}

static const char *get_directory_name(const struct scratch *scratch)
{
    return strrchr(scratch->path, '/') + 1;
}

static void remove_owned_directory(struct scratch *scratch)
{
    LL_DELETE(active_scratch_list, scratch);
    if (scratch->marker_fd >= 0)
        close(scratch->marker_fd);
    scratch_remove_tree(scratch->parent_fd, get_directory_name(scratch));
    // A FUSE server releases closed files asynchronously, and may remove them only then.
    for (int retry = 0; retry < 20 && faccessat(scratch->parent_fd, get_directory_name(scratch), F_OK, 0) == 0;
         retry++) {
        clock_sleep_seconds(0.01);
        scratch_remove_tree(scratch->parent_fd, get_directory_name(scratch));
    }
    cleanup_cancel_process(scratch->cleanup);
}

[[gnu::destructor]] static void remove_active_directories()
{
    while (active_scratch_list)
        remove_owned_directory(active_scratch_list);
}

[[gnu::constructor]] static void register_quick_exit_cleanup()
{
    at_quick_exit(remove_active_directories);
}

// Locks the marker before writing it, so that no other process finds it valid and unlocked, which means stale.
[[nodiscard]] static bool create_marked_directory(struct scratch *scratch, struct error *err)
{
    if (mkdirat(scratch->parent_fd, get_directory_name(scratch), 0700) != 0)
        return raise_usage_error(err, "cannot create %s: %m", scratch->path);
    LL_PREPEND(active_scratch_list, scratch);
    scratch->fd = open_directory_at(scratch->parent_fd, get_directory_name(scratch));
    if (scratch->fd >= 0)
        scratch->marker_fd = openat(scratch->fd, MARKER_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (scratch->marker_fd >= 0)
        flock(scratch->marker_fd, LOCK_EX);
    AUTO_FREE char *text = format_marker_text(scratch->kept);
    if (scratch->marker_fd < 0 || dprintf(scratch->marker_fd, "%s", text) < 0)
        return raise_usage_error(err, "cannot write in %s: %m", scratch->path);
    close(dup(scratch->marker_fd)); // a network file system publishes the text on close
    if (scratch->kept)
        LL_DELETE(active_scratch_list, scratch);
    return true;
}

// Succeeds with a negative scratch->fd if the directory does not exist.
[[nodiscard]] static bool lock_kept_directory(struct scratch *scratch, struct error *err)
{
    scratch->fd = open_directory_at(scratch->parent_fd, KEPT_DIRECTORY);
    if (scratch->fd < 0 && errno == ENOENT)
        return true;
    scratch->marker_fd = scratch->fd < 0 ? -1 : open_matching_marker(scratch->fd, true);
    if (scratch->marker_fd < 0)
        return raise_usage_error(err, "%s exists and was not created by iohop for this user; move it, or omit --keep",
                                 scratch->path);
    if (flock(scratch->marker_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return raise_usage_error(err, "another iohop is using %s; wait for it to exit, or omit --keep", scratch->path);
    return true;
}

[[nodiscard]] static bool acquire_directory(struct scratch *scratch, struct error *err)
{
    if (scratch->kept)
        return lock_kept_directory(scratch, err) && (scratch->fd >= 0 || create_marked_directory(scratch, err));
    scratch_visit_entries(scratch->parent_fd, SCRATCH_PREFIX, remove_directory_if_stale, nullptr);
    return create_marked_directory(scratch, err);
}

// The lock of another host's or user's directory cannot be tested, so it counts as in use if it changed recently.
static bool is_directory_in_use(int parent_fd, int directory_fd, const char *name)
{
    constexpr int MAX_IDLE_SECONDS = 600;
    bool kept = !strcmp(name, KEPT_DIRECTORY);
    int marker_fd = directory_fd < 0 ? -1 : open_matching_marker(directory_fd, kept);
    struct stat status;
    if (marker_fd < 0)
        return !kept && fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
               time(nullptr) - status.st_mtime < MAX_IDLE_SECONDS;
    bool is_locked = flock(marker_fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(marker_fd);
    return is_locked;
}

static void notify_concurrent_run(int parent_fd, const char *name, void *context)
{
    struct scratch *scratch = context;
    bool is_own = !strcmp(name, get_directory_name(scratch));
    for (const struct scratch *own = active_scratch_list; own; own = own->next)
        is_own |= !strcmp(name, get_directory_name(own));
    if (is_own)
        return;
    int directory_fd = open_directory_at(parent_fd, name);
    bool is_in_use = is_directory_in_use(parent_fd, directory_fd, name);
    scratch->has_concurrent_run |= is_in_use;
    if (directory_fd < 0)
        return;
    // Creating only a missing notice lets the modification time of a dead run's directory age.
    if (is_in_use && faccessat(directory_fd, MARKER_NAME, F_OK, 0) == 0)
        mkdirat(directory_fd, NOTICE_NAME, 0700);
    close(directory_fd);
}

static void find_concurrent_runs(struct scratch *scratch)
{
    scratch->has_concurrent_run = false;
    scratch_visit_entries(scratch->parent_fd, SCRATCH_PREFIX, notify_concurrent_run, scratch);
    notify_concurrent_run(scratch->parent_fd, KEPT_DIRECTORY, scratch);
}

bool scratch_poll_concurrent_runs(struct scratch *scratch)
{
    if (!scratch->detects_concurrent_runs)
        return false;
    futimens(scratch->fd, nullptr); // shows other hosts that the directory is in use
    bool overlapped = unlinkat(scratch->fd, NOTICE_NAME, AT_REMOVEDIR) == 0 || scratch->has_concurrent_run;
    if (overlapped)
        find_concurrent_runs(scratch);
    return overlapped;
}

// A client caches a failed lookup, but an exclusive creation always asks the server, and replaces that entry.
static void refresh_cached_lookup(const struct scratch *scratch)
{
    if (mkdirat(scratch->parent_fd, get_directory_name(scratch), 0700) == 0)
        unlinkat(scratch->parent_fd, get_directory_name(scratch), AT_REMOVEDIR);
}

static struct scratch *allocate_scratch(const struct storage_target *target, const char *name, bool kept)
{
    struct scratch *scratch = xcalloc(1, sizeof *scratch);
    const char *parent_path = strcmp(target->path, "/") == 0 ? "" : target->path;
    *scratch = (struct scratch){xasprintf("%s/%s", parent_path, name), -1, .parent_fd = target->fd, .marker_fd = -1,
                                .kept = kept};
    return scratch;
}

// Rank 0 creates the directory. A host on which it is not visible has a separate file system, and creates its own.
[[nodiscard]] static struct scratch *set_up_directory_on_group(struct scratch *scratch, const struct group *group,
                                                               struct error *err)
{
    bool ok = group_reduce_status(group, group->rank != 0 || acquire_directory(scratch, err), err);
    // Test visibility with a uniquely named probe, since a kept directory has the same name on every host.
    uint64_t probe_id = ok && group->node_count > 1 ? random_get_entropy() : 0;
    group_broadcast_bytes(group, &probe_id, sizeof probe_id, 0);
    AUTO_FREE char *probe_path = xasprintf("%s/.probe-%016" PRIx64, get_directory_name(scratch), probe_id);
    if (probe_id && group->rank == 0)
        mkdirat(scratch->parent_fd, probe_path, 0700);
    else if (probe_id && scratch->kept && group->local_rank == 0)
        refresh_cached_lookup(scratch);
    group_wait_at_barrier(group);
    bool visible = !probe_id || faccessat(scratch->parent_fd, probe_path, F_OK, 0) == 0;
    scratch->shared = group_reduce_min(group, visible) > 0;
    if (probe_id && group->rank == 0)
        unlinkat(scratch->parent_fd, probe_path, AT_REMOVEDIR);

    ok = ok && group_reduce_status(group, visible || group->local_rank != 0 || acquire_directory(scratch, err), err);
    if (group->size > 1 && scratch->marker_fd >= 0 && !scratch->kept)
        scratch->cleanup = cleanup_start_process(scratch->path);
    // Parts of one job may use a directory at the same time on purpose.
    scratch->detects_concurrent_runs = ok && scratch->marker_fd >= 0 && group->size >= launcher_detect().size;
    if (scratch->detects_concurrent_runs)
        find_concurrent_runs(scratch);
    if (ok && scratch->fd < 0)
        scratch->fd = open_directory_at(scratch->parent_fd, get_directory_name(scratch));
    if (ok &&
        group_reduce_status(group, scratch->fd >= 0 || raise_error(err, "cannot open %s: %m", scratch->path), err))
        return scratch;
    scratch_close_directory(scratch, group);
    return nullptr;
}

struct scratch *scratch_create_directory(const struct storage_target *target, const struct group *group,
                                         struct error *err)
{
    uint64_t unique_id = random_get_entropy();
    group_broadcast_bytes(group, &unique_id, sizeof unique_id, 0);
    AUTO_FREE char *name = xasprintf(SCRATCH_PREFIX "%016" PRIx64, unique_id);
    return set_up_directory_on_group(allocate_scratch(target, name, false), group, err);
}

struct scratch *scratch_open_kept_directory(const struct storage_target *target, const struct group *group,
                                            struct error *err)
{
    return set_up_directory_on_group(allocate_scratch(target, KEPT_DIRECTORY, true), group, err);
}

bool scratch_validate_kept_directory(const struct storage_target *target, struct error *err)
{
    struct scratch *scratch = allocate_scratch(target, KEPT_DIRECTORY, true);
    bool ok = lock_kept_directory(scratch, err);
    scratch_close_directory(scratch, &group_singleton);
    return ok;
}

void scratch_close_directory(struct scratch *scratch, const struct group *group)
{
    if (!scratch)
        return;
    if (scratch->fd >= 0)
        close(scratch->fd);
    group_wait_at_barrier(group);
    const struct scratch *owned;
    LL_SEARCH_SCALAR(active_scratch_list, owned, path, scratch->path);
    if (owned)
        remove_owned_directory(scratch);
    else if (scratch->marker_fd >= 0)
        close(scratch->marker_fd);
    free(scratch->path);
    free(scratch);
}

bool scratch_detect_sharing(const struct storage_target *target, const struct group *group, bool *is_shared,
                            struct error *err)
{
    struct scratch *scratch = scratch_create_directory(target, group, err);
    if (!scratch)
        return false;
    *is_shared = scratch->shared;
    scratch_close_directory(scratch, group);
    return true;
}
