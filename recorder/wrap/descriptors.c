// Wrappers for POSIX calls that open, duplicate, close or query a descriptor without transferring data.
#include "wrap/hooks.h"

#include <dirent.h>
#include <fcntl.h>

constexpr int RANGE_CLOEXEC_ONLY = 1U << 2; // CLOSE_RANGE_CLOEXEC, which older headers lack

// open() and fcntl() are variadic, but on every supported ABI their optional argument is passed in the same register
// as a fixed one.
#define WRAP_OPEN(name, parameters, arguments, directory_fd, flags)                                \
    WRAP(int, name, UNPACK parameters)                                                             \
    {                                                                                              \
        struct recorder_call call = call_begin_on_path(SPOOL_POSIX, OP_OPEN, CALLER);              \
        return (int)call_end_open(&call, NEXT(name)(UNPACK arguments), directory_fd, path, flags); \
    }

constexpr int TEMPORARY_FILE_FLAGS = O_RDWR | O_CREAT | O_EXCL;

// clang-format off
WRAP_OPEN(open, (const char *path, int flags, mode_t mode), (path, flags, mode), AT_FDCWD, flags)
WRAP_OPEN(openat, (int directory_fd, const char *path, int flags, mode_t mode), (directory_fd, path, flags, mode),
          directory_fd, flags)
WRAP_OPEN(__open_2, (const char *path, int flags), (path, flags), AT_FDCWD, flags)
WRAP_OPEN(__openat_2, (int directory_fd, const char *path, int flags), (directory_fd, path, flags), directory_fd, flags)
WRAP_OPEN(creat, (const char *path, mode_t mode), (path, mode), AT_FDCWD, O_WRONLY | O_CREAT | O_TRUNC)
WRAP_OPEN(mkstemp, (char *path), (path), AT_FDCWD, TEMPORARY_FILE_FLAGS)
WRAP_OPEN(mkostemp, (char *path, int flags), (path, flags), AT_FDCWD, TEMPORARY_FILE_FLAGS | flags)
WRAP_OPEN(mkstemps, (char *path, int suffix_length), (path, suffix_length), AT_FDCWD, TEMPORARY_FILE_FLAGS)
WRAP_OPEN(mkostemps, (char *path, int suffix_length, int flags), (path, suffix_length, flags), AT_FDCWD,
          TEMPORARY_FILE_FLAGS | flags)
// clang-format on

ALIAS(open64, open);
ALIAS(__open, open);
ALIAS(__open64, open);
ALIAS(openat64, openat);
ALIAS(__open64_2, __open_2);
ALIAS(__openat64_2, __openat_2);
ALIAS(creat64, creat);
ALIAS(mkstemp64, mkstemp);
ALIAS(mkostemp64, mkostemp);
ALIAS(mkstemps64, mkstemps);
ALIAS(mkostemps64, mkostemps);

WRAP(int, close, int fd)
{
    struct recorder_call call = call_begin_close(SPOOL_POSIX, fd, CALLER);
    return (int)call_end_with_result(&call, NEXT(close)(fd));
}
ALIAS(__close, close);

void close_range_invalidate_fds(unsigned first, unsigned last, unsigned flags)
{
    if (!(flags & RANGE_CLOEXEC_ONLY))
        descriptor_invalidate_range(first, last);
}

WRAP(int, close_range, unsigned first, unsigned last, int flags)
{
    close_range_invalidate_fds(first, last, flags);
    return NEXT(close_range)(first, last, flags);
}

WRAP(void, closefrom, int first)
{
    descriptor_invalidate_range(first < 0 ? 0 : first, UINT_MAX);
    NEXT(closefrom)(first);
}

// `end_call` is call_end_with_result() or a variant that also updates the descriptor table.
#define WRAP_ON_FD(type, name, operation, end_call, parameters, arguments)                \
    WRAP(type, name, UNPACK parameters)                                                   \
    {                                                                                     \
        struct recorder_call call = call_begin_on_fd(SPOOL_POSIX, operation, fd, CALLER); \
        return (type)end_call(&call, NEXT(name)(UNPACK arguments));                       \
    }

static long end_resize_call(const struct recorder_call *call, long result)
{
    if (call->recorded) {
        call->descriptor->size = UNKNOWN;
        call->descriptor->is_write_predictable = false;
        call->descriptor->async_append_end = 0;
    }
    return call_end_with_result(call, result);
}

// posix_fallocate() returns a positive error number instead of setting errno.
static long end_posix_fallocate_call(const struct recorder_call *call, long error)
{
    end_resize_call(call, -error);
    return error;
}

