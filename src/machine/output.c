#include "machine/output.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

struct protected_input {
    dev_t device;
    ino_t inode;
    gid_t group;
    mode_t denied_mode; // the permissions that outputs must lack
};

static struct protected_input *inputs;
static size_t input_count;

static void add_protected_input(const char *path, bool restricts_outputs)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    mode_t denied_mode = 0;
    if (restricts_outputs && !S_ISFIFO(status.st_mode) && !(status.st_mode & S_IROTH)) {
        // With an ACL, the group's bits are its mask, and do not say that the owning group can read.
        bool group_can_read = (status.st_mode & S_IRGRP) && getxattr(path, "system.posix_acl_access", nullptr, 0) < 0;
        denied_mode = S_IRWXO | (group_can_read ? 0 : S_IRWXG);
    }
    *APPEND(inputs, input_count) = (struct protected_input){status.st_dev, status.st_ino, status.st_gid, denied_mode};
}

void output_protect_input(const char *path)
{
    add_protected_input(path, false);
}

void output_inherit_permissions(const char *path)
{
    add_protected_input(path, true);
}

// A `group` of -1 stands for one that is not known yet.
static mode_t get_denied_mode(gid_t group)
{
    mode_t mode = 0;
    for (size_t i = 0; i < input_count; i++)
        if (inputs[i].denied_mode)
            mode |= inputs[i].denied_mode | (group != (gid_t)-1 && group != inputs[i].group ? S_IRWXG : 0);
    return mode;
}

static bool restrict_permissions(int fd, const struct stat *status)
{
    mode_t denied_mode = get_denied_mode(status->st_gid);
    return !(status->st_mode & denied_mode) || fchmod(fd, status->st_mode & ACCESSPERMS & ~denied_mode) == 0;
}

void output_restrict_stdout()
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        restrict_permissions(STDOUT_FILENO, &status);
}

bool output_check_not_input(const char *path, struct error *err)
{
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    for (size_t i = 0; is_file && i < input_count; i++)
        if (inputs[i].device == status.st_dev && inputs[i].inode == status.st_ino)
            return raise_usage_error(err, "%s is an input; choose another name for the output", path);
    return true;
}

[[nodiscard]] static bool try_lock_file(int fd, int operation, const char *path, struct error *err)
{
    return flock(fd, operation | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           raise_usage_error(err, "another iohop process is still writing %s", path);
}

bool output_lock_file(int fd, const char *path, struct error *err)
{
    return try_lock_file(fd, LOCK_EX, path, err);
}

[[nodiscard]] static bool check_not_locked(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    bool is_unlocked = try_lock_file(fd, LOCK_SH, path, err);
    close(fd);
    return is_unlocked;
}

static bool raise_output_path_error(const char *path, struct error *err)
{
    if (errno == EEXIST)
        return raise_usage_error(err, "%s exists; choose another name, or add --force to replace it", path);
    return raise_usage_error(err, "cannot write %s: %m; choose another path with -o", path);
}

// Writing to a terminal, a pipe or /dev/null overwrites no data.
static bool is_device_or_fifo(const struct stat *status)
{
    return S_ISCHR(status->st_mode) || S_ISFIFO(status->st_mode);
}

bool output_validate_path(const char *path, bool force, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        AUTO_FREE char *copy = xstrdup(path);
        return access(dirname(copy), W_OK | X_OK) == 0 || raise_output_path_error(path, err);
    }
    if (!S_ISREG(status.st_mode) && !is_device_or_fifo(&status))
        return raise_usage_error(err, "%s is not a file; name a file with -o", path);
    if (S_ISREG(status.st_mode) && !(output_check_not_input(path, err) && check_not_locked(path, err)))
        return false;
    errno = EEXIST;
    return ((force || is_device_or_fifo(&status)) && access(path, W_OK) == 0) || raise_output_path_error(path, err);
}

