// Wrappers for MPI-IO, independent of the MPI implementation. Open MPI's handles are pointers and MPICH's are mostly
// ints; both are passed in one register, so all are forwarded as mpi_word. Each function is also wrapped under its PMPI
// name, which the Fortran bindings call.
#include "call.h"
#include "handle_table.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

typedef uintptr_t mpi_word;

// The same in Open MPI and MPICH.
constexpr int MODE_CREATE = 1;
constexpr int MODE_WRONLY = 4;
constexpr int MODE_RDWR = 8;
constexpr int MODE_EXCL = 64;
constexpr int MAX_STATUS_IGNORE_VALUE = 1;
constexpr int STATUS_WORDS = 8;
constexpr int MAX_INFO_KEY_SIZE = 256;
constexpr int MAX_INFO_VALUE_LENGTH = 255;

// `offset` arguments that select the individual file pointer, or none that can be read, such as the shared one.
constexpr int AT_INDIVIDUAL_POINTER = -1;
constexpr int AT_UNKNOWN_OFFSET = -2;

struct recorder_mpi_call {
    const void *library;
    const char *path; // identifies the file in calls that take no handle
    mpi_word file;
    int64_t etype_offset; // of a transfer, in the view; or one of the values above
    struct library_handle *handle;
    struct recorder_call call;
    struct call_event event;
};

// ROMIO and Open MPI 5 take the prefix in "lustre:/scratch/a" for a driver, and Open MPI 4's own layer for a part of
// the name, so it is stripped unless a file has the whole name.
static const char *strip_driver_prefix(const char *path)
{
    static const char *const prefixes[] = {"ufs:",  "nfs:", "xfs:",  "pvfs2:",   "gpfs:",   "panfs:",  "lustre:",
                                           "daos:", "ime:", "pvfs:", "quobyte:", "testfs:", "beegfs:", "zoidfs:"};
    PRESERVE_ERRNO;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncasecmp(path, prefixes[i], strlen(prefixes[i])) && RAW_SYSCALL(faccessat, AT_FDCWD, path, F_OK))
            return path + strlen(prefixes[i]);
    return path;
}

static int64_t get_individual_position(const struct recorder_mpi_call *mpi)
{
    int64_t etype_offset = AT_UNKNOWN_OFFSET;
    LIBRARY_FUNCTION(int, PMPI_File_get_position, mpi->library, mpi_word, int64_t *)(mpi->file, &etype_offset);
    return etype_offset;
}

static void begin_mpi_call(struct recorder_mpi_call *mpi, enum spool_operation operation, unsigned flags,
                           struct caller_frame caller)
{
    if (operation == OP_UNLINK && mpi->path)
        mpi->path = strip_driver_prefix(mpi->path);
    mpi->call = call_begin_in_library(SPOOL_MPIIO, operation, flags, nullptr, caller);
    if (!mpi->call.recorded || !(mpi->handle = handle_table_find_handle(SPOOL_MPIIO, mpi->file)))
        return;
    mpi->call.file = mpi->handle->file;
    if (!mpi->handle->etype_size) // the view is empty, so it has no offsets
        mpi->etype_offset = AT_UNKNOWN_OFFSET;
    else if (mpi->etype_offset == AT_INDIVIDUAL_POINTER)
        mpi->etype_offset = get_individual_position(mpi);
}

// Returns whether the call succeeded on a recorded file.
static bool leave_mpi_call(struct recorder_mpi_call *mpi, int error)
{
    mpi->event = call_leave_library(&mpi->call, error);
    if (mpi->call.recorded && mpi->path)
        mpi->call.file = call_intern_library_file(
            mpi->call.operation == OP_OPEN ? strip_driver_prefix(mpi->path) : mpi->path, nullptr);
    return mpi->call.file && !error;
}

static int64_t get_datatype_size(const struct recorder_mpi_call *mpi, mpi_word type)
{
    int64_t size = 0;
    LIBRARY_FUNCTION(int, PMPI_Type_size_x, mpi->library, mpi_word, int64_t *)(type, &size);
    return MAX(size, 0);
}

// Converts an offset in the view to one in the file.
static int64_t get_byte_offset(const struct recorder_mpi_call *mpi, int64_t etype_offset)
{
    int64_t offset = UNKNOWN;
    LIBRARY_FUNCTION(int, PMPI_File_get_byte_offset, mpi->library, mpi_word, int64_t, int64_t *)
    (mpi->file, etype_offset, &offset);
    return offset;
}

