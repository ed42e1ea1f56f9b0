// Declarations shared between the wrapper files.
#pragma once

#include "async.h"

#include <linux/aio_abi.h>

// Linux native AIO, whether called through libaio or syscall().
void kernel_aio_begin_submit(uint64_t context, long count, struct iocb *const *blocks, struct caller_frame caller);
long kernel_aio_end_submit(uint64_t context, long count, struct iocb *const *blocks, long accepted_count);
long kernel_aio_complete_events(uint64_t context, const struct io_event *events, long count);

// A call that reads one descriptor and writes another. Either offset may be null.
struct fd_copy_call {
    struct recorder_call in, out;
    const int64_t *in_offset, *out_offset;
};

struct fd_copy_call copy_begin_call(int in, const int64_t *in_offset, int out, const int64_t *out_offset,
                                    struct caller_frame caller);
long copy_end_call(struct fd_copy_call *copy, long transferred, bool kernel_counts);

void close_range_invalidate_fds(unsigned first, unsigned last, unsigned flags);

// Whether `command` of fcntl() sets or tests a file lock.
bool is_lock_command(int command);
