#include "call.h"

#include "startup.h"

#include <fcntl.h>

// `operation` and `flags` are separate parameters so that constant arguments eliminate dead code.
ALWAYS_INLINE void count_call(struct recorder_thread *thread, const struct recorder_call *call,
                              struct recorder_file *file, enum spool_operation operation, unsigned flags,
                              struct call_event *event)
{
    bool nested = tls.active_layers;
    const struct cached_call_site *call_site =
        call_site_resolve_caller(thread, unlikely(nested) ? call_site_make_caller(tls.outer_call_site) : call->caller);
    if (unlikely(nested) && operation == OP_READ && call->layer <= SPOOL_STDIO) {
        tls.nested_reads.count++;
        tls.nested_reads.bytes += event->size;
    }
    event->start_ns = call->start_ns;
    if (likely(file && (file = file_get_thread_copy(thread, file))))
        count_event(thread, file, call_site->number, call->layer, operation, flags | (nested ? OP_NESTED : 0), event);
}

// Counts a synchronous call that has no size, with the code for transfers eliminated.
ALWAYS_INLINE void count_metadata_call(struct recorder_thread *thread, const struct recorder_call *call,
                                       struct recorder_file *file, struct call_event *event)
{
    enum spool_operation operation = call->operation;
    if (operation <= OP_WRITE || operation == OP_MAP)
        __builtin_unreachable();
    count_call(thread, call, file, operation, (call->flags | event->flags) & ~OP_ASYNC, event);
}

static void count_generic_call(struct recorder_thread *thread, const struct recorder_call *call,
                               struct recorder_file *file, struct call_event *event)
{
    count_call(thread, call, file, call->operation, call->flags | event->flags, event);
}

void call_record_event(const struct recorder_call *call, struct call_event *event)
{
    struct recorder_thread *thread = call->recorded ? thread_begin_update() : nullptr;
    if (thread) {
        count_generic_call(thread, call, call->file, event);
        thread_end_update(thread);
    }
}

static inline uint8_t get_failure_flags(long result)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Errno): `result` is negative only after a call that has set errno
    return likely(result >= 0) ? 0 : OP_FAILED | (errno == ENOENT || errno == ENOTDIR ? OP_PATH_NOT_FOUND : 0);
}

#define EVENT_FROM_RESULT(result) \
    {.end_ns = process_get_time_ns(), .offset = UNKNOWN, .flags = get_failure_flags(result)}

struct recorder_call call_begin_unpredicted_transfer(enum spool_layer layer, enum spool_operation direction, int fd,
                                                     int64_t offset, unsigned options, struct caller_frame caller)
{
    struct recorder_call call = call_init_on_fd(layer, direction, fd, caller);
    if (call.recorded)
        call.offset_query = offset_prepare_query(call.descriptor, fd, direction == OP_WRITE, offset == AT_FILE_POSITION,
                                                 options & TRANSFER_APPENDS, !(options & TRANSFER_UNLOCKED));
    call.recorded &= !call.offset_query.kind;
    call.start_ns = process_get_time_ns();
    return call;
}

// Determines the transfer's file offset, and updates the position and size in `descriptor`.
ALWAYS_INLINE void resolve_transfer_offset(struct call_event *event, struct descriptor_state *descriptor, bool is_write,
                                           int64_t offset)
{
    bool uses_position = offset == AT_FILE_POSITION;
    if (is_write && descriptor->appends)
        offset = descriptor->size;
    else if (uses_position)
        offset = descriptor->position;
    int64_t end = offset + event->size;
    event->offset = offset;
    event->is_consecutive = (uses_position && !descriptor->has_seeked) || (descriptor->is_newly_opened && !offset);
    event->appends = is_write && end > descriptor->size;
    // Threads may share the descriptor's cache line, so fields are written only when they change.
    if (event->appends)
        descriptor->size = end;
    if (uses_position)
        descriptor->position = end;
    if (descriptor->is_newly_opened || (uses_position && descriptor->has_seeked))
        descriptor->is_newly_opened = descriptor->has_seeked = false;
}