// clang-format off
WRAP_ON_FD(int, dup, OP_DUP, call_end_dup, (int fd), (fd))
WRAP_ON_FD(int, dup2, OP_DUP, call_end_dup, (int fd, int new_fd), (fd, new_fd))
WRAP_ON_FD(int, dup3, OP_DUP, call_end_dup, (int fd, int new_fd, int flags), (fd, new_fd, flags))
WRAP_ON_FD(off_t, lseek, OP_SEEK, call_end_seek, (int fd, off_t offset, int whence), (fd, offset, whence))
WRAP_ON_FD(int, fsync, OP_SYNC, call_end_with_result, (int fd), (fd))
WRAP_ON_FD(int, fdatasync, OP_DATA_SYNC, call_end_with_result, (int fd), (fd))
WRAP_ON_FD(int, syncfs, OP_SYNC, call_end_with_result, (int fd), (fd))
WRAP_ON_FD(int, sync_file_range, OP_DATA_SYNC, call_end_with_result,
           (int fd, off_t offset, off_t size, unsigned flags), (fd, offset, size, flags))
WRAP_ON_FD(int, ftruncate, OP_TRUNCATE, end_resize_call, (int fd, off_t size), (fd, size))
WRAP_ON_FD(int, fallocate, OP_ALLOCATE, end_resize_call, (int fd, int mode, off_t offset, off_t size),
           (fd, mode, offset, size))
WRAP_ON_FD(int, posix_fallocate, OP_ALLOCATE, end_posix_fallocate_call, (int fd, off_t offset, off_t size),
           (fd, offset, size))
WRAP_ON_FD(int, flock, OP_LOCK, call_end_with_result, (int fd, int operation), (fd, operation))
WRAP_ON_FD(int, lockf, OP_LOCK, call_end_with_result, (int fd, int command, off_t size), (fd, command, size))
WRAP_ON_FD(int, fstat, OP_STAT, call_end_with_result, (int fd, void *status), (fd, status))
WRAP_ON_FD(int, __fxstat, OP_STAT, call_end_with_result, (int version, int fd, void *status), (version, fd, status))
WRAP_ON_FD(ssize_t, getdents64, OP_LIST, call_end_with_result, (int fd, void *entries, size_t size),
           (fd, entries, size))
// clang-format on

ALIAS(lseek64, lseek);
ALIAS(ftruncate64, ftruncate);
ALIAS(fallocate64, fallocate);
ALIAS(posix_fallocate64, posix_fallocate);
ALIAS(lockf64, lockf);
ALIAS(fstat64, fstat);
ALIAS(__fxstat64, __fxstat);

bool is_lock_command(int command)
{
    return command == F_SETLK || command == F_SETLKW || command == F_GETLK || command == F_OFD_SETLK ||
           command == F_OFD_SETLKW || command == F_OFD_GETLK;
}

WRAP(int, fcntl, int fd, int command, long argument)
{
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
        struct recorder_call call = call_begin_on_fd(SPOOL_POSIX, OP_DUP, fd, CALLER);
        return (int)call_end_dup(&call, NEXT(fcntl)(fd, command, argument));
    }
    if (is_lock_command(command)) {
        struct recorder_call call = call_begin_on_fd(SPOOL_POSIX, OP_LOCK, fd, CALLER);
        return (int)call_end_with_result(&call, NEXT(fcntl)(fd, command, argument));
    }
    int result = NEXT(fcntl)(fd, command, argument);
    if (command == F_SETFL && !result)
        descriptor_set_append_flag(fd, argument & O_APPEND);
    return result;
}
ALIAS(fcntl64, fcntl);

WRAP(DIR *, opendir, const char *path)
{
    struct recorder_call call = call_begin_on_path(SPOOL_POSIX, OP_OPEN, CALLER);
    DIR *directory = NEXT(opendir)(path);
    call_end_open(&call, directory ? dirfd(directory) : -1, AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    return directory;
}

WRAP(struct dirent *, readdir, DIR *directory)
{
    struct recorder_call call = call_begin_on_fd(SPOOL_POSIX, OP_LIST, dirfd(directory), CALLER);
    struct dirent *entry = NEXT(readdir)(directory);
    call_end_with_result(&call, 0);
    return entry;
}
ALIAS(readdir64, readdir);

WRAP(int, closedir, DIR *directory)
{
    struct recorder_call call = call_begin_close(SPOOL_POSIX, directory ? dirfd(directory) : -1, CALLER);
    return (int)call_end_with_result(&call, NEXT(closedir)(directory));
}