// Returns how many of the `size` bytes of a read lie before the end of the file. A non-blocking read has no status
// yet, and that of a collective or noncontiguous one may count bytes past the end.
static int64_t limit_read_to_file_size(const struct recorder_mpi_call *mpi, int64_t size)
{
    struct library_handle *handle = mpi->handle;
    int64_t etype_size = handle->etype_size, etype_count = howmany(size, etype_size);
    if (get_byte_offset(mpi, mpi->etype_offset + etype_count - 1) + etype_size <= handle->known_size)
        return size;
    PRESERVE_ERRNO;
    struct stat status;
    if (RAW_SYSCALL(newfstatat, AT_FDCWD, handle->file->entry->strings, &status, 0) || !S_ISREG(status.st_mode) ||
        (handle->file->inode && handle->file->inode != status.st_ino))
        return size;
    handle->known_size = status.st_size;
    // A view's displacements never decrease, so the elements that start within the file are found by bisection.
    int64_t low = 0;
    for (int64_t high = etype_count; low < high;) {
        int64_t middle = high - (high - low) / 2;
        if (get_byte_offset(mpi, mpi->etype_offset + middle - 1) < status.st_size)
            low = middle;
        else
            high = middle - 1;
    }
    int64_t last_size = low ? MIN(status.st_size - get_byte_offset(mpi, mpi->etype_offset + low - 1), etype_size) : 0;
    return MIN(size, MAX(low - 1, 0) * etype_size + last_size);
}

// A non-null `status` belongs to a completed read. MPI_Get_count() would be undefined after a part of one element.
static void describe_transfer(struct recorder_mpi_call *mpi, int64_t count, mpi_word type, const void *status)
{
    int64_t size = count ? count * get_datatype_size(mpi, type) : 0, status_size = -1;
    if (status && size)
        LIBRARY_FUNCTION(int, PMPI_Get_elements_x, mpi->library, const void *, mpi_word, int64_t *)
    (status, mpi->handle->byte_type, &status_size);
    if (size && mpi->etype_offset >= 0) {
        mpi->event.offset = get_byte_offset(mpi, mpi->etype_offset);
        if (mpi->call.operation == OP_READ)
            size = limit_read_to_file_size(mpi, size);
    }
    mpi->event.size = status_size >= 0 ? MIN(status_size, size) : size;
}

// The value of MPI_BYTE differs between implementations, but it is the type of a new file's view.
static mpi_word get_byte_type(const struct recorder_mpi_call *mpi)
{
    int64_t displacement;
    mpi_word etype = 0, filetype = 0;
    char encoding[MAX_INFO_KEY_SIZE];
    LIBRARY_FUNCTION(int, PMPI_File_get_view, mpi->library, mpi_word, int64_t *, mpi_word *, mpi_word *, char *)
    (mpi->file, &displacement, &etype, &filetype, encoding);
    return etype;
}

// Queries the file, not the caller's info object, because MPI_INFO_NULL differs between implementations.
static void record_file_hints(const struct recorder_mpi_call *mpi)
{
    const void *library = mpi->library;
    mpi_word info = 0;
    int count = 0;
    mpi->call.file->has_hints = true;
    if (LIBRARY_FUNCTION(int, PMPI_File_get_info, library, mpi_word, mpi_word *)(mpi->file, &info))
        return;
    LIBRARY_FUNCTION(int, PMPI_Info_get_nkeys, library, mpi_word, int *)(info, &count);
    char hints[2048], *end = hints, key[MAX_INFO_KEY_SIZE], value[MAX_INFO_VALUE_LENGTH + 1];
    for (int i = 0, found = 0; i < count; i++) {
        LIBRARY_FUNCTION(int, PMPI_Info_get_nthkey, library, mpi_word, int, char *)(info, i, key);
        LIBRARY_FUNCTION(int, PMPI_Info_get, library, mpi_word, char *, int, char *, int *)
        (info, key, MAX_INFO_VALUE_LENGTH, value, &found);
        if (found && end + strlen(key) + strlen(value) + sizeof ",=" <= hints + sizeof hints)
            end = stpcpy(stpcpy(stpcpy(stpcpy(end, end > hints ? "," : ""), key), "="), value);
    }
    LIBRARY_FUNCTION(int, PMPI_Info_free, library, mpi_word *)(&info);
    struct recorder_thread *thread = end > hints ? thread_begin_update() : nullptr;
    if (thread) {
        struct recorder_file *thread_file = file_get_thread_copy(thread, mpi->call.file);
        if (thread_file)
            file_add_detail(thread, thread_file, ENTRY_HINTS, hints, end + 1 - hints);
        thread_end_update(thread);
    }
}