ALWAYS_INLINE void count_transfer(const struct recorder_call *call, enum spool_operation direction, long transferred,
                                  int64_t offset, bool kernel_counts)
{
    struct call_event event = {.end_ns = process_get_time_ns(), .size = transferred};
    struct recorder_thread *thread = thread_begin_update();
    if (unlikely(!thread))
        return;
    if (likely(kernel_counts))
        thread->entry->counted_bytes[direction] += transferred;
    resolve_transfer_offset(&event, call->descriptor, direction == OP_WRITE, offset);
    if (call->layer > SPOOL_STDIO)
        __builtin_unreachable();
    count_call(thread, call, call->file, direction, 0, &event);
    thread_end_update(thread);
}

static void count_non_file_bytes(const struct recorder_call *call, long transferred, bool kernel_counts)
{
    struct recorder_thread *thread = thread_begin_update();
    if (!thread)
        return;
    if (call->descriptor->kind == KIND_PIPE)
        thread->entry->piped_bytes[call->operation] += transferred;
    if (likely(kernel_counts))
        thread->entry->counted_bytes[call->operation] += transferred;
    thread_end_update(thread);
}

[[gnu::noinline]] static void count_queried_transfer(const struct recorder_call *call, long transferred,
                                                     bool kernel_counts)
{
    struct descriptor_state *descriptor = call->descriptor;
    struct call_event event = EVENT_FROM_RESULT(transferred);
    event.size = MAX(transferred, 0);
    event.offset = offset_finish_query(call, transferred);
    bool uses_position = call->offset_query.kind == QUERY_POSITION;
    event.is_consecutive = uses_position && !descriptor->has_seeked;
    if (call->operation == OP_WRITE && event.offset >= 0) {
        event.appends = descriptor->appends || event.offset + event.size > descriptor->size;
        if (event.appends && !descriptor->appends)
            descriptor->size = event.offset + event.size;
    }
    if (uses_position && transferred >= 0)
        descriptor->is_newly_opened = descriptor->has_seeked = false;
    struct recorder_thread *thread = thread_begin_update();
    if (!thread)
        return;
    if (likely(kernel_counts))
        thread->entry->counted_bytes[call->operation] += event.size;
    count_generic_call(thread, call, call->file, &event);
    thread_end_update(thread);
}

long call_end_transfer(const struct recorder_call *call, long transferred, int64_t offset, bool kernel_counts)
{
    bool is_predicted = likely(transferred >= 0 && call->recorded);
    if (is_predicted && call->operation == OP_READ) {
        count_transfer(call, OP_READ, transferred, offset, kernel_counts);
    } else if (is_predicted) {
        count_transfer(call, OP_WRITE, transferred, offset, kernel_counts);
    } else if (call->offset_query.kind) {
        count_queried_transfer(call, transferred, kernel_counts);
    } else if (transferred < 0) {
        call_end_with_result(call, transferred);
    } else if (call->descriptor) {
        count_non_file_bytes(call, transferred, kernel_counts);
    }
    return transferred;
}

long call_end_with_result(const struct recorder_call *call, long result)
{
    if (!call->recorded)
        return result;
    struct call_event event = EVENT_FROM_RESULT(result);
    struct recorder_thread *thread = thread_begin_update();
    if (unlikely(!thread))
        return result;
    if (unlikely(is_sized_operation(call->operation, 0) || call->flags))
        count_generic_call(thread, call, call->file, &event);
    else
        count_metadata_call(thread, call, call->file, &event);
    thread_end_update(thread);
    return result;
}

// Sets `*directory` to the file of `directory_fd` if `path` is relative to it. Returns false if that is unknown.
static inline bool find_base_directory(int directory_fd, const char *path, struct recorder_file **directory)
{
    *directory = nullptr;
    if (directory_fd == AT_FDCWD || (path && *path == '/'))
        return path;
    const struct descriptor_state *descriptor = descriptor_get_state(directory_fd);
    return descriptor && descriptor->kind == KIND_FILE && (*directory = descriptor->file);
}

