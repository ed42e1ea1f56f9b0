// Wrappers for POSIX calls that take a path.
#include "call.h"
#include "path.h"

#include <fcntl.h>
#include <ftw.h>

// `parameters` must include `path`, `arguments` forwards them, and a relative `path` is resolved from `directory_fd`.
#define WRAP_ON_PATH(type, name, operation, parameters, arguments, directory_fd)                \
    WRAP(type, name, UNPACK parameters)                                                         \
    {                                                                                           \
        struct recorder_call call = call_begin_on_path(SPOOL_POSIX, operation, CALLER);         \
        return (type)call_end_on_path(&call, NEXT(name)(UNPACK arguments), directory_fd, path); \
    }

#define WRAP_PATH_FIRST(type, name, operation, parameters, arguments) \
    WRAP_ON_PATH(type, name, operation, (const char *path, UNPACK parameters), (path, UNPACK arguments), AT_FDCWD)

#define WRAP_PATH_AT(type, name, operation, parameters, arguments)                               \
    WRAP_ON_PATH(type, name, operation, (int directory_fd, const char *path, UNPACK parameters), \
                 (directory_fd, path, UNPACK arguments), directory_fd)

// clang-format off
WRAP_PATH_FIRST(int, stat, OP_STAT, (void *status), (status))
WRAP_PATH_FIRST(int, lstat, OP_STAT, (void *status), (status))
WRAP_PATH_FIRST(int, statfs, OP_STAT, (void *status), (status))
WRAP_PATH_FIRST(int, statvfs, OP_STAT, (void *status), (status))
WRAP_PATH_FIRST(int, access, OP_STAT, (int mode), (mode))
WRAP_PATH_FIRST(int, euidaccess, OP_STAT, (int mode), (mode))
WRAP_PATH_FIRST(ssize_t, readlink, OP_STAT, (char *target, size_t size), (target, size))
WRAP_PATH_AT(int, fstatat, OP_STAT, (void *status, int flags), (status, flags))
WRAP_PATH_AT(int, statx, OP_STAT, (int flags, unsigned mask, void *status), (flags, mask, status))
WRAP_PATH_AT(int, faccessat, OP_STAT, (int mode, int flags), (mode, flags))
WRAP_PATH_AT(ssize_t, readlinkat, OP_STAT, (char *target, size_t size), (target, size))

// The stat symbols used by programs built against glibc before 2.33.
WRAP_ON_PATH(int, __xstat, OP_STAT, (int version, const char *path, void *status), (version, path, status), AT_FDCWD)
WRAP_ON_PATH(int, __lxstat, OP_STAT, (int version, const char *path, void *status), (version, path, status), AT_FDCWD)
WRAP_ON_PATH(int, __fxstatat, OP_STAT, (int version, int directory_fd, const char *path, void *status, int flags),
             (version, directory_fd, path, status, flags), directory_fd)

WRAP_PATH_FIRST(int, truncate, OP_TRUNCATE, (off_t size), (size))
WRAP_PATH_FIRST(int, mkdir, OP_MKDIR, (mode_t mode), (mode))
WRAP_PATH_AT(int, mkdirat, OP_MKDIR, (mode_t mode), (mode))
WRAP_PATH_FIRST(int, scandir, OP_LIST, (void *entries, void *filter, void *compare), (entries, filter, compare))
WRAP_ON_PATH(int, unlink, OP_UNLINK, (const char *path), (path), AT_FDCWD)
WRAP_ON_PATH(int, rmdir, OP_UNLINK, (const char *path), (path), AT_FDCWD)
WRAP_ON_PATH(int, remove, OP_UNLINK, (const char *path), (path), AT_FDCWD)
WRAP_PATH_AT(int, unlinkat, OP_UNLINK, (int flags), (flags))

