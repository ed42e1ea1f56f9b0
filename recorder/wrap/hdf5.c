// Wrappers for HDF5 1.10 to 2.x, with counters per dataset and attribute; see docs/recorded-calls.md.
#include "wrap/hdf5_query.h"

#include <fcntl.h>

constexpr int TRANSFER_COLLECTIVE = 1;
constexpr int ACCESS_RDWR = 1;

// H5O_token_t
struct hdf5_token {
    uint8_t bytes[16];
};

struct hdf5_call {
    const void *library;
    struct recorder_call call;
    struct call_event event;
    struct read_totals initial_reads; // tls.nested_reads when the call began
};

// The real function may be another interposer's, so the library is identified by a function that none of them wraps.
static const void *find_library(const void *real)
{
    return LAZY_SYMBOL("H5Iget_type", real, SCOPE_CALLER);
}

// Defines the wrapper of `name`. The statement `before` begins `hdf5.call`, and the expression `after` must end it.
// Both may use `caller` and `is_async`, and `after` may use `result`.
#define WRAP_HDF5_SYMBOL(type, name, parameters, arguments, has_event_set, before, after) \
    WRAP(type, name, UNPACK parameters)                                                   \
    {                                                                                     \
        auto real = NEXT_LAZY(name);                                                      \
        struct hdf5_call hdf5 = {find_library(real)};                                     \
        struct caller_frame caller = CALLER;                                              \
        [[maybe_unused]] bool is_async = has_event_set;                                   \
        before;                                                                           \
        type result = real(UNPACK arguments);                                             \
        hdf5.event = call_leave_library(&hdf5.call, result < 0);                          \
        if (hdf5.call.recorded && hdf5.library)                                           \
            (after);                                                                      \
        return result;                                                                    \
    }

#define WRAP_SYNC(type, name, parameters, arguments, ...) \
    WRAP_HDF5_SYMBOL(type, name, parameters, arguments, false, __VA_ARGS__)

// An asynchronous variant adds the caller's source location, and an event set that is 0 for a blocking call.
#define WRAP_ASYNC(type, name, parameters, arguments, ...)                                                       \
    WRAP_HDF5_SYMBOL(type, name,                                                                                 \
                     (const char *source, const char *function, unsigned line, UNPACK parameters, hid_t events), \
                     (source, function, line, UNPACK arguments, events), events != 0, __VA_ARGS__)

