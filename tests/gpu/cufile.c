// A mock for libcufile.so.0, on the simulated GPUs of the mock for libcuda.
#include "sim.h"

#include "base/memory.h"

#include <cufile.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendor's names differ

constexpr int MAX_BATCH_SIZE = 128;
constexpr int SHADOW_BUFFER_SIZE = 16 << 20;
constexpr int LOST_BLOCK_OFFSET = 1000 * 4096;

static const CUfileError_t success = {CU_FILE_SUCCESS};
static bool opened, counting;
static int stats_level;
static atomic_ulong nvfs, p2p, posix, mixed_batches, requests;

// Like the real library, it creates cufile.log unless CUFILE_LOGFILE_PATH is set.
CUfileError_t cuFileDriverOpen()
{
    SIM_REQUIRE(sim_current_gpu >= 0 && !opened);
    close(open(getenv("CUFILE_LOGFILE_PATH") ?: "cufile.log", O_WRONLY | O_CREAT, 0600));
    sim_hang_on_fault("hang-cufile");
    opened = !sim_has_fault("no-cufile");
    return opened ? success : (CUfileError_t){CU_FILE_DRIVER_NOT_INITIALIZED};
}

// A handle is its descriptor.
CUfileError_t cuFileHandleRegister(CUfileHandle_t *handle, CUfileDescr_t *description)
{
    SIM_REQUIRE(opened && description->type == CU_FILE_HANDLE_TYPE_OPAQUE_FD && !description->fs_ops);
    if (fcntl(description->handle.fd, F_GETFL) & (O_APPEND | O_NONBLOCK | O_NOFOLLOW | O_NOATIME))
        return (CUfileError_t){CU_FILE_INVALID_FILE_OPEN_FLAG};
    if (sim_has_fault("unsupported-file"))
        return (CUfileError_t){CU_FILE_IO_NOT_SUPPORTED};
    *handle = (CUfileHandle_t)(intptr_t)description->handle.fd;
    return success;
}

void cuFileHandleDeregister(CUfileHandle_t handle)
{
    SIM_REQUIRE(fcntl((int)(intptr_t)handle, F_GETFD) >= 0);
}

static thread_local struct buffer_registration {
    const void *base;
    size_t size;
} registrations[2 * MAX_BATCH_SIZE];
static thread_local size_t registered_count;

static struct buffer_registration *find_registration(const void *base, size_t size)
{
    for (size_t i = 0; i < registered_count; i++)
        if (registrations[i].base == base && registrations[i].size >= size)
            return &registrations[i];
    return nullptr;
}

CUfileError_t cuFileBufRegister(const void *base, size_t size, int flags)
{
    int gpu;
    sim_get_backing_memory(base, size, &gpu);
    SIM_REQUIRE(opened && gpu == sim_current_gpu && flags == 0 && !find_registration(base, 0));
    if (sim_has_fault("small-bar") || registered_count == COUNT_OF(registrations))
        return (CUfileError_t){CU_FILE_INVALID_MAPPING_SIZE};
    registrations[registered_count++] = (struct buffer_registration){base, size};
    return success;
}

CUfileError_t cuFileBufDeregister(const void *base)
{
    struct buffer_registration *found = find_registration(base, 0);
    SIM_REQUIRE(found);
    *found = registrations[--registered_count];
    return success;
}

static void count_request(int fd)
{
    bool falls_back = !(fcntl(fd, F_GETFL) & O_DIRECT) || sim_has_fault("fall-back") ||
                      getenv("CUFILE_FORCE_COMPAT_MODE") || (sim_has_fault("mixed-routes") && requests++ % 4 == 1);
    if (counting)
        ++*(falls_back ? &posix : sim_has_fault("p2pdma") ? &p2p : &nvfs);
}

