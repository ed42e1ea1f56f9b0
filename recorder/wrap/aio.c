// Wrappers for POSIX AIO, which glibc runs on internal threads, and for Linux native AIO through libaio.
#include "wrap/hooks.h"

#include <aio.h>

constexpr int POSIX_AIO = 1; // the `owner` key of POSIX AIO requests

static void begin_aiocb_request(const struct aiocb *block, enum spool_operation operation, struct caller_frame caller)
{
    async_assume_request_completed(POSIX_AIO, (uintptr_t)block);
    struct async_request request =
        async_prepare_request(operation, block->aio_fildes, block->aio_offset, (int64_t)block->aio_nbytes, 0, caller);
    request.kernel_counts = true;
    async_begin_request(POSIX_AIO, (uintptr_t)block, request);
}

#define WRAP_SUBMISSION(name, operation, parameters, arguments)     \
    WRAP(int, name, UNPACK parameters)                              \
    {                                                               \
        begin_aiocb_request(block, operation, CALLER);              \
        int result = NEXT(name)(UNPACK arguments);                  \
        if (result < 0)                                             \
            async_end_request(POSIX_AIO, (uintptr_t)block, result); \
        return result;                                              \
    }

// clang-format off
WRAP_SUBMISSION(aio_read, OP_READ, (struct aiocb *block), (block))
WRAP_SUBMISSION(aio_write, OP_WRITE, (struct aiocb *block), (block))
WRAP_SUBMISSION(aio_fsync, OP_SYNC, (int mode, struct aiocb *block), (mode, block))
// clang-format on

WRAP(ssize_t, aio_return, struct aiocb *block)
{
    if (block->__error_code != EINPROGRESS)
        async_end_request(POSIX_AIO, (uintptr_t)block, block->__return_value);
    return NEXT(aio_return)(block);
}

static int end_request_if_complete(const struct aiocb *block, int error)
{
    if (error != EINPROGRESS)
        async_end_request(POSIX_AIO, (uintptr_t)block, error ? -1 : block->__return_value);
    return error;
}

WRAP(int, aio_error, const struct aiocb *block)
{
    return end_request_if_complete(block, NEXT(aio_error)(block));
}

WRAP(int, lio_listio, int mode, struct aiocb *const *blocks, int count, struct sigevent *notification)
{
    for (int i = 0; i < count; i++)
        if (blocks[i] && blocks[i]->aio_lio_opcode != LIO_NOP)
            begin_aiocb_request(blocks[i], blocks[i]->aio_lio_opcode == LIO_READ ? OP_READ : OP_WRITE, CALLER);
    int result = NEXT(lio_listio)(mode, blocks, count, notification);
    for (int i = 0; mode == LIO_WAIT && i < count; i++)
        if (blocks[i])
            end_request_if_complete(blocks[i], blocks[i]->__error_code);
    return result;
}

ALIAS(aio_read64, aio_read);
ALIAS(aio_write64, aio_write);
ALIAS(aio_fsync64, aio_fsync);
ALIAS(aio_return64, aio_return);
ALIAS(aio_error64, aio_error);
ALIAS(lio_listio64, lio_listio);

static enum spool_operation get_iocb_operation(const struct iocb *block)
{
    switch (block->aio_lio_opcode) {
    case IOCB_CMD_PREAD:
    case IOCB_CMD_PREADV:
        return OP_READ;
    case IOCB_CMD_PWRITE:
    case IOCB_CMD_PWRITEV:
        return OP_WRITE;
    case IOCB_CMD_FSYNC:
        return OP_SYNC;
    case IOCB_CMD_FDSYNC:
        return OP_DATA_SYNC;
    default:
        return OP_OTHER;
    }
}

void kernel_aio_begin_submit(uint64_t context, long count, struct iocb *const *blocks, struct caller_frame caller)
{
    for (long i = 0; blocks && i < count && blocks[i]; i++) {
        const struct iocb *block = blocks[i];
        int64_t size = (int64_t)block->aio_nbytes;
        if (block->aio_lio_opcode == IOCB_CMD_PREADV || block->aio_lio_opcode == IOCB_CMD_PWRITEV)
            size = async_sum_iovec_sizes((const struct iovec *)block->aio_buf, block->aio_nbytes);
        // The kernel copies the iocb, so the program may reuse it while the request is in flight.
        async_begin_request(context, (uintptr_t)block,
                            async_prepare_request(get_iocb_operation(block), (int)block->aio_fildes, block->aio_offset,
                                                  size, call_get_write_options(block->aio_rw_flags), caller));
    }
}

long kernel_aio_end_submit(uint64_t context, long count, struct iocb *const *blocks, long accepted_count)
{
    for (long i = accepted_count < 0 ? 0 : accepted_count; blocks && i < count; i++)
        async_discard_request(context, (uintptr_t)blocks[i]);
    return accepted_count;
}

long kernel_aio_complete_events(uint64_t context, const struct io_event *events, long count)
{
    for (long i = 0; i < count; i++)
        async_end_request(context, events[i].obj, events[i].res);
    return count;
}

WRAP(int, io_submit, uint64_t context, long count, struct iocb **blocks)
{
    kernel_aio_begin_submit(context, count, blocks, CALLER);
    return (int)kernel_aio_end_submit(context, count, blocks, NEXT_LAZY(io_submit)(context, count, blocks));
}

WRAP(int, io_getevents, uint64_t context, long min_count, long max_count, struct io_event *events, void *timeout)
{
    return (int)kernel_aio_complete_events(context, events,
                                           NEXT_LAZY(io_getevents)(context, min_count, max_count, events, timeout));
}

WRAP(int, io_pgetevents, uint64_t context, long min_count, long max_count, struct io_event *events, void *timeout,
     void *signal_mask)
{
    return (int)kernel_aio_complete_events(
        context, events, NEXT_LAZY(io_pgetevents)(context, min_count, max_count, events, timeout, signal_mask));
}
