// Building blocks for wrappers: begin a call, invoke the real function, then end the call with its result. Every
// call_end_*() function returns that result and preserves errno.
#pragma once

#include "offset.h"
#include "stdio_vtable.h"

bool call_start_recording();

// Returns whether the process is recording. Recording starts in the library constructor or the first wrapped call,
// whichever runs first, and restarts in the first wrapped call after a fork.
static inline bool call_ensure_recording()
{
    return likely(__atomic_load_n(process.phase, __ATOMIC_ACQUIRE) == PHASE_RECORDING) || call_start_recording();
}

// Begins a call that identifies its file by a path.
ALWAYS_INLINE struct recorder_call call_begin_on_path(enum spool_layer layer, enum spool_operation operation,
                                                      struct caller_frame caller)
{
    struct recorder_call call = {call_ensure_recording(), layer, operation, .caller = caller};
    call.start_ns = call.recorded ? process_get_time_ns() : 0;
    return call;
}

// Initializes a call without starting its timer. It is recorded only if `fd` refers to a KIND_FILE.
ALWAYS_INLINE struct recorder_call call_init_on_fd(enum spool_layer layer, enum spool_operation operation, int fd,
                                                   struct caller_frame caller)
{
    struct recorder_call call = {false, layer, operation, .caller = caller};
    if (call_ensure_recording() && (call.descriptor = descriptor_get_state(fd))) {
        call.recorded = call.descriptor->kind == KIND_FILE;
        call.file = call.descriptor->file;
    }
    return call;
}

ALWAYS_INLINE struct recorder_call call_begin_on_fd(enum spool_layer layer, enum spool_operation operation, int fd,
                                                    struct caller_frame caller)
{
    struct recorder_call call = call_init_on_fd(layer, operation, fd, caller);
    call.start_ns = call.recorded ? process_get_time_ns() : 0;
    return call;
}

enum transfer_option : uint8_t {
    TRANSFER_APPENDS = 1,  // RWF_APPEND
    TRANSFER_UNLOCKED = 2, // may wait for another process, so it must not hold a position lock
};

// The slow path of call_begin_transfer_with_options(), for a descriptor whose offset may not be predictable.
struct recorder_call call_begin_unpredicted_transfer(enum spool_layer layer, enum spool_operation direction, int fd,
                                                     int64_t offset, unsigned options, struct caller_frame caller);

ALWAYS_INLINE struct recorder_call call_begin_transfer_with_options(enum spool_layer layer,
                                                                    enum spool_operation direction, int fd,
                                                                    int64_t offset, unsigned options,
                                                                    struct caller_frame caller)
{
    struct descriptor_state *descriptor = call_ensure_recording() ? descriptor_get_state(fd) : nullptr;
    if (unlikely(!descriptor || descriptor->kind != KIND_FILE))
        return (struct recorder_call){false, layer, direction, .descriptor = descriptor};
    if (unlikely((offset == AT_FILE_POSITION && --descriptor->unverified_budget < 0) ||
                 (direction == OP_WRITE && !descriptor->is_write_predictable) || options & TRANSFER_APPENDS))
        return call_begin_unpredicted_transfer(layer, direction, fd, offset, options, caller);
    return (struct recorder_call){true,
                                  layer,
                                  direction,
                                  .descriptor = descriptor,
                                  .file = descriptor->file,
                                  .caller = caller,
                                  .start_ns = process_get_time_ns()};
}

ALWAYS_INLINE struct recorder_call call_begin_transfer(enum spool_layer layer, enum spool_operation direction, int fd,
                                                       int64_t offset, struct caller_frame caller)
{
    return call_begin_transfer_with_options(layer, direction, fd, offset, 0, caller);
}

// Converts the `flags` of pwritev2() and of asynchronous writes.
static inline unsigned call_get_write_options(long flags)
{
    constexpr int APPEND_FLAG = 0x10; // RWF_APPEND, which older headers lack
    return flags & APPEND_FLAG ? TRANSFER_APPENDS : 0;
}

// Values for `kernel_counts`: rchar and wchar include most transfers, but not splice or Linux native AIO.
constexpr bool KERNEL_COUNTS = true;
constexpr bool KERNEL_IGNORES = false;

long call_end_transfer(const struct recorder_call *call, long transferred, int64_t offset, bool kernel_counts);

// In these functions, a negative result means failure.
long call_end_with_result(const struct recorder_call *call, long result);
long call_end_on_path(const struct recorder_call *call, long result, int directory_fd, const char *path);
long call_end_open(const struct recorder_call *call, long fd, int directory_fd, const char *path, int flags);
long call_end_rename(const struct recorder_call *call, long result, int directory_fd, const char *path,
                     int new_directory_fd, const char *new_path, unsigned flags);
long call_end_seek(const struct recorder_call *call, long position);
long call_end_dup(const struct recorder_call *call, long fd);

// Removes `fd` from the table before the real close, after which another thread may reuse the number. An `fd` that is
// not in the table is not queried, which keeps loops that close every number fast.
ALWAYS_INLINE struct recorder_call call_begin_close(enum spool_layer layer, int fd, struct caller_frame caller)
{
    struct recorder_call call = {false, layer, OP_CLOSE, .caller = caller};
    const struct descriptor_state *descriptor = descriptor_remove_state(fd);
    if (descriptor && descriptor->kind == KIND_FILE && call_ensure_recording()) {
        if (unlikely(descriptor->may_extend_layout))
            descriptor_reload_layout(descriptor, fd);
        call.recorded = true;
        call.file = descriptor->file;
        call.start_ns = process_get_time_ns();
    }
    return call;
}

// Counts a call that has just ended. `event` needs only the fields that `call` does not provide.
void call_record_event(const struct recorder_call *call, struct call_event *event);

// Begins a call in a layer above POSIX. Lower-layer calls inside it get OP_NESTED and its call site. It is not
// recorded inside another call of the same `layer`, as when MPI_File_open calls PMPI_File_open.
struct recorder_call call_begin_in_library(enum spool_layer layer, enum spool_operation operation, unsigned flags,
                                           struct recorder_file *file, struct caller_frame caller);

// Call as soon as the library function returns. The caller completes the event and passes it to call_record_event().
struct call_event call_leave_library(const struct recorder_call *call, bool failed);

// Leaves and records the call in one step. A negative `transferred` means failure.
void call_end_in_library(const struct recorder_call *call, int64_t offset, int64_t transferred);

// Returns the return address of the call site, to be saved for an asynchronous request.
const void *call_get_site_address(const struct recorder_call *call);

// Returns the file for `path` and the optional `dataset`, for layers above POSIX; null on failure.
struct recorder_file *call_intern_library_file(const char *path, const char *dataset);
