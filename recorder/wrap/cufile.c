// Wrappers for NVIDIA cuFile. The required types are declared here with the layout of cufile.h, so that a recorder
// built without CUDA still records cuFile calls.
#include "async.h"

struct cufile_abi_error {
    int cufile, cuda;
};

struct cufile_abi_descriptor {
    int type;
    union {
        int fd;
        void *other_handle;
    };
};

struct cufile_abi_batch_request {
    int mode;
    void *buffer;
    off_t offset, buffer_offset;
    size_t size;
    void *handle;
    int is_write;
    void *cookie;
};

struct cufile_abi_batch_event {
    void *cookie;
    int status;
    ssize_t result;
};

constexpr int HANDLE_IS_DESCRIPTOR = 1;
constexpr int STATUS_IN_PROGRESS = 0x3;
constexpr int STATUS_COMPLETE = 0x10;

static struct recorder_file *find_handle_file(const void *handle)
{
    const struct library_handle *found =
        call_ensure_recording() ? handle_table_find_handle(SPOOL_CUFILE, (uintptr_t)handle) : nullptr;
    return found ? found->file : nullptr;
}

WRAP(struct cufile_abi_error, cuFileHandleRegister, void **handle, struct cufile_abi_descriptor *descriptor)
{
    struct recorder_call call = call_begin_in_library(SPOOL_CUFILE, OP_OPEN, 0, nullptr, CALLER);
    struct cufile_abi_error error = NEXT_LAZY(cuFileHandleRegister)(handle, descriptor);
    if (!error.cufile && descriptor->type == HANDLE_IS_DESCRIPTOR) {
        call.file = call_init_on_fd(SPOOL_POSIX, OP_OTHER, descriptor->fd, call.caller).file;
        handle_table_set_handle(SPOOL_CUFILE, (uintptr_t)*handle, (struct library_handle){call.file});
    }
    call_end_in_library(&call, UNKNOWN, 0);
    return error;
}

WRAP(void, cuFileHandleDeregister, void *handle)
{
    struct recorder_call call = call_begin_in_library(SPOOL_CUFILE, OP_CLOSE, 0, find_handle_file(handle), CALLER);
    handle_table_set_handle(SPOOL_CUFILE, (uintptr_t)handle, (struct library_handle){});
    NEXT_LAZY(cuFileHandleDeregister)(handle);
    call_end_in_library(&call, UNKNOWN, 0);
}

#define WRAP_TRANSFER(name, direction)                                                              \
    WRAP(ssize_t, name, void *handle, void *buffer, size_t size, off_t offset, off_t buffer_offset) \
    {                                                                                               \
        struct recorder_call call =                                                                 \
            call_begin_in_library(SPOOL_CUFILE, direction, 0, find_handle_file(handle), CALLER);    \
        ssize_t transferred = NEXT_LAZY(name)(handle, buffer, size, offset, buffer_offset);         \
        call_end_in_library(&call, offset, transferred);                                            \
        return transferred;                                                                         \
    }

// A stream-ordered request has no completion call, so it is counted at submission with its requested size.
#define WRAP_STREAM_TRANSFER(name, direction)                                                                          \
    WRAP(struct cufile_abi_error, name, void *handle, void *buffer, size_t *size, off_t *offset, off_t *buffer_offset, \
         ssize_t *transferred, void *stream)                                                                           \
    {                                                                                                                  \
        struct recorder_call call =                                                                                    \
            call_begin_in_library(SPOOL_CUFILE, direction, OP_ASYNC, find_handle_file(handle), CALLER);                \
        struct cufile_abi_error error =                                                                                \
            NEXT_LAZY(name)(handle, buffer, size, offset, buffer_offset, transferred, stream);                         \
        call_end_in_library(&call, error.cufile ? UNKNOWN : *offset, error.cufile ? -1 : (int64_t)*size);              \
        return error;                                                                                                  \
    }

WRAP_TRANSFER(cuFileRead, OP_READ)
WRAP_TRANSFER(cuFileWrite, OP_WRITE)
WRAP_STREAM_TRANSFER(cuFileReadAsync, OP_READ)
WRAP_STREAM_TRANSFER(cuFileWriteAsync, OP_WRITE)

WRAP(struct cufile_abi_error, cuFileBatchIOSubmit, void *batch, unsigned count,
     struct cufile_abi_batch_request *requests, unsigned flags)
{
    for (unsigned i = 0; requests && i < count; i++) {
        struct recorder_file *file = find_handle_file(requests[i].handle);
        struct recorder_call call = {file != nullptr, SPOOL_CUFILE, requests[i].is_write ? OP_WRITE : OP_READ,
                                     .file = file, .caller = CALLER};
        async_begin_request((uintptr_t)batch, (uintptr_t)requests[i].cookie,
                            (struct async_request){call, requests[i].offset, (int64_t)requests[i].size});
    }
    struct cufile_abi_error error = NEXT_LAZY(cuFileBatchIOSubmit)(batch, count, requests, flags);
    for (unsigned i = 0; error.cufile && requests && i < count; i++)
        async_end_request((uintptr_t)batch, (uintptr_t)requests[i].cookie, -1);
    return error;
}

WRAP(struct cufile_abi_error, cuFileBatchIOGetStatus, void *batch, unsigned min_count, unsigned *count,
     struct cufile_abi_batch_event *events, void *timeout)
{
    struct cufile_abi_error error = NEXT_LAZY(cuFileBatchIOGetStatus)(batch, min_count, count, events, timeout);
    for (unsigned i = 0; !error.cufile && i < *count; i++)
        if (!(events[i].status & STATUS_IN_PROGRESS))
            async_end_request((uintptr_t)batch, (uintptr_t)events[i].cookie,
                              events[i].status == STATUS_COMPLETE ? events[i].result : -1);
    return error;
}