WRAP_PATH_FIRST(int, chmod, OP_OTHER, (mode_t mode), (mode))
WRAP_PATH_AT(int, fchmodat, OP_OTHER, (mode_t mode, int flags), (mode, flags))
WRAP_PATH_AT(int, utimensat, OP_OTHER, (const void *times, int flags), (times, flags))
WRAP_ON_PATH(int, link, OP_OTHER, (const char *old_path, const char *path), (old_path, path), AT_FDCWD)
WRAP_ON_PATH(int, symlink, OP_OTHER, (const char *target, const char *path), (target, path), AT_FDCWD)
WRAP_ON_PATH(int, linkat, OP_OTHER,
             (int old_directory_fd, const char *old_path, int directory_fd, const char *path, int flags),
             (old_directory_fd, old_path, directory_fd, path, flags), directory_fd)
WRAP_ON_PATH(int, symlinkat, OP_OTHER, (const char *target, int directory_fd, const char *path),
             (target, directory_fd, path), directory_fd)
// clang-format on

ALIAS(stat64, stat);
ALIAS(lstat64, lstat);
ALIAS(statfs64, statfs);
ALIAS(statvfs64, statvfs);
ALIAS(eaccess, euidaccess);
ALIAS(fstatat64, fstatat);
ALIAS(__xstat64, __xstat);
ALIAS(__lxstat64, __lxstat);
ALIAS(__fxstatat64, __fxstatat);
ALIAS(truncate64, truncate);
ALIAS(scandir64, scandir);

// sync() has no file argument, so its time is attributed to the working directory.
WRAP(void, sync, void)
{
    struct recorder_call call = call_begin_on_path(SPOOL_POSIX, OP_SYNC, CALLER);
    NEXT(sync)();
    call_end_on_path(&call, 0, AT_FDCWD, ".");
}

#define WRAP_RENAME(name, parameters, arguments, directory_fd, new_directory_fd, flags)                    \
    WRAP(int, name, UNPACK parameters)                                                                     \
    {                                                                                                      \
        struct recorder_call call = call_begin_on_path(SPOOL_POSIX, OP_RENAME, CALLER);                    \
        int result = NEXT(name)(UNPACK arguments);                                                         \
        return (int)call_end_rename(&call, result, directory_fd, path, new_directory_fd, new_path, flags); \
    }

#define WRAP_CHDIR(type, name, parameters, arguments) \
    WRAP(type, name, UNPACK parameters)               \
    {                                                 \
        type result = NEXT(name)(UNPACK arguments);   \
        path_invalidate_cwd();                        \
        return result;                                \
    }

// clang-format off
WRAP_RENAME(rename, (const char *path, const char *new_path), (path, new_path), AT_FDCWD, AT_FDCWD, 0)
WRAP_RENAME(renameat, (int fd, const char *path, int new_fd, const char *new_path), (fd, path, new_fd, new_path),
            fd, new_fd, 0)
WRAP_RENAME(renameat2, (int fd, const char *path, int new_fd, const char *new_path, unsigned flags),
            (fd, path, new_fd, new_path, flags), fd, new_fd, flags)

WRAP_CHDIR(int, chdir, (const char *path), (path))
WRAP_CHDIR(int, fchdir, (int fd), (fd))

// These change the working directory inside glibc.
WRAP_CHDIR(int, daemon, (int keeps_cwd, int keeps_fds), (keeps_cwd, keeps_fds))
WRAP_CHDIR(void *, fts_read, (void *tree), (tree))
WRAP_CHDIR(int, fts_close, (void *tree), (tree))
// clang-format on

ALIAS(fts64_read, fts_read);
ALIAS(fts64_close, fts_close);

WRAP(int, nftw, const char *path, void *callback, int max_fd_count, int flags)
{
    int changes_cwd = (flags & FTW_CHDIR) != 0;
    path_add_cwd_cache_inhibitors(changes_cwd);
    int result = NEXT(nftw)(path, callback, max_fd_count, flags);
    path_add_cwd_cache_inhibitors(-changes_cwd);
    return result;
}
ALIAS(nftw64, nftw);
