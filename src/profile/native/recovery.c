#include "profile/native/recovery.h"

#include "base/memory.h"
#include "profile/native/job.h"
#include "profile/native/live_directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

constexpr int MAX_REGISTER_ATTEMPTS = 10;

static char *make_registry_path(const char *parent)
{
    return xasprintf("%s/" REGISTRY_PREFIX "%u", parent, geteuid());
}

static bool is_private_directory(const char *path)
{
    struct stat status;
    return !lstat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 077);
}

// Retries because another run may remove the registry while it is empty.
char *recovery_register_spool(const char *spool_path, uint64_t id)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *registry =
        make_registry_path(temporary && *temporary == '/' && !access(temporary, W_OK) ? temporary : "/tmp");
    char *link = xasprintf("%s/iohop-%016llx" SPOOL_SUFFIX, registry, (unsigned long long)id);
    for (int attempt = 0; attempt < MAX_REGISTER_ATTEMPTS; attempt++) {
        mkdir(registry, 0700);
        if (is_private_directory(registry) && (!symlink(spool_path, link) || errno == EEXIST))
            return link;
    }
    free(link);
    return nullptr;
}

void recovery_unregister_spool(const char *link)
{
    AUTO_FREE char *path = xstrdup(link);
    unlink(link);
    rmdir(dirname(path));
}

static void add_abandoned_spools(const char *directory_path, char ***paths, size_t *count)
{
    DIR *directory = opendir(directory_path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (strncmp(entry->d_name, "iohop-", strlen("iohop-")) != 0 ||
            strcmp(strrchr(entry->d_name, '.') ?: "", SPOOL_SUFFIX) != 0)
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", directory_path, entry->d_name);
        int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0 ? errno == ENOENT : !spool_is_locked(fd))
            *APPEND(*paths, *count) = xstrdup(path);
        if (fd >= 0)
            close(fd);
    }
    if (directory)
        closedir(directory);
}

char **recovery_list_abandoned_spools(const char *spool_directory)
{
    const char *const parents[] = {getenv("TMPDIR"), "/tmp"};
    char **paths = nullptr;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        AUTO_FREE char *registry = parents[i] ? make_registry_path(parents[i]) : nullptr;
        if (registry && is_private_directory(registry))
            add_abandoned_spools(registry, &paths, &count);
    }
    if (spool_directory)
        add_abandoned_spools(spool_directory, &paths, &count);
    *APPEND(paths, count) = nullptr;
    return paths;
}

// A profile whose file system is not mounted, as in a container, is missing but not deleted.
static bool is_profile_deleted(const struct spool_destination *destination)
{
    AUTO_FREE char *live_path = xasprintf("%s" LIVE_SUFFIX, destination->profile_path);
    if (!access(destination->profile_path, F_OK) || errno != ENOENT)
        return false;
    struct statfs status;
    char *ancestor = dirname(live_path);
    while (statfs(ancestor, &status)) {
        if (errno != ENOENT || *ancestor != '/')
            return false;
        ancestor = dirname(ancestor);
    }
    return (uint64_t)status.f_type == destination->file_system_type;
}

static bool is_recoverable(struct spool_header *header)
{
    char host[sizeof header->host] = "";
    gethostname(host, sizeof host - 1);
    const struct spool_destination *destination = spool_get_destination(header);
    return !strncmp(host, header->host, sizeof host) && *destination->profile_path == '/' &&
           memchr(destination->profile_path, '\0', sizeof destination->profile_path);
}

static bool merge_spool(int fd, struct spool_header *header)
{
    const struct spool_destination *destination = spool_get_destination(header);
    AUTO_FREE char *profile = xstrdup(destination->profile_path);
    uint64_t identity = live_identify_profile(profile);
    bool is_replaced = identity && identity != header->job.key && identity != destination->replaced_identity;
    if (!is_replaced && !is_profile_deleted(destination))
        return identity && live_commit_spool(fd, header, &profile, &(bool){}, IGNORE_ERROR);
    AUTO_FREE char *path = live_resolve_descriptor(fd);
    AUTO_FREE char *copy = live_make_copy_path(profile, header);
    bool is_removed = path && !unlink(path);
    unlink(copy);
    rmdir(dirname(copy));
    return is_removed;
}

// Returns whether the spool no longer exists.
static bool recover_spool(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT;
    struct stat status;
    struct spool_header copy, *header = MAP_FAILED;
    if (spool_lock_byte(fd, SPOOL_LOCK_SUPERVISOR, F_WRLCK) && spool_lock_byte(fd, SPOOL_LOCK_PROCESS, F_WRLCK) &&
        !fstat(fd, &status) && status.st_uid == geteuid() && status.st_nlink && status.st_size >= SPOOL_PROLOGUE_SIZE &&
        header_read_and_validate(fd, &copy, SPOOL_MAGIC, sizeof copy))
        header = mmap(nullptr, SPOOL_PROLOGUE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    bool is_removed = header != MAP_FAILED && is_recoverable(header) && merge_spool(fd, header);
    if (header != MAP_FAILED)
        munmap(header, SPOOL_PROLOGUE_SIZE);
    close(fd);
    return is_removed;
}

void recovery_merge_spools(char *const *spools)
{
    for (char *const *path = spools; *path; path++)
        if (recover_spool(*path) && strstr(*path, "/" REGISTRY_PREFIX))
            recovery_unregister_spool(*path);
}