static ssize_t transfer_bytes(CUfileHandle_t handle, const char *base, size_t size, off_t file_offset,
                              off_t buffer_offset, bool write)
{
    int fd = (int)(intptr_t)handle, gpu;
    char *bytes = sim_get_backing_memory(base + buffer_offset, size, &gpu);
    SIM_REQUIRE(gpu == sim_current_gpu && (!registered_count || find_registration(base, buffer_offset + size)));
    sim_hang_on_fault("hang-transfer");
    count_request(fd);
    if (!write && file_offset >= 2 << 20 && (sim_has_fault("end-early") || sim_has_fault("io-error"))) {
        errno = EIO;
        return sim_has_fault("io-error") ? -1 : 0;
    }
    size = sim_has_fault("short-reads") ? MIN(size, 64 << 10) : size;

    // Simulated device memory is not aligned for O_DIRECT.
    AUTO_FREE char *aligned = aligned_alloc(4096, roundup(size, 4096));
    ssize_t byte_count =
        write ? pwrite(fd, memcpy(aligned, bytes, size), size, file_offset) : pread(fd, aligned, size, file_offset);
    if (!write && byte_count > 0) {
        aligned[byte_count - 1] ^= sim_has_fault("corrupt-reads");
        if (sim_has_fault("lose-block") && file_offset <= LOST_BLOCK_OFFSET &&
            LOST_BLOCK_OFFSET < file_offset + byte_count)
            memset(aligned + LOST_BLOCK_OFFSET - file_offset, 0,
                   MIN(4096, file_offset + byte_count - LOST_BLOCK_OFFSET));
        memcpy(bytes, aligned, byte_count);
    }
    return byte_count;
}

ssize_t cuFileRead(CUfileHandle_t handle, void *base, size_t size, off_t file_offset, off_t buffer_offset)
{
    return transfer_bytes(handle, base, size, file_offset, buffer_offset, false);
}

ssize_t cuFileWrite(CUfileHandle_t handle, const void *base, size_t size, off_t file_offset, off_t buffer_offset)
{
    return transfer_bytes(handle, base, size, file_offset, buffer_offset, true);
}

// A handle runs one batch at a time, and reads each of the caller's entries only when it executes it.
struct mock_batch {
    unsigned capacity, count;
    const CUfileIOParams_t *pending;
};

CUfileError_t cuFileBatchIOSetUp(CUfileBatchHandle_t *handle, unsigned capacity)
{
    if (capacity > MAX_BATCH_SIZE)
        return (CUfileError_t){CU_FILE_INTERNAL_ERROR};
    struct mock_batch *batch = *handle = xcalloc(1, sizeof *batch);
    batch->capacity = capacity;
    return success;
}

CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t handle, unsigned count, CUfileIOParams_t *params, unsigned flags)
{
    struct mock_batch *batch = handle;
    SIM_REQUIRE(count > 0 && count <= batch->capacity && batch->count == 0 && flags == 0);
    sim_hang_on_fault("hang-submit");
    batch->pending = params;
    batch->count = count;
    for (unsigned i = 0; counting && i < count; i++)
        mixed_batches += params[i].u.batch.devPtr_offset + params[i].u.batch.size > SHADOW_BUFFER_SIZE;
    return success;
}

// Completes up to two requests, the latest first.
CUfileError_t cuFileBatchIOGetStatus(CUfileBatchHandle_t handle, unsigned min_count, unsigned *count,
                                     CUfileIOEvents_t *events, struct timespec *timeout)
{
    struct mock_batch *batch = handle;
    SIM_REQUIRE(min_count <= *count && *count <= batch->capacity && timeout);
    *count = sim_has_fault("hang-batch") ? 0 : MIN(MIN(*count, batch->count), 2);
    if (*count == 0)
        nanosleep(timeout, nullptr);
    for (unsigned i = 0; i < *count; i++) {
        const CUfileIOParams_t *io = &batch->pending[--batch->count];
        SIM_REQUIRE(io->mode == CUFILE_BATCH);
        ssize_t byte_count = transfer_bytes(io->fh, io->u.batch.devPtr_base, io->u.batch.size, io->u.batch.file_offset,
                                            io->u.batch.devPtr_offset, io->opcode == CUFILE_WRITE);
        events[i] = (CUfileIOEvents_t){io->cookie, byte_count < 0 ? CUFILE_FAILED : CUFILE_COMPLETE,
                                       byte_count < 0 ? -errno : byte_count};
    }
    return success;
}