// The file is emptied last, so that a failure preserves its contents.
[[nodiscard]] static bool prepare_output_file(int fd, const char *path, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    if (!output_lock_file(fd, path, err))
        return false;
    // vfat and some FUSE mounts refuse any change of mode; another user's file must not receive the data.
    if (!restrict_permissions(fd, &status) && status.st_size > 0)
        return raise_usage_error(err, "cannot make %s as private as the input: %m; choose another path with -o", path);
    return status.st_size == 0 || ftruncate(fd, 0) == 0 || raise_output_path_error(path, err);
}

FILE *output_create_file(const char *path, bool force, struct error *err)
{
    struct stat status;
    if (!output_validate_path(path, force, err))
        return nullptr;
    bool may_exist = force || (stat(path, &status) == 0 && is_device_or_fifo(&status));
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (may_exist ? 0 : O_EXCL), DEFFILEMODE & ~get_denied_mode(-1));
    if (fd < 0) {
        raise_output_path_error(path, err);
        return nullptr;
    }
    if (prepare_output_file(fd, path, err))
        return output_open_stream(fd);
    close(fd);
    return nullptr;
}

struct output_stream {
    int fd;
    int write_errno;
};

static ssize_t write_stream(void *cookie, const char *data, size_t size)
{
    struct output_stream *stream = cookie;
    size_t written_size = 0;
    while (written_size < size && !stream->write_errno) {
        ssize_t count = TEMP_FAILURE_RETRY(write(stream->fd, data + written_size, size - written_size));
        if (count < 0)
            stream->write_errno = errno;
        else
            written_size += count;
    }
    errno = stream->write_errno ?: errno;
    return (ssize_t)written_size;
}

static int seek_stream(void *cookie, off64_t *offset, int whence)
{
    *offset = lseek(((struct output_stream *)cookie)->fd, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

static int close_stream(void *cookie)
{
    struct output_stream stream = *(struct output_stream *)cookie;
    free(cookie);
    int result = close(stream.fd);
    errno = stream.write_errno ?: errno;
    return stream.write_errno ? -1 : result;
}

FILE *output_open_stream(int fd)
{
    struct output_stream *stream = xcalloc(1, sizeof *stream);
    stream->fd = fd;
    cookie_io_functions_t functions = {.write = write_stream, .seek = seek_stream, .close = close_stream};
    return require_allocation(fopencookie(stream, "w", functions));
}

bool output_flush_file(FILE *file)
{
    if (!ferror(file))
        return fflush(file) == 0;
    // stdio has lost the errno of the failed write. Write again to reproduce it; EIO stands for a transient error.
    if (fputc('\n', file) != EOF && fflush(file) == 0)
        errno = EIO;
    return false;
}

bool output_close_file(FILE *file, const char *path, struct error *err)
{
    bool flushed = output_flush_file(file);
    int flush_errno = errno;
    bool closed = fclose(file) == 0;
    return (flushed && closed) ||
           raise_error(err, "cannot write %s: %s", path, strerror(flushed ? errno : flush_errno));
}

bool output_close_or_remove_file(FILE *file, const char *path, bool written, struct error *err)
{
    written = output_close_file(file, path, written ? err : IGNORE_ERROR) && written;
    struct stat status;
    if (!written && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
    return written;
}

static char *find_unused_path(const char *stem, const char *extension, bool (*can_replace)(const char *path))
{
    char *name = xasprintf("%s.%s", stem, extension);
    struct stat status;
    for (int suffix = 2; lstat(name, &status) == 0 && !(can_replace && S_ISREG(status.st_mode) && can_replace(name));
         suffix++) {
        free(name);
        name = xasprintf("%s-%d.%s", stem, suffix, extension);
    }
    return name;
}

char *output_make_timestamped_name(const char *kind, const char *extension)
{
    char date[32];
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&(time_t){time(nullptr)}));
    AUTO_FREE char *stem = xasprintf("iohop-%s-%s", kind, date);
    return find_unused_path(stem, extension, nullptr);
}

char *output_make_sibling_path(const char *path, const char *extension, bool (*can_replace)(const char *path))
{
    AUTO_FREE char *stem = xstrdup(path);
    char *dot = strrchr(stem, '.');
    if (dot && !strchr(dot, '/'))
        *dot = '\0';
    return find_unused_path(stem, extension, can_replace);
}