static void register_open_file(struct recorder_mpi_call *mpi, mpi_word communicator, int mode, mpi_word file)
{
    mpi->file = file;
    int rank_count = 1, rank = 0;
    LIBRARY_FUNCTION(int, PMPI_Comm_size, mpi->library, mpi_word, int *)(communicator, &rank_count);
    LIBRARY_FUNCTION(int, PMPI_Comm_rank, mpi->library, mpi_word, int *)(communicator, &rank);
    mpi->event.flags = rank_count > 1 ? OP_COLLECTIVE : 0;
    mpi->event.open_flags = (mode & MODE_RDWR     ? O_RDWR
                             : mode & MODE_WRONLY ? O_WRONLY
                                                  : 0) |
                            (mode & MODE_CREATE ? O_CREAT : 0) | (mode & MODE_EXCL ? O_EXCL : 0);
    struct library_handle handle = {mpi->call.file, .etype_size = 1, .byte_type = get_byte_type(mpi),
                                    .is_root_rank = rank == 0};
    handle_table_set_handle(SPOOL_MPIIO, file, handle);
    if (handle.is_root_rank && !mpi->call.file->has_hints)
        record_file_hints(mpi);
}

// `target` initializes members of `mpi`, which the statement `on_success` may use.
#define WRAP_MPI_SYMBOL(name, operation, flags, target, parameters, arguments, on_success) \
    WRAP(int, name, UNPACK parameters)                                                     \
    {                                                                                      \
        auto real = NEXT_LAZY(name);                                                       \
        struct recorder_mpi_call mpi = {real, UNPACK target};                              \
        begin_mpi_call(&mpi, operation, flags, CALLER);                                    \
        int error = real(UNPACK arguments);                                                \
        if (leave_mpi_call(&mpi, error)) {                                                 \
            on_success;                                                                    \
        }                                                                                  \
        call_record_event(&mpi.call, &mpi.event);                                          \
        return error;                                                                      \
    }