// Returns the file that the call was counted for, or null. `open_flags` is UNKNOWN for calls other than opens.
ALWAYS_INLINE struct recorder_file *count_path_call(const struct recorder_call *call, long result, int directory_fd,
                                                    const char *path, int open_flags)
{
    if (!call->recorded)
        return nullptr;
    struct call_event event = EVENT_FROM_RESULT(result);
    PRESERVE_ERRNO;
    // After these errors the kernel may not have validated `path`, so dereferencing it is unsafe.
    bool readable = result >= 0 || (errno != EFAULT && errno != EINVAL && errno != ENOSYS && errno != ENAMETOOLONG);
    struct recorder_file *directory, *file;
    struct recorder_thread *thread =
        readable && find_base_directory(directory_fd, path, &directory) ? thread_begin_update() : nullptr;
    if (!thread)
        return nullptr;
    if (directory && (!path || !*path)) { // AT_EMPTY_PATH
        file = directory;
    } else {
        file = file_intern_by_path(thread, directory_fd, directory, path);
        // A path that the call has removed cannot be revalidated on disk.
        bool is_removed = result >= 0 && (call->operation == OP_UNLINK || call->operation == OP_RENAME);
        if (file && (!is_removed || file->is_detached))
            file = file_revalidate_name(thread, file);
        if (file && is_removed && call->operation == OP_UNLINK)
            file_record_unlink(file, call->start_ns);
    }
    if (open_flags != UNKNOWN && result >= 0) {
        event.open_flags = open_flags;
        file = descriptor_register_open(thread, (int)result, file, open_flags);
    }
    // Skip FIFOs: their open blocks until the peer opens, which is not I/O time.
    if (file && file->kind <= KIND_FILE)
        count_metadata_call(thread, call, file, &event);
    thread_end_update(thread);
    return file;
}

long call_end_rename(const struct recorder_call *call, long result, int directory_fd, const char *path,
                     int new_directory_fd, const char *new_path, unsigned flags)
{
    constexpr unsigned EXCHANGE_FLAG = 2; // RENAME_EXCHANGE, which older headers lack
    struct recorder_file *old_file = count_path_call(call, result, directory_fd, path, UNKNOWN), *directory;
    if (!old_file || result < 0)
        return result;
    PRESERVE_ERRNO;
    struct recorder_thread *thread =
        find_base_directory(new_directory_fd, new_path, &directory) ? thread_begin_update() : nullptr;
    if (!thread)
        return result;
    struct recorder_file *new_file = file_intern_by_path(thread, new_directory_fd, directory, new_path);
    if (new_file && old_file->owner == thread)
        file_record_rename(thread, old_file, new_file, flags & EXCHANGE_FLAG, call->start_ns);
    thread_end_update(thread);
    return result;
}

long call_end_on_path(const struct recorder_call *call, long result, int directory_fd, const char *path)
{
    count_path_call(call, result, directory_fd, path, UNKNOWN);
    return result;
}

long call_end_open(const struct recorder_call *call, long fd, int directory_fd, const char *path, int flags)
{
    count_path_call(call, fd, directory_fd, path, flags & INT32_MAX);
    return fd;
}

long call_end_seek(const struct recorder_call *call, long position)
{
    if (call->recorded && position >= 0) {
        call->descriptor->has_seeked |= position != call->descriptor->position;
        call->descriptor->position = position;
        if (call->descriptor->is_shared)
            offset_switch_alias(call->descriptor);
    }
    return call_end_with_result(call, position);
}

long call_end_dup(const struct recorder_call *call, long fd)
{
    call_end_with_result(call, fd);
    if (fd >= 0)
        descriptor_register_dup(call->descriptor, (int)fd);
    return fd;
}

