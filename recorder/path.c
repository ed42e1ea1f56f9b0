#include "path.h"

#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

// Replaces the leading components that cannot be determined, or that exceed MAX_DIRECTORY_LENGTH.
#define UNKNOWN_DIRECTORY "<unknown>"

// Leaves space for a relative path, which the kernel limits to PATH_MAX.
constexpr int MAX_DIRECTORY_LENGTH = NAME_CAPACITY - PATH_MAX - 8;

static uint32_t chdir_count = 1;
static int cache_inhibitor_count;

void path_invalidate_cwd()
{
    __atomic_fetch_add(&chdir_count, 1, __ATOMIC_RELEASE);
}

void path_add_cwd_cache_inhibitors(int count)
{
    __atomic_fetch_add(&cache_inhibitor_count, count, __ATOMIC_RELAXED);
    path_invalidate_cwd();
}

static char *append_decimal(char *end, int value)
{
    if (value > 9)
        end = append_decimal(end, value / 10);
    *end++ = (char)('0' + value % 10);
    *end = '\0';
    return end;
}

// Returns 0 without /proc, or if the path is longer than PATH_MAX.
static size_t read_proc_link(int fd, char *path)
{
    static const char deleted[] = " (deleted)";
    char link[32] = "/proc/self/cwd";
    if (fd != AT_FDCWD)
        append_decimal(stpcpy(link, "/proc/self/fd/"), fd);
    long length = RAW_SYSCALL(readlinkat, AT_FDCWD, link, path, PATH_MAX);
    long stripped_length = length - (long)strlen(deleted);
    struct stat status;
    bool is_deleted = stripped_length > 0 && !memcmp(path + stripped_length, deleted, strlen(deleted)) &&
                      (RAW_SYSCALL(newfstatat, fd, "", &status, AT_EMPTY_PATH) || !status.st_nlink);
    return is_deleted ? stripped_length : length < 0 ? 0 : length;
}

size_t path_read_descriptor(int fd, char *path)
{
    return read_proc_link(fd, path) ?: (size_t)(append_decimal(stpcpy(path, UNNAMED_DESCRIPTOR_PREFIX), fd) - path);
}

// Writes "/NAME" before `suffix`, where NAME is the entry of `parent_fd` for the directory `child_fd`. Returns the new
// start of the suffix, or null. `buffer` has PATH_MAX bytes.
static char *prepend_entry_name(int parent_fd, int child_fd, char *suffix, char *buffer)
{
    struct stat child, status;
    if (RAW_SYSCALL(newfstatat, child_fd, "", &child, AT_EMPTY_PATH))
        return nullptr;
    for (long size; (size = RAW_SYSCALL(getdents64, parent_fd, buffer, PATH_MAX)) > 0;) {
        const struct dirent64 *entry;
        for (long offset = 0; offset < size; offset += entry->d_reclen) {
            entry = (const struct dirent64 *)(buffer + offset);
            if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) || !strcmp(entry->d_name, ".") ||
                !strcmp(entry->d_name, "..") ||
                RAW_SYSCALL(newfstatat, parent_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
                status.st_ino != child.st_ino || status.st_dev != child.st_dev)
                continue;
            size_t length = strlen(entry->d_name);
            suffix = (char *)memcpy(suffix - length, entry->d_name, length) - 1;
            *suffix = '/';
            return suffix;
        }
    }
    return nullptr;
}

// Builds the path backwards from the end of `path`, until the kernel can provide that of an ancestor.
COLD static size_t find_path_through_ancestors(int first_fd, char *path)
{
    char *end = path + MAX_DIRECTORY_LENGTH, *suffix = end;
    size_t length = 0;
    int fd = first_fd;
    while (!length && suffix - path > PATH_MAX + NAME_MAX) {
        int parent_fd = (int)RAW_SYSCALL(openat, fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (parent_fd < 0)
            break;
        char *longer_suffix = prepend_entry_name(parent_fd, fd, suffix, path);
        if (fd != first_fd)
            RAW_SYSCALL(close, fd);
        fd = parent_fd;
        if (!longer_suffix)
            break;
        suffix = longer_suffix;
        length = read_proc_link(fd, path);
    }
    if (fd != first_fd)
        RAW_SYSCALL(close, fd);
    if (!length)
        length = stpcpy(path, UNKNOWN_DIRECTORY) - path;
    memmove(path + length, suffix, end - suffix);
    return length + (end - suffix);
}

size_t path_read_directory(int fd, char *path)
{
    // Outside the process's root directory, getcwd yields a path that starts with "(unreachable)".
    long size = fd == AT_FDCWD ? RAW_SYSCALL(getcwd, path, PATH_MAX) : 0;
    if (size > 0 && *path == '/')
        return size - 1;
    return read_proc_link(fd, path) ?: find_path_through_ancestors(fd, path);
}

size_t path_copy_cwd(struct recorder_thread *thread)
{
    uint32_t version = __atomic_load_n(&chdir_count, __ATOMIC_ACQUIRE) + get_shared_state()->directory_rename_count;
    if (process_is_vfork_child() || cache_inhibitor_count)
        version = 0;
    if (!version || version != thread->cwd_version) {
        thread->cwd_length = path_read_directory(AT_FDCWD, thread->cwd);
        thread->cwd_version = version;
    }
    memcpy(thread->path, thread->cwd, thread->cwd_length);
    return thread->cwd_length;
}

// Returns 0 unless `link` is a symbolic link. `target` may be the same buffer.
static size_t resolve_link(const char *link, char *target)
{
    char byte;
    int fd = RAW_SYSCALL(readlinkat, AT_FDCWD, link, &byte, 1) > 0
                 ? (int)RAW_SYSCALL(openat, AT_FDCWD, link, O_PATH | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return 0;
    size_t length = read_proc_link(fd, target);
    RAW_SYSCALL(close, fd);
    return length;
}

void path_record_link(struct recorder_thread *thread, const char *directory)
{
    size_t target_length = strncmp(directory, "/proc/", strlen("/proc/")) ? resolve_link(directory, thread->cwd) : 0;
    if (!target_length)
        return;
    thread->cwd_version = 0; // its buffer holds the target
    struct link_entry *entry =
        log_begin_entry(&thread->log, ENTRY_LINK, sizeof *entry + strlen(directory) + target_length + 2);
    if (entry) {
        memcpy(stpcpy(entry->strings, directory) + 1, thread->cwd, target_length);
        log_commit_entry(&thread->log, entry);
    }
}

// Applies "..". If the path is a symbolic link, resolves it first, since its lexical parent would be wrong.
COLD static size_t resolve_parent_directory(char *path, size_t length)
{
    path[length] = '\0';
    length = resolve_link(path, path) ?: length;
    const char *slash = memrchr(path, '/', length);
    return slash ? (size_t)(slash - path) : length;
}

size_t path_append(char *path, size_t length, const char *relative)
{
    while (*relative) {
        size_t component_length = strchrnul(relative, '/') - relative;
        if (component_length == 2 && relative[0] == '.' && relative[1] == '.') {
            length = resolve_parent_directory(path, length);
        } else if (component_length > (*relative == '.')) {
            if (length + component_length + 3 > NAME_CAPACITY)
                length = stpcpy(path, UNKNOWN_DIRECTORY) - path;
            path[length] = '/';
            memcpy(path + length + 1, relative, MIN(component_length, PATH_MAX));
            length += 1 + MIN(component_length, PATH_MAX);
        }
        relative += component_length + (relative[component_length] == '/');
    }
    if (!length)
        path[length++] = '/';
    return length;
}