#define WRAP_FILE_CALL(name, ...) \
    WRAP_MPI_SYMBOL(MPI_File_##name, __VA_ARGS__) WRAP_MPI_SYMBOL(PMPI_File_##name, __VA_ARGS__)

// clang-format off
WRAP_FILE_CALL(open, OP_OPEN, 0, (.path = path),
               (mpi_word communicator, const char *path, int mode, mpi_word info, mpi_word *file),
               (communicator, path, mode, info, file), register_open_file(&mpi, communicator, mode, *file))
WRAP_FILE_CALL(close, OP_CLOSE, 0, (.file = file ? *file : 0), (mpi_word *file), (file),
               handle_table_set_handle(SPOOL_MPIIO, mpi.file, (struct library_handle){}))
WRAP_FILE_CALL(delete, OP_UNLINK, 0, (.path = path), (const char *path, mpi_word info), (path, info), )
WRAP_FILE_CALL(sync, OP_SYNC, 0, (.file = file), (mpi_word file), (file), )
WRAP_FILE_CALL(set_size, OP_TRUNCATE, 0, (.file = file), (mpi_word file, int64_t size), (file, size),
               mpi.handle->known_size = 0)
WRAP_FILE_CALL(preallocate, OP_ALLOCATE, 0, (.file = file), (mpi_word file, int64_t size), (file, size), )
WRAP_FILE_CALL(get_size, OP_STAT, 0, (.file = file), (mpi_word file, int64_t *size), (file, size), )
WRAP_FILE_CALL(set_info, OP_HINT, 0, (.file = file), (mpi_word file, mpi_word info), (file, info),
               if (mpi.handle->is_root_rank) record_file_hints(&mpi))
WRAP_FILE_CALL(seek, OP_SEEK, 0, (.file = file), (mpi_word file, int64_t offset, int whence), (file, offset, whence), )
WRAP_FILE_CALL(set_view, OP_VIEW, 0, (.file = file),
               (mpi_word file, int64_t displacement, mpi_word etype, mpi_word filetype, const char *encoding,
                mpi_word info),
               (file, displacement, etype, filetype, encoding, info),
               mpi.handle->etype_size = get_datatype_size(&mpi, filetype) ? get_datatype_size(&mpi, etype) : 0)
// clang-format on

// Replaces MPI_STATUS_IGNORE with a temporary status, which is needed to obtain the size of a read.
#define ENSURE_STATUS(status) ((mpi_word)(status) > MAX_STATUS_IGNORE_VALUE ? (status) : (mpi_word[STATUS_WORDS]){})

// The calls that begin a split collective take no `status_or_request`, and ignore that register. MPI 4 added the _c
// variants, whose count is 64 bits wide.
#define WRAP_TRANSFER_VARIANT(name, direction, flags, offset, offset_parameter, offset_argument, count_type)           \
    WRAP_FILE_CALL(                                                                                                    \
        name, direction, flags, (.file = file, .etype_offset = count > 0 ? (offset) : AT_UNKNOWN_OFFSET),              \
        (mpi_word file, UNPACK offset_parameter void *data, count_type count, mpi_word type, void *status_or_request), \
        (file, UNPACK offset_argument data, count, type,                                                               \
         status_or_request =                                                                                           \
             HAS_READ_STATUS(direction, flags) ? ENSURE_STATUS(status_or_request) : status_or_request),                \
        describe_transfer(&mpi, count, type, HAS_READ_STATUS(direction, flags) ? status_or_request : nullptr))

#define HAS_READ_STATUS(direction, flags) ((direction) == OP_READ && !((flags) & OP_ASYNC))

#define WRAP_TRANSFER(name, ...) \
    WRAP_TRANSFER_VARIANT(name, __VA_ARGS__, int) WRAP_TRANSFER_VARIANT(name##_c, __VA_ARGS__, int64_t)

#define WRAP_READ_AND_WRITE(prefix, suffix, ...)              \
    WRAP_TRANSFER(prefix##read##suffix, OP_READ, __VA_ARGS__) \
    WRAP_TRANSFER(prefix##write##suffix, OP_WRITE, __VA_ARGS__)

#define WRAP_AT_OFFSET(prefix, suffix, flags) \
    WRAP_READ_AND_WRITE(prefix, suffix, flags, offset, (int64_t offset, ), (offset, ))
#define WRAP_AT_POINTER(prefix, suffix, flags, pointer) WRAP_READ_AND_WRITE(prefix, suffix, flags, pointer, (), ())

// clang-format off
WRAP_AT_OFFSET(, _at, 0)
WRAP_AT_OFFSET(, _at_all, OP_COLLECTIVE)
WRAP_AT_OFFSET(, _at_all_begin, OP_COLLECTIVE | OP_ASYNC)
WRAP_AT_OFFSET(i, _at, OP_ASYNC)
WRAP_AT_OFFSET(i, _at_all, OP_COLLECTIVE | OP_ASYNC)
WRAP_AT_POINTER(, , 0, AT_INDIVIDUAL_POINTER)
WRAP_AT_POINTER(, _all, OP_COLLECTIVE, AT_INDIVIDUAL_POINTER)
WRAP_AT_POINTER(, _all_begin, OP_COLLECTIVE | OP_ASYNC, AT_INDIVIDUAL_POINTER)
WRAP_AT_POINTER(i, , OP_ASYNC, AT_INDIVIDUAL_POINTER)
WRAP_AT_POINTER(i, _all, OP_COLLECTIVE | OP_ASYNC, AT_INDIVIDUAL_POINTER)
WRAP_AT_POINTER(, _shared, 0, AT_UNKNOWN_OFFSET)
WRAP_AT_POINTER(i, _shared, OP_ASYNC, AT_UNKNOWN_OFFSET)
WRAP_AT_POINTER(, _ordered, OP_COLLECTIVE, AT_UNKNOWN_OFFSET)
WRAP_AT_POINTER(, _ordered_begin, OP_COLLECTIVE | OP_ASYNC, AT_UNKNOWN_OFFSET)
// clang-format on