const void *call_get_site_address(const struct recorder_call *call)
{
    if (tls.active_layers)
        return tls.outer_call_site;
    struct recorder_thread *thread = thread_begin_update();
    if (!thread)
        return nullptr;
    const void *address = call_site_resolve_caller(thread, call->caller)->address;
    thread_end_update(thread);
    return address;
}

struct recorder_call call_begin_in_library(enum spool_layer layer, enum spool_operation operation, unsigned flags,
                                           struct recorder_file *file, struct caller_frame caller)
{
    struct recorder_call call = {call_ensure_recording() && !(tls.active_layers & 1U << layer),
                                 layer,
                                 operation,
                                 flags,
                                 .file = file,
                                 .caller = caller};
    if (call.recorded) {
        tls.outer_call_site = call_get_site_address(&call);
        tls.active_layers |= 1U << layer;
        call.caller = call_site_make_caller(tls.outer_call_site);
        call.start_ns = process_get_time_ns();
    }
    return call;
}

struct call_event call_leave_library(const struct recorder_call *call, bool failed)
{
    struct call_event event = {.offset = UNKNOWN, .flags = failed ? OP_FAILED : 0};
    if (call->recorded) {
        event.end_ns = process_get_time_ns();
        tls.active_layers &= ~(1U << call->layer);
    }
    return event;
}

void call_end_in_library(const struct recorder_call *call, int64_t offset, int64_t transferred)
{
    struct call_event event = call_leave_library(call, transferred < 0);
    event.offset = offset;
    event.size = MAX(transferred, 0);
    call_record_event(call, &event);
}

struct recorder_file *call_intern_library_file(const char *path, const char *dataset)
{
    struct recorder_thread *thread = thread_begin_update();
    if (!thread)
        return nullptr;
    PRESERVE_ERRNO;
    struct recorder_file *file = file_revalidate_name(thread, file_intern_by_path(thread, AT_FDCWD, nullptr, path));
    if (file && dataset)
        file = file_intern_dataset(thread, file, dataset);
    thread_end_update(thread);
    return file;
}

static ssize_t handle_stream_read(FILE *stream, void *data, ssize_t size)
{
    struct recorder_call call = call_begin_transfer(SPOOL_STDIO, OP_READ, stream->_fileno, AT_FILE_POSITION, CALLER);
    ssize_t transferred = stdio_originals.read(stream, data, size);
    return call_end_transfer(&call, transferred, AT_FILE_POSITION, KERNEL_COUNTS);
}

static ssize_t handle_stream_write(FILE *stream, const void *data, ssize_t size)
{
    struct recorder_call call = call_begin_transfer(SPOOL_STDIO, OP_WRITE, stream->_fileno, AT_FILE_POSITION, CALLER);
    ssize_t transferred = stdio_originals.write(stream, data, size);
    // On error, _IO_file_write returns the bytes written so far instead of -1.
    call_end_transfer(&call, !transferred && size ? -1 : transferred, AT_FILE_POSITION, KERNEL_COUNTS);
    return transferred;
}

static off_t handle_stream_seek(FILE *stream, off_t offset, int whence)
{
    // fopen() seeks to the end to append. That is part of the open, and its descriptor would have to be looked up.
    if (tls.is_opening_stream)
        return stdio_originals.seek(stream, offset, whence);
    struct recorder_call call = call_begin_on_fd(SPOOL_STDIO, OP_SEEK, stream->_fileno, CALLER);
    return call_end_seek(&call, stdio_originals.seek(stream, offset, whence));
}

static int handle_stream_close(FILE *stream)
{
    struct recorder_call call = call_begin_close(SPOOL_STDIO, stream->_fileno, CALLER);
    return (int)call_end_with_result(&call, stdio_originals.close(stream));
}

// The stdio hooks restart recording after a fork, like any other call, so they are passed down to the startup code.
COLD bool call_start_recording()
{
    static const struct stdio_functions hooks = {handle_stream_read, handle_stream_write, handle_stream_seek,
                                                 handle_stream_close};
    return startup_begin_recording(&hooks);
}
