#include "profile/native/live_directory.h"

#include "base/clock.h"
#include "base/memory.h"
#include "machine/sysfs.h"
#include "profile/native/archive.h"
#include "profile/native/job.h"
#include "profile/native/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A supervisor updates its spool's modification time every second. The age allows for clock skew between nodes.
constexpr int MAX_HEARTBEAT_AGE_S = 300;
constexpr double HEARTBEAT_TIMEOUT_S = 4;
constexpr int MAX_CREATE_ATTEMPTS = 5;

char *live_resolve_descriptor(int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char *path = realpath(link, nullptr);
    struct stat by_path, by_fd;
    if (path && !stat(path, &by_path) && !fstat(fd, &by_fd) && by_path.st_ino == by_fd.st_ino)
        return path;
    free(path);
    return nullptr;
}

void live_create_directories(const char *directory)
{
    AUTO_FREE char *path = xstrdup(directory);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    mkdir(path, 0777);
}

static bool read_file_header(const char *path, void *header, const char *magic, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_valid = job_refresh_file_size(fd) > 0 && header_read_and_validate(fd, header, magic, size);
    close(fd);
    return is_valid;
}

uint64_t live_identify_profile(const char *path)
{
    struct profile_header header;
    struct stat status;
    if (read_file_header(path, &header, PROFILE_MAGIC, sizeof header))
        return header.job.key;
    return stat(path, &status) || !status.st_size
               ? 0
               : module_compute_fingerprint(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

static bool has_spool_key(const char *path, uint64_t key)
{
    AUTO_FREE char *prefix = xasprintf("%016" PRIx64 "-", key);
    return !strncmp(basename(path), prefix, strlen(prefix));
}

static int64_t read_heartbeat_ns(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_MTIME, &status)
               ? 0
               : status.stx_mtime.tv_sec * INT64_C(1000000000) + status.stx_mtime.tv_nsec;
}

static bool is_spool_in_use(const char *path, uint64_t start_ns, int64_t heartbeat_ns)
{
    struct spool_header header;
    if (!read_file_header(path, &header, SPOOL_MAGIC, sizeof header))
        return false;
    header.original_path[sizeof header.original_path - 1] = '\0';
    int fd =
        spool_is_local(&header) ? open(*header.original_path ? header.original_path : path, O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0) {
        bool is_locked = spool_is_locked(fd);
        close(fd);
        return is_locked;
    }
    if (time(nullptr) - heartbeat_ns / 1000000000 > MAX_HEARTBEAT_AGE_S)
        return false;
    while (read_heartbeat_ns(path) == heartbeat_ns && clock_get_seconds_since(start_ns) < HEARTBEAT_TIMEOUT_S)
        clock_sleep_seconds(0.2);
    return read_heartbeat_ns(path) > heartbeat_ns;
}

bool live_has_other_job(const char *profile, uint64_t key)
{
    char **spools = archive_list_live_files(profile, SPOOL_SUFFIX);
    AUTO_FREE int64_t *heartbeats = nullptr;
    size_t count = 0;
    for (char **spool = spools; *spool; spool++)
        *APPEND(heartbeats, count) = has_spool_key(*spool, key) ? 0 : read_heartbeat_ns(*spool);
    bool found = false;
    uint64_t start_ns = clock_get_ns();
    for (size_t i = 0; !found && i < count; i++)
        found = heartbeats[i] && is_spool_in_use(spools[i], start_ns, heartbeats[i]);
    sysfs_free_names(spools);
    return found;
}

static char *make_node_path(const char *profile, const struct spool_header *spool, const char *suffix)
{
    return xasprintf("%s" LIVE_SUFFIX "/%016" PRIx64 "-%016" PRIx64 "%s", profile, spool->job.key, spool->id, suffix);
}

char *live_make_copy_path(const char *profile, const struct spool_header *spool)
{
    return make_node_path(profile, spool, SPOOL_SUFFIX);
}

// Retries because another node may remove the live directory while it is empty.
[[nodiscard]] static bool write_part(const char *spool_path, const struct spool_header *spool, const char *profile,
                                     struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s" LIVE_SUFFIX, profile);
    AUTO_FREE char *temporary = make_node_path(profile, spool, TEMPORARY_SUFFIX);
    AUTO_FREE char *part = make_node_path(profile, spool, PART_SUFFIX);
    FILE *out = nullptr;
    for (int attempt = 0; !out && attempt < MAX_CREATE_ATTEMPTS; attempt++) {
        mkdir(directory, 0700);
        out = pack_create_file(temporary, err);
    }
    return out && pack_publish_file(out, pack_write_spool(spool_path, out, err), temporary, part, err);
}

// Returns the files of the job with `key` that have `suffix`. Free them with sysfs_free_names().
static char **list_job_files(const char *profile, uint64_t key, const char *suffix)
{
    char **paths = archive_list_live_files(profile, suffix), **next = paths;
    for (char **path = paths; *path; path++) {
        if (has_spool_key(*path, key))
            *next++ = *path;
        else
            free(*path);
    }
    *next = nullptr;
    return paths;
}

static bool has_job_files(const char *profile, uint64_t key, const char *suffix)
{
    char **paths = list_job_files(profile, key, suffix);
    bool found = *paths;
    sysfs_free_names(paths);
    return found;
}

// If the profiled command was the launcher, ranks on other nodes have spools but no supervisor.
[[nodiscard]] static bool pack_unsupervised_spools(const char *profile, uint64_t key, const char *own_path,
                                                   struct error *err)
{
    bool ok = true;
    char **spools = list_job_files(profile, key, SPOOL_SUFFIX);
    for (char **path = spools; ok && *path; path++) {
        struct spool_header header;
        if (strcmp(*path, own_path) != 0 && read_file_header(*path, &header, SPOOL_MAGIC, sizeof header) &&
            (ok = write_part(*path, &header, profile, err)))
            unlink(*path);
    }
    sysfs_free_names(spools);
    return ok;
}

// Exclusive creation is atomic on the server of every shared file system. The file holds the id of the elected spool,
// so that the recovery of that spool can resume an interrupted merge.
static bool win_merge_election(const char *path, uint64_t id)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    uint64_t elected_id = 0;
    bool is_elected = fd >= 0;
    if (is_elected)
        (void)!write(fd, &id, sizeof id);
    else if ((fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0)
        is_elected = read(fd, &elected_id, sizeof elected_id) == sizeof elected_id && elected_id == id;
    if (fd >= 0)
        close(fd);
    return is_elected;
}

// Removes the files of the replaced job. Those of format version 1 have no key in their names.
static void remove_job_files(const char *profile, uint64_t key)
{
    char **paths = archive_list_live_files(profile, "");
    for (char **path = paths; *path; path++)
        if (has_spool_key(*path, key) || strspn(basename(*path), "0123456789abcdef") < 2 * sizeof key)
            unlink(*path);
    sysfs_free_names(paths);
}

// Stores the path of the merged profile in `*output`, and sets `*complete`.
[[nodiscard]] static bool merge_parts(const char *profile, struct spool_header *spool, char **output, bool *complete,
                                      struct error *err)
{
    uint64_t key = spool->job.key, identity = live_identify_profile(profile);
    bool is_taken = identity && identity != key && identity != spool_get_destination(spool)->replaced_identity;
    free(*output);
    *output = is_taken ? xasprintf("%s.%06x", profile, (unsigned)key & 0xffffff) : xstrdup(profile);
    AUTO_FREE char *temporary = make_node_path(profile, spool, TEMPORARY_SUFFIX);
    char **parts = list_job_files(profile, key, PART_SUFFIX);
    struct profile_header header;
    bool has_nodes = read_file_header(*output, &header, PROFILE_MAGIC, sizeof header) && header.job.key == key &&
                     header.length > sizeof header;
    bool ok = true;
    if (*parts && !parts[1] && !has_nodes) {
        ok = !rename(*parts, *output) || raise_error(err, "%m");
    } else if (*parts) {
        FILE *out = pack_create_file(temporary, err);
        ok = out && pack_publish_file(out, pack_concatenate_nodes(has_nodes ? *output : nullptr, parts, out, err),
                                      temporary, *output, err);
        for (char **part = parts; ok && *part; part++)
            unlink(*part);
    }
    if (ok && *parts) {
        *complete = read_file_header(*output, &header, PROFILE_MAGIC, sizeof header) &&
                    header.supervisor_count >= header.job.launched_count;
        if (!is_taken && identity && identity != key)
            remove_job_files(profile, identity);
    }
    sysfs_free_names(parts);
    return ok;
}

// A node that loses the election has already published its part, which the winner finds in its next iteration.
[[nodiscard]] static bool merge_if_last_node(char **profile, struct spool_header *spool, const char *own_path,
                                             bool *complete, struct error *err)
{
    uint64_t key = spool->job.key;
    AUTO_FREE char *election = xasprintf("%s" LIVE_SUFFIX "/%016" PRIx64 "-merge", *profile, key);
    AUTO_FREE char *directory = xasprintf("%s" LIVE_SUFFIX, *profile);
    char *output = nullptr;
    bool ok = true;
    unlink(own_path);
    if (!spool->job.launched_count) {
        AUTO_FREE char *job_path = xasprintf("%s" LIVE_JOB_SUFFIX, *profile);
        unlink(job_path);
        ok = merge_parts(*profile, spool, &output, complete, err);
    }
    while (ok && spool->job.launched_count && !has_job_files(*profile, key, SPOOL_SUFFIX) &&
           has_job_files(*profile, key, PART_SUFFIX) && win_merge_election(election, spool->id)) {
        ok = merge_parts(*profile, spool, &output, complete, err);
        unlink(election);
    }
    rmdir(directory);
    if (output) {
        free(*profile);
        *profile = output;
    }
    return ok;
}

bool live_commit_spool(int fd, struct spool_header *spool, char **profile, bool *complete, struct error *err)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    AUTO_FREE char *path = live_resolve_descriptor(fd);
    AUTO_FREE char *copy = live_make_copy_path(*profile, spool);
    AUTO_FREE char *directory = xasprintf("%s" LIVE_SUFFIX "/", *profile);
    const char *own_path = path && !strncmp(path, directory, strlen(directory)) ? path : copy;
    *complete = false;
    if (!write_part(path ?: link, spool, *profile, err) ||
        (!spool->job.launched_count && !pack_unsupervised_spools(*profile, spool->job.key, own_path, err)) ||
        !merge_if_last_node(profile, spool, own_path, complete, err))
        return false;
    if (path && path != own_path)
        unlink(path);
    return true;
}