#define WRAP_SYNC_AND_ASYNC(type, name, ...) \
    WRAP_SYNC(type, name, __VA_ARGS__) WRAP_ASYNC(type, name##_async, __VA_ARGS__)

// `id` is the object that the call is counted on, or 0 if that is known only afterwards.
static void begin_call(struct hdf5_call *hdf5, enum spool_operation operation, hid_t id, struct caller_frame caller)
{
    bool is_nested = tls.active_layers & 1U << SPOOL_HDF5;
    struct recorder_file *file = id && !is_nested ? hdf5_find_object(hdf5->library, id) : nullptr;
    hdf5->initial_reads = tls.nested_reads;
    hdf5->call = call_begin_in_library(SPOOL_HDF5, operation, 0, file, caller);
}

static void end_call(struct hdf5_call *hdf5)
{
    call_record_event(&hdf5->call, &hdf5->event);
}

#define BEGIN(operation, id) begin_call(&hdf5, operation, id, caller)
#define ON_OBJECT(operation) BEGIN(operation, id), end_call(&hdf5)

static void end_file_open(struct hdf5_call *hdf5, hid_t id, const char *path, int flags)
{
    hdf5->call.file = hdf5_register_file(hdf5->library, id, path);
    hdf5->event.open_flags = flags;
    end_call(hdf5);
}

// Opening a group or a datatype is metadata time of the file, but not an open of it.
static void end_object_open(struct hdf5_call *hdf5, hid_t id, enum hdf5_naming naming, int flags)
{
    if (hdf5_get_id_type(hdf5->library, id) == HDF5_DATASET) {
        hdf5->call.file = hdf5_register_dataset(hdf5->library, id, naming);
    } else {
        hdf5->call.file = hdf5->call.file ?: hdf5_find_object(hdf5->library, id);
        hdf5->call.operation = OP_OTHER;
    }
    hdf5->event.open_flags = flags;
    end_call(hdf5);
}

#define OPENS_FILE(flags) BEGIN(OP_OPEN, 0), end_file_open(&hdf5, result, path, flags)
#define OPENS_OBJECT(location, flags) BEGIN(OP_OPEN, location), end_object_open(&hdf5, result, NAMED_BY_PATH, flags)
#define OPENS_REFERENCE(location) BEGIN(OP_OPEN, location), end_object_open(&hdf5, result, NAMED_BY_SEARCH, 0)

// h5py closes everything with H5Idec_ref(). Only the last reference to a file or a dataset counts as a close.
static void begin_close(struct hdf5_call *hdf5, hid_t id, struct caller_frame caller)
{
    enum hdf5_id_type type = hdf5_get_id_type(hdf5->library, id);
    if ((type == HDF5_FILE || type == HDF5_DATASET) && HDF5_FUNCTION(int, H5Iget_ref, hdf5->library, hid_t)(id) == 1)
        begin_call(hdf5, OP_CLOSE, id, caller);
}

#define CLOSES_OBJECT begin_close(&hdf5, id, caller), end_call(&hdf5)

static void end_link(struct hdf5_call *hdf5, hid_t id, int result)
{
    end_call(hdf5);
    if (result >= 0)
        hdf5_name_linked_dataset(hdf5->library, id);
}

// clang-format off
WRAP_SYNC_AND_ASYNC(hid_t, H5Fcreate, (const char *path, unsigned mode, hid_t creation, hid_t access),
                    (path, mode, creation, access), OPENS_FILE(O_RDWR | O_CREAT))
WRAP_SYNC_AND_ASYNC(hid_t, H5Fopen, (const char *path, unsigned mode, hid_t access), (path, mode, access),
                    OPENS_FILE(mode & ACCESS_RDWR ? O_RDWR : O_RDONLY))

#define CREATE_PARAMETERS \
    (hid_t id, const char *name, hid_t type, hid_t space, hid_t link, hid_t creation, hid_t access), \
    (id, name, type, space, link, creation, access)
#define OPEN_PARAMETERS (hid_t id, const char *name, hid_t access), (id, name, access)
// Expands the macros above before the wrapper macro counts its arguments.
#define APPLY(macro, ...) macro(__VA_ARGS__)

APPLY(WRAP_SYNC, hid_t, H5Dcreate2, CREATE_PARAMETERS, OPENS_OBJECT(id, O_CREAT))
APPLY(WRAP_ASYNC, hid_t, H5Dcreate_async, CREATE_PARAMETERS, OPENS_OBJECT(id, O_CREAT))
APPLY(WRAP_SYNC, hid_t, H5Dopen2, OPEN_PARAMETERS, OPENS_OBJECT(id, 0))
APPLY(WRAP_ASYNC, hid_t, H5Dopen_async, OPEN_PARAMETERS, OPENS_OBJECT(id, 0))
APPLY(WRAP_SYNC_AND_ASYNC, hid_t, H5Oopen, OPEN_PARAMETERS, OPENS_OBJECT(id, 0))
WRAP_SYNC(hid_t, H5Dcreate1, (hid_t id, const char *name, hid_t type, hid_t space, hid_t creation),
          (id, name, type, space, creation), OPENS_OBJECT(id, O_CREAT))
WRAP_SYNC(hid_t, H5Dcreate_anon, (hid_t id, hid_t type, hid_t space, hid_t creation, hid_t access),
          (id, type, space, creation, access), BEGIN(OP_OPEN, id),
          end_object_open(&hdf5, result, NAMED_LATER, O_CREAT))
WRAP_SYNC(hid_t, H5Dopen1, (hid_t id, const char *name), (id, name), OPENS_OBJECT(id, 0))
WRAP_SYNC_AND_ASYNC(hid_t, H5Oopen_by_idx,
                    (hid_t id, const char *group, int index_type, int order, uint64_t index, hid_t access),
                    (id, group, index_type, order, index, access), OPENS_OBJECT(id, 0))
WRAP_SYNC(hid_t, H5Oopen_by_addr, (hid_t id, uint64_t address), (id, address), OPENS_REFERENCE(id))
WRAP_SYNC(hid_t, H5Oopen_by_token, (hid_t id, struct hdf5_token token), (id, token), OPENS_REFERENCE(id))
WRAP_SYNC(hid_t, H5Rdereference1, (hid_t id, int type, const void *reference), (id, type, reference),
          OPENS_REFERENCE(id))
WRAP_SYNC(hid_t, H5Rdereference2, (hid_t id, hid_t access, int type, const void *reference),
          (id, access, type, reference), OPENS_REFERENCE(id))
WRAP_SYNC_AND_ASYNC(hid_t, H5Ropen_object, (void *reference, hid_t reference_access, hid_t access),
                    (reference, reference_access, access), OPENS_REFERENCE(0))
WRAP_SYNC(int, H5Olink, (hid_t id, hid_t group, const char *name, hid_t creation, hid_t access),
          (id, group, name, creation, access), BEGIN(OP_OTHER, id), end_link(&hdf5, id, result))

WRAP_SYNC_AND_ASYNC(int, H5Fclose, (hid_t id), (id), CLOSES_OBJECT)
WRAP_SYNC_AND_ASYNC(int, H5Dclose, (hid_t id), (id), CLOSES_OBJECT)
WRAP_SYNC_AND_ASYNC(int, H5Oclose, (hid_t id), (id), CLOSES_OBJECT)
WRAP_SYNC(int, H5Idec_ref, (hid_t id), (id), CLOSES_OBJECT)

WRAP_SYNC_AND_ASYNC(int, H5Fflush, (hid_t id, int scope), (id, scope), ON_OBJECT(OP_FLUSH))
WRAP_SYNC_AND_ASYNC(int, H5Oflush, (hid_t id), (id), ON_OBJECT(OP_FLUSH))
WRAP_SYNC(int, H5Dflush, (hid_t id), (id), ON_OBJECT(OP_FLUSH))
WRAP_SYNC_AND_ASYNC(int, H5Dset_extent, (hid_t id, const uint64_t *size), (id, size), ON_OBJECT(OP_TRUNCATE))
WRAP_SYNC(int, H5Dextend, (hid_t id, const uint64_t *size), (id, size), ON_OBJECT(OP_TRUNCATE))

// These move data without passing a dataset's elements to the program, so their bytes are counted in the layer below.
WRAP_SYNC_AND_ASYNC(int, H5Ocopy,
                    (hid_t origin, const char *name, hid_t id, const char *new_name, hid_t options, hid_t link),
                    (origin, name, id, new_name, options, link), ON_OBJECT(OP_OTHER))
WRAP_SYNC(int, H5Dvlen_get_buf_size, (hid_t id, hid_t type, hid_t space, uint64_t *size), (id, type, space, size),
          ON_OBJECT(OP_OTHER))
WRAP_SYNC(ssize_t, H5Fget_file_image, (hid_t id, void *data, size_t size), (id, data, size), ON_OBJECT(OP_OTHER))
// clang-format on

WRAP(int, H5close, void)
{
    int result = NEXT_LAZY(H5close)();
    hdf5_invalidate_identifiers();
    return result;
}

static uint8_t get_transfer_flags(const void *library, hid_t transfer_plist, bool is_async)
{
    int mode = 0;
    int (*get_mode)(hid_t, int *) = transfer_plist ? HDF5_FIND_FUNCTION(H5Pget_dxpl_mpio, library) : nullptr;
    bool is_collective = get_mode && get_mode(transfer_plist, &mode) >= 0 && mode == TRANSFER_COLLECTIVE;
    return (is_collective ? OP_COLLECTIVE : 0) | (is_async ? OP_ASYNC : 0);
}

// Every transfer of elements, of any API, ends here.
static void end_transfer(struct hdf5_call *hdf5, struct hdf5_transfer transfer, hid_t transfer_plist, bool is_async)
{
    if (!(hdf5->event.flags & OP_FAILED)) {
        transfer.is_async_read = is_async && hdf5->call.operation == OP_READ;
        hdf5->call.file =
            (transfer.is_attribute ? hdf5_find_attribute : hdf5_find_object)(hdf5->library, transfer.object);
        hdf5->event.size = hdf5_get_transfer_bytes(hdf5->library, &transfer);
        hdf5->event.flags = get_transfer_flags(hdf5->library, transfer_plist, is_async);
    }
    end_call(hdf5);
}

static void end_dataset_transfer(struct hdf5_call *hdf5, struct hdf5_transfer transfer, hid_t transfer_plist,
                                 bool is_async)
{
    end_transfer(hdf5, transfer, transfer_plist, is_async);
    if (hdf5->event.flags & (OP_FAILED | OP_ASYNC) || !hdf5->call.file || transfer.file_space == SPACE_PLIST)
        return;
    struct read_totals reads = {tls.nested_reads.count - hdf5->initial_reads.count,
                                tls.nested_reads.bytes - hdf5->initial_reads.bytes};
    hdf5_record_dataset_call(hdf5->call.file,
                             &(struct hdf5_dataset_call){hdf5->library, transfer.object, transfer.file_space,
                                                         hdf5->call.operation, hdf5->event.size,
                                                         hdf5->event.end_ns - hdf5->call.start_ns, reads});
}

struct hdf5_transfer_list {
    size_t count;
    const hid_t *datasets, *types, *memory_spaces, *file_spaces;
    void *const *buffers;
};

// Counts one call on each dataset, with an equal share of the time. A failure is counted once.
static void end_multi_transfer(struct hdf5_call *hdf5, struct hdf5_transfer_list list, hid_t transfer_plist,
                               bool is_async)
{
    if (hdf5->event.flags & OP_FAILED) {
        end_call(hdf5);
        return;
    }
    int64_t start_ns = hdf5->call.start_ns, duration_ns = hdf5->event.end_ns - start_ns, count = (int64_t)list.count;
    for (int64_t i = 0; i < count; i++) {
        hdf5->call.start_ns = start_ns + duration_ns * i / count;
        hdf5->event.end_ns = start_ns + duration_ns * (i + 1) / count;
        struct hdf5_transfer transfer = {list.datasets[i], list.types[i], list.memory_spaces[i], list.file_spaces[i],
                                         list.buffers[i]};
        end_transfer(hdf5, transfer, transfer_plist, is_async);
    }
}

// clang-format off
#define WRAP_TRANSFERS(verb, direction)                                                                                \
    WRAP_SYNC_AND_ASYNC(int, H5D##verb,                                                                                \
        (hid_t id, hid_t type, hid_t memory_space, hid_t file_space, hid_t plist, void *data),                         \
        (id, type, memory_space, file_space, plist, data), BEGIN(direction, id),                                       \
        end_dataset_transfer(&hdf5, ((struct hdf5_transfer){id, type, memory_space, file_space, data}), plist,         \
                             is_async))                                                                                \
    WRAP_SYNC_AND_ASYNC(int, H5D##verb##_multi,                                                                        \
        (size_t count, hid_t *ids, hid_t *types, hid_t *memory_spaces, hid_t *file_spaces, hid_t plist, void **data),  \
        (count, ids, types, memory_spaces, file_spaces, plist, data), BEGIN(direction, count && ids ? *ids : 0),       \
        end_multi_transfer(&hdf5, ((struct hdf5_transfer_list){count, ids, types, memory_spaces, file_spaces, data}),  \
                           plist, is_async))                                                                           \
    WRAP_SYNC_AND_ASYNC(int, H5A##verb, (hid_t id, hid_t type, void *data), (id, type, data), BEGIN(direction, 0),     \
        end_transfer(&hdf5, ((struct hdf5_transfer){id, type, .data = data, .is_attribute = true}), 0, is_async))

WRAP_TRANSFERS(read, OP_READ)
WRAP_TRANSFERS(write, OP_WRITE)
// clang-format on

// A chunk is transferred as it is stored, after its filters.
static void end_chunk_write(struct hdf5_call *hdf5, size_t size)
{
    hdf5->event.size = hdf5->event.flags & OP_FAILED ? 0 : (int64_t)size;
    end_call(hdf5);
}

// H5Dread_chunk2() only returns the chunk's size if `capacity` is too small.
static void end_chunk_read(struct hdf5_call *hdf5, hid_t id, const uint64_t *offset, size_t capacity)
{
    uint64_t size = 0;
    PRESERVE_ERRNO;
    if (!(hdf5->event.flags & OP_FAILED))
        HDF5_FUNCTION(int, H5Dget_chunk_storage_size, hdf5->library, hid_t, const void *, void *)(id, offset, &size);
    if (size > capacity)
        hdf5->call.operation = OP_OTHER;
    else
        hdf5->event.size = (int64_t)size;
    end_call(hdf5);
}

// clang-format off
#define WRAP_CHUNK_WRITE(name)                                                                                      \
    WRAP_SYNC(int, name, (hid_t id, hid_t plist, uint32_t filters, const uint64_t *offset, size_t size, void *data), \
              (id, plist, filters, offset, size, data), BEGIN(OP_WRITE, id), end_chunk_write(&hdf5, size))
#define WRAP_CHUNK_READ(name)                                                                                       \
    WRAP_SYNC(int, name, (hid_t id, hid_t plist, const uint64_t *offset, uint32_t *filters, void *data),            \
              (id, plist, offset, filters, data), BEGIN(OP_READ, id), end_chunk_read(&hdf5, id, offset, SIZE_MAX))

WRAP_CHUNK_WRITE(H5Dwrite_chunk)
WRAP_CHUNK_WRITE(H5DOwrite_chunk)
WRAP_CHUNK_READ(H5Dread_chunk)
WRAP_CHUNK_READ(H5Dread_chunk1)
WRAP_CHUNK_READ(H5DOread_chunk)
WRAP_SYNC(int, H5Dread_chunk2,
          (hid_t id, hid_t plist, const uint64_t *offset, uint32_t *filters, void *data, size_t *size),
          (id, plist, offset, filters, data, size), size_t capacity = data && size ? *size : 0; BEGIN(OP_READ, id),
          end_chunk_read(&hdf5, id, offset, capacity))
// clang-format on
