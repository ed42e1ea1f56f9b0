// The wrapper for syscall(), which Rust, libuv and older programs use for system calls that lack a glibc function.
#include "cpu_timer.h"
#include "path.h"
#include "wrap/exec.h"
#include "wrap/hooks.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

// The same on every architecture, and missing from older headers.
constexpr int CALL_IO_URING_SETUP = 425;
constexpr int CALL_CLOSE_RANGE = 436;
constexpr int CALL_OPENAT2 = 437;

struct syscall_arguments {
    long number, values[6];
};

static long forward_syscall(const struct syscall_arguments *call);

static long record_transfer_syscall(const struct syscall_arguments *arguments, enum spool_operation direction,
                                    int64_t offset, struct caller_frame caller)
{
    unsigned options = arguments->number == SYS_pwritev2 ? call_get_write_options(arguments->values[5]) : 0;
    struct recorder_call call =
        call_begin_transfer_with_options(SPOOL_POSIX, direction, (int)arguments->values[0], offset, options, caller);
    return call_end_transfer(&call, forward_syscall(arguments), offset, KERNEL_COUNTS);
}

static long record_fd_syscall(const struct syscall_arguments *arguments, enum spool_operation operation,
                              long (*end)(const struct recorder_call *, long), struct caller_frame caller)
{
    struct recorder_call call = call_begin_on_fd(SPOOL_POSIX, operation, (int)arguments->values[0], caller);
    return end(&call, forward_syscall(arguments));
}

static long record_path_syscall(const struct syscall_arguments *arguments, enum spool_operation operation,
                                struct caller_frame caller)
{
    struct recorder_call call = call_begin_on_path(SPOOL_POSIX, operation, caller);
    return call_end_on_path(&call, forward_syscall(arguments), (int)arguments->values[0], (char *)arguments->values[1]);
}

// `values` are the arguments of the equivalent renameat2().
static long record_rename_syscall(const struct syscall_arguments *arguments, const long *values,
                                  struct caller_frame caller)
{
    struct recorder_call call = call_begin_on_path(SPOOL_POSIX, OP_RENAME, caller);
    return call_end_rename(&call, forward_syscall(arguments), (int)values[0], (char *)values[1], (int)values[2],
                           (char *)values[3], values[4]);
}

static long record_chdir_syscall(const struct syscall_arguments *arguments)
{
    long result = forward_syscall(arguments);
    path_invalidate_cwd();
    return result;
}

static long record_open_syscall(const struct syscall_arguments *arguments, struct caller_frame caller)
{
    struct recorder_call call = call_begin_on_path(SPOOL_POSIX, OP_OPEN, caller);
    long fd = forward_syscall(arguments), flags = arguments->values[2];
    if (arguments->number == CALL_OPENAT2) // flags is the first field of struct open_how
        flags = fd < 0 ? 0 : *(const int64_t *)flags;
    return call_end_open(&call, fd, (int)arguments->values[0], (char *)arguments->values[1], (int)flags);
}

static long record_copy_syscall(const struct syscall_arguments *arguments, bool kernel_counts,
                                struct caller_frame caller)
{
    const long *values = arguments->values;
    struct fd_copy_call copy =
        arguments->number == SYS_sendfile
            ? copy_begin_call((int)values[1], (int64_t *)values[2], (int)values[0], nullptr, caller)
            : copy_begin_call((int)values[0], (int64_t *)values[1], (int)values[2], (int64_t *)values[3], caller);
    return copy_end_call(&copy, forward_syscall(arguments), kernel_counts);
}

static long record_close_syscall(const struct syscall_arguments *arguments, struct caller_frame caller)
{
    struct recorder_call call = call_begin_close(SPOOL_POSIX, (int)arguments->values[0], caller);
    return call_end_with_result(&call, forward_syscall(arguments));
}