void cuFileBatchIODestroy(CUfileBatchHandle_t handle)
{
    free(handle);
}

static thread_local bool has_aligned_inputs;

// Its pointers are dereferenced only when the stream executes it.
struct async_request {
    CUfileHandle_t handle;
    void *base;
    size_t *size;
    off_t *file_offset, *buffer_offset;
    ssize_t *byte_count;
    bool write;
};

static void execute_async_request(void *argument)
{
    struct async_request *io = argument;
    *io->byte_count = transfer_bytes(io->handle, io->base, *io->size, *io->file_offset, *io->buffer_offset, io->write);
    free(io);
}

static CUfileError_t enqueue_async_request(CUstream stream, struct async_request io)
{
    size_t combined_bits = *io.size | *io.file_offset | *io.buffer_offset;
    SIM_REQUIRE(!has_aligned_inputs || combined_bits % 4096 == 0);
    sim_enqueue_callback((void *)stream, execute_async_request, memcpy(xcalloc(1, sizeof io), &io, sizeof io));
    return success;
}

CUfileError_t cuFileReadAsync(CUfileHandle_t handle, void *base, size_t *size, off_t *file_offset, off_t *buffer_offset,
                              ssize_t *byte_count, CUstream stream)
{
    return enqueue_async_request(stream,
                                 (struct async_request){handle, base, size, file_offset, buffer_offset, byte_count});
}

CUfileError_t cuFileWriteAsync(CUfileHandle_t handle, void *base, size_t *size, off_t *file_offset,
                               off_t *buffer_offset, ssize_t *byte_count, CUstream stream)
{
    return enqueue_async_request(
        stream, (struct async_request){handle, base, size, file_offset, buffer_offset, byte_count, true});
}

CUfileError_t cuFileStreamRegister(CUstream stream, unsigned flags)
{
    SIM_REQUIRE(opened && stream && flags < 16);
    has_aligned_inputs = flags & CU_FILE_STREAM_PAGE_ALIGNED_INPUTS;
    return success;
}

CUfileError_t cuFileStreamDeregister(CUstream stream)
{
    SIM_REQUIRE(stream);
    return success;
}

#ifdef HAVE_CUFILE_STATS
CUfileError_t cuFileSetStatsLevel(int level)
{
    stats_level = level;
    return success;
}

CUfileError_t cuFileStatsStart()
{
    SIM_REQUIRE(opened && stats_level == 3);
    counting = !sim_has_fault("no-counters");
    return success;
}

CUfileError_t cuFileStatsStop()
{
    counting = false;
    return success;
}

CUfileError_t cuFileStatsReset()
{
    nvfs = p2p = posix = mixed_batches = 0;
    return success;
}

CUfileError_t cuFileGetStatsL3(CUfileStatsLevel3_t *stats)
{
    SIM_REQUIRE(stats_level == 3);
    *stats = (CUfileStatsLevel3_t){.num_gpus = 1};
    stats->detailed.basic.batch_mixed_io_submit_ops.ok = mixed_batches;
    stats->per_gpu_stats[0] = (CUfilePerGpuStats_t){.n_nvfs_reads = nvfs, .n_p2p_writes = p2p, .n_posix_reads = posix};
    return success;
}

// The real library has crashed at exit while statistics were enabled.
[[gnu::destructor]] static void require_statistics_stopped()
{
    SIM_REQUIRE(!counting);
}
#endif

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
