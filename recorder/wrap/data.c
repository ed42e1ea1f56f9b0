// Wrappers for POSIX calls that transfer file data.
#include "wrap/hooks.h"

#include <sys/mman.h>

// `parameters` follow `int fd`, `arguments` forwards them, and `offset` is the file offset or AT_FILE_POSITION.
#define WRAP_TRANSFER(name, direction, parameters, arguments, offset)                                \
    WRAP(ssize_t, name, int fd, UNPACK parameters)                                                   \
    {                                                                                                \
        struct recorder_call call = call_begin_transfer(SPOOL_POSIX, direction, fd, offset, CALLER); \
        return call_end_transfer(&call, NEXT(name)(fd, UNPACK arguments), offset, KERNEL_COUNTS);    \
    }

// clang-format off
WRAP_TRANSFER(read, OP_READ, (void *data, size_t size), (data, size), AT_FILE_POSITION)
WRAP_TRANSFER(write, OP_WRITE, (const void *data, size_t size), (data, size), AT_FILE_POSITION)
WRAP_TRANSFER(pread, OP_READ, (void *data, size_t size, off_t offset), (data, size, offset), offset)
WRAP_TRANSFER(pwrite, OP_WRITE, (const void *data, size_t size, off_t offset), (data, size, offset), offset)
WRAP_TRANSFER(readv, OP_READ, (const struct iovec *iov, int count), (iov, count), AT_FILE_POSITION)
WRAP_TRANSFER(writev, OP_WRITE, (const struct iovec *iov, int count), (iov, count), AT_FILE_POSITION)
WRAP_TRANSFER(preadv, OP_READ, (const struct iovec *iov, int count, off_t offset), (iov, count, offset), offset)
WRAP_TRANSFER(pwritev, OP_WRITE, (const struct iovec *iov, int count, off_t offset), (iov, count, offset), offset)
WRAP_TRANSFER(preadv2, OP_READ, (const struct iovec *iov, int count, off_t offset, int flags),
              (iov, count, offset, flags), offset)
WRAP_TRANSFER(__read_chk, OP_READ, (void *data, size_t size, size_t capacity), (data, size, capacity), AT_FILE_POSITION)
WRAP_TRANSFER(__pread_chk, OP_READ, (void *data, size_t size, off_t offset, size_t capacity),
              (data, size, offset, capacity), offset)
// clang-format on

WRAP(ssize_t, pwritev2, int fd, const struct iovec *iov, int count, off_t offset, int flags)
{
    struct recorder_call call =
        call_begin_transfer_with_options(SPOOL_POSIX, OP_WRITE, fd, offset, call_get_write_options(flags), CALLER);
    return call_end_transfer(&call, NEXT(pwritev2)(fd, iov, count, offset, flags), offset, KERNEL_COUNTS);
}

ALIAS(__read, read);
ALIAS(__write, write);
ALIAS(pread64, pread);
ALIAS(pwrite64, pwrite);
ALIAS(__pread64, pread);
ALIAS(__pwrite64, pwrite);
ALIAS(preadv64, preadv);
ALIAS(pwritev64, pwritev);
ALIAS(preadv64v2, preadv2);
ALIAS(pwritev64v2, pwritev2);
ALIAS(__pread64_chk, __pread_chk);

// These transfer no file data, but rchar and wchar include their bytes, which would otherwise be unexplained.
#define WRAP_EVENTFD(name, direction, type)                                                                    \
    WRAP(int, name, int fd, type value)                                                                        \
    {                                                                                                          \
        struct recorder_call call = call_begin_transfer(SPOOL_POSIX, direction, fd, AT_FILE_POSITION, CALLER); \
        int result = NEXT(name)(fd, value);                                                                    \
        call_end_transfer(&call, result ? -1 : (long)sizeof(uint64_t), AT_FILE_POSITION, KERNEL_COUNTS);       \
        return result;                                                                                         \
    }

WRAP_EVENTFD(eventfd_read, OP_READ, uint64_t *)
WRAP_EVENTFD(eventfd_write, OP_WRITE, uint64_t)

// `*offset` is dereferenced only after a successful call, when the kernel has validated and advanced it.
static int64_t get_start_offset(const int64_t *offset, long transferred)
{
    return !offset ? AT_FILE_POSITION : transferred < 0 ? 0 : *offset - transferred;
}

struct fd_copy_call copy_begin_call(int in, const int64_t *in_offset, int out, const int64_t *out_offset,
                                    struct caller_frame caller)
{
    struct fd_copy_call copy = {.in_offset = in_offset, .out_offset = out_offset};
    copy.in = call_begin_transfer_with_options(SPOOL_POSIX, OP_READ, in, in_offset ? 0 : AT_FILE_POSITION,
                                               TRANSFER_UNLOCKED, caller);
    copy.out = call_begin_transfer_with_options(SPOOL_POSIX, OP_WRITE, out, out_offset ? 0 : AT_FILE_POSITION,
                                                TRANSFER_UNLOCKED, caller);
    return copy;
}

long copy_end_call(struct fd_copy_call *copy, long transferred, bool kernel_counts)
{
    // Between two files the time is counted once, for the write.
    if (copy->in.file && copy->out.file)
        copy->in.start_ns = process_get_time_ns();
    call_end_transfer(&copy->in, transferred, get_start_offset(copy->in_offset, transferred), kernel_counts);
    return call_end_transfer(&copy->out, transferred, get_start_offset(copy->out_offset, transferred), kernel_counts);
}

WRAP(ssize_t, copy_file_range, int in, off_t *in_offset, int out, off_t *out_offset, size_t size, unsigned flags)
{
    struct fd_copy_call copy = copy_begin_call(in, in_offset, out, out_offset, CALLER);
    return copy_end_call(&copy, NEXT(copy_file_range)(in, in_offset, out, out_offset, size, flags), KERNEL_COUNTS);
}

WRAP(ssize_t, sendfile, int out, int in, off_t *in_offset, size_t size)
{
    struct fd_copy_call copy = copy_begin_call(in, in_offset, out, nullptr, CALLER);
    return copy_end_call(&copy, NEXT(sendfile)(out, in, in_offset, size), KERNEL_COUNTS);
}
ALIAS(sendfile64, sendfile);

WRAP(ssize_t, splice, int in, off_t *in_offset, int out, off_t *out_offset, size_t size, unsigned flags)
{
    struct fd_copy_call copy = copy_begin_call(in, in_offset, out, out_offset, CALLER);
    return copy_end_call(&copy, NEXT(splice)(in, in_offset, out, out_offset, size, flags), KERNEL_IGNORES);
}

constexpr int RING_ENTRIES_OFFSET = 0x10000000; // IORING_OFF_SQES

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (flags & MAP_ANONYMOUS)
        return NEXT(mmap)(address, size, protection, flags, fd, offset);
    struct recorder_call call = call_begin_on_fd(SPOOL_POSIX, OP_MAP, fd, CALLER);
    void *mapped = NEXT(mmap)(address, size, protection, flags, fd, offset);
    if (offset == RING_ENTRIES_OFFSET && call.descriptor && !call.recorded &&
        !module_has_name(call.caller.address, "liburing"))
        async_flag_raw_ring();
    if (mapped == MAP_FAILED)
        call_end_with_result(&call, -1);
    else
        call_record_event(&call, &(struct call_event){.end_ns = process_get_time_ns(), .offset = offset, .size = size});
    return mapped;
}
ALIAS(mmap64, mmap);