// Calls from libaio and liburing are only forwarded, because those libraries' functions are already wrapped.
static long dispatch_syscall(const struct syscall_arguments *arguments, struct caller_frame caller)
{
    const long *values = arguments->values;
    switch (arguments->number) {
    case SYS_read:
    case SYS_readv:
        return record_transfer_syscall(arguments, OP_READ, AT_FILE_POSITION, caller);
    case SYS_write:
    case SYS_writev:
        return record_transfer_syscall(arguments, OP_WRITE, AT_FILE_POSITION, caller);
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
        return record_transfer_syscall(arguments, OP_READ, values[3], caller);
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
        return record_transfer_syscall(arguments, OP_WRITE, values[3], caller);
    case SYS_copy_file_range:
    case SYS_sendfile:
        return record_copy_syscall(arguments, KERNEL_COUNTS, caller);
    case SYS_splice:
        return record_copy_syscall(arguments, KERNEL_IGNORES, caller);
    case SYS_openat:
    case CALL_OPENAT2:
        return record_open_syscall(arguments, caller);
    case SYS_close:
        return record_close_syscall(arguments, caller);
    case CALL_CLOSE_RANGE:
        close_range_invalidate_fds(values[0], values[1], values[2]);
        return forward_syscall(arguments);
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        return record_fd_syscall(arguments, OP_DUP, call_end_dup, caller);
    case SYS_lseek:
        return record_fd_syscall(arguments, OP_SEEK, call_end_seek, caller);
    case SYS_fsync:
        return record_fd_syscall(arguments, OP_SYNC, call_end_with_result, caller);
    case SYS_fdatasync:
        return record_fd_syscall(arguments, OP_DATA_SYNC, call_end_with_result, caller);
    case SYS_getdents64:
        return record_fd_syscall(arguments, OP_LIST, call_end_with_result, caller);
    case SYS_statx:
    case SYS_newfstatat:
        return record_path_syscall(arguments, OP_STAT, caller);
    case SYS_renameat2:
        return record_rename_syscall(arguments, values, caller);
    case SYS_renameat:
        return record_rename_syscall(arguments, (long[]){values[0], values[1], values[2], values[3], 0}, caller);
#ifdef SYS_rename
    case SYS_rename:
        return record_rename_syscall(arguments, (long[]){AT_FDCWD, values[0], AT_FDCWD, values[1], 0}, caller);
#endif
    case SYS_unlinkat:
        return record_path_syscall(arguments, OP_UNLINK, caller);
    case SYS_chdir:
    case SYS_fchdir:
        return record_chdir_syscall(arguments);
    case SYS_fcntl:
        return is_lock_command((int)values[1]) ? record_fd_syscall(arguments, OP_LOCK, call_end_with_result, caller)
                                               : forward_syscall(arguments);
    case SYS_flock:
        return record_fd_syscall(arguments, OP_LOCK, call_end_with_result, caller);
    case SYS_execve:
        return wrap_execve((const char *)values[0], (string_array)values[1], (string_array)values[2]);
    case SYS_execveat:
        return wrap_execveat((int)values[0], (const char *)values[1], (string_array)values[2], (string_array)values[3],
                             (int)values[4]);
    case SYS_io_submit:
        if (module_has_name(caller.address, "libaio"))
            return forward_syscall(arguments);
        kernel_aio_begin_submit(values[0], values[1], (struct iocb **)values[2], caller);
        return kernel_aio_end_submit(values[0], values[1], (struct iocb **)values[2], forward_syscall(arguments));
    case SYS_io_getevents:
        if (module_has_name(caller.address, "libaio"))
            return forward_syscall(arguments);
        return kernel_aio_complete_events(values[0], (struct io_event *)values[3], forward_syscall(arguments));
    case SYS_seccomp: // libseccomp tests for support with a null filter
        if (values[0] == SECCOMP_SET_MODE_FILTER && values[2])
            cpu_timer_stop_for_seccomp();
        return forward_syscall(arguments);
    case SYS_prctl:
        if ((int)values[0] == PR_SET_SECCOMP)
            cpu_timer_stop_for_seccomp();
        return forward_syscall(arguments);
    case CALL_IO_URING_SETUP:
        if (!module_has_name(caller.address, "liburing"))
            async_flag_raw_ring();
        return forward_syscall(arguments);
    default:
        return forward_syscall(arguments);
    }
}

WRAP(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
    return dispatch_syscall(&(struct syscall_arguments){number, {a, b, c, d, e, f}}, CALLER);
}

WRAP(int, prctl, int option, long a, long b, long c, long d)
{
    if (option == PR_SET_SECCOMP)
        cpu_timer_stop_for_seccomp();
    return NEXT(prctl)(option, a, b, c, d);
}

static long forward_syscall(const struct syscall_arguments *call)
{
    const long *values = call->values;
    return NEXT(syscall)(call->number, values[0], values[1], values[2], values[3], values[4], values[5]);
}
