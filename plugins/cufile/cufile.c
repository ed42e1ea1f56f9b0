// GPUDirect Storage, through NVIDIA's libcufile.
#include "base/memory.h"
#include "machine/plugin.h"
#include "storage/gds.h"

#include <cufile.h>
#include <errno.h>
#include <string.h>

PLUGIN_DECLARE();

// The magnitude of `code` is an errno value, or a cuFile error if it exceeds CUFILEOP_BASE_ERR.
static void set_cufile_error(ssize_t code, struct error *err)
{
    int error_code = abs((int)code);
    if (IS_CUFILE_ERR(error_code))
        raise_error(err, "%s (cuFile error %d)", CUFILE_ERRSTR(error_code), error_code);
    else
        raise_error(err, "%s", error_code > 1 ? strerror(error_code) : "cuFile reported no error code; see dmesg");
}

[[nodiscard]] static bool check_cufile_status(CUfileError_t status, struct error *err)
{
    if (status.err != CU_FILE_SUCCESS)
        set_cufile_error(status.err, err);
    if (IS_CUDA_ERR(status))
        error_add_prefix(err, "CUDA error %d", (int)status.cu_err);
    return status.err == CU_FILE_SUCCESS;
}

[[nodiscard]] static bool open_driver(struct error *err)
{
    CUfileError_t status = cuFileDriverOpen();
    return status.err == CU_FILE_SUCCESS ||
           raise_unavailable_error(err, "%s (cuFile error %d)", CUFILE_ERRSTR((int)status.err), (int)status.err);
}

[[nodiscard]] static bool register_file(int fd, void **file, struct error *err)
{
    CUfileDescr_t description = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle.fd = fd};
    return check_cufile_status(cuFileHandleRegister(file, &description), err);
}

[[nodiscard]] static bool register_buffer(char *buffer, size_t size, struct error *err)
{
    return check_cufile_status(cuFileBufRegister(buffer, size, 0), err);
}

static void deregister_buffer(char *buffer)
{
    cuFileBufDeregister(buffer);
}

static void transfer_request(struct gds_request *request)
{
    errno = 0;
    request->result =
        request->write
            ? cuFileWrite(request->file, request->buffer, request->size, request->file_offset, request->buffer_offset)
            : cuFileRead(request->file, request->buffer, request->size, request->file_offset, request->buffer_offset);
    if (request->result == -1 && errno != 0)
        request->result = -errno;
}

// cuFile does not document that it copies the entries, so they stay allocated until their requests complete.
struct cufile_batch {
    CUfileBatchHandle_t handle;
    CUfileIOParams_t entries[];
};

[[nodiscard]] static bool open_batch(int depth, void **opaque_batch, struct error *err)
{
    CUfileBatchHandle_t handle;
    if (!check_cufile_status(cuFileBatchIOSetUp(&handle, depth), err))
        return false;
    struct cufile_batch *batch = *opaque_batch = xcalloc(1, sizeof *batch + depth * sizeof *batch->entries);
    batch->handle = handle;
    return true;
}

static void close_batch(void *opaque_batch)
{
    struct cufile_batch *batch = opaque_batch;
    cuFileBatchIODestroy(batch->handle);
    free(batch);
}

[[nodiscard]] static bool submit_batch(void *opaque_batch, struct gds_request **requests, int count, struct error *err)
{
    struct cufile_batch *batch = opaque_batch;
    for (int i = 0; i < count; i++) {
        struct gds_request *request = requests[i];
        batch->entries[i] = (CUfileIOParams_t){
            .mode = CUFILE_BATCH,
            .u.batch = {.devPtr_base = request->buffer,
                        .file_offset = request->file_offset,
                        .devPtr_offset = request->buffer_offset,
                        .size = request->size},
            .fh = request->file,
            .opcode = request->write ? CUFILE_WRITE : CUFILE_READ,
            .cookie = request,
        };
    }
    return check_cufile_status(cuFileBatchIOSubmit(batch->handle, count, batch->entries, 0), err);
}

[[nodiscard]] static int reap_batch(void *opaque_batch, struct gds_request **completed, int max_count,
                                    struct error *err)
{
    const struct cufile_batch *batch = opaque_batch;
    CUfileIOEvents_t events[max_count];
    unsigned count = max_count;
    struct timespec timeout = {.tv_nsec = 100000000};
    if (!check_cufile_status(cuFileBatchIOGetStatus(batch->handle, 1, &count, events, &timeout), err))
        return -1;
    int completed_count = 0;
    for (const CUfileIOEvents_t *event = events; event < events + count; event++) {
        if (event->status == CUFILE_WAITING || event->status == CUFILE_PENDING)
            continue;
        ssize_t result = (ssize_t)event->ret;
        completed[completed_count] = event->cookie;
        completed[completed_count++]->result = event->status == CUFILE_COMPLETE || result < 0 ? result : -EIO;
    }
    return completed_count;
}

[[nodiscard]] static bool register_stream(void *stream, bool aligned, struct error *err)
{
    unsigned fixed_argument_flags =
        CU_FILE_STREAM_FIXED_BUF_OFFSET | CU_FILE_STREAM_FIXED_FILE_OFFSET | CU_FILE_STREAM_FIXED_FILE_SIZE;
    return check_cufile_status(
        cuFileStreamRegister(stream, fixed_argument_flags | (aligned ? CU_FILE_STREAM_PAGE_ALIGNED_INPUTS : 0)), err);
}

static void deregister_stream(void *stream)
{
    cuFileStreamDeregister(stream);
}

[[nodiscard]] static bool enqueue_request(void *stream, struct gds_request *request, struct error *err)
{
    return check_cufile_status((request->write ? cuFileWriteAsync : cuFileReadAsync)(
                                   request->file, request->buffer, &request->size, &request->file_offset,
                                   &request->buffer_offset, &request->result, stream),
                               err);
}

#ifdef HAVE_CUFILE_STATS
// The library at run time may be older than its header.
#pragma weak cuFileSetStatsLevel
#pragma weak cuFileStatsReset
#pragma weak cuFileStatsStart
#pragma weak cuFileStatsStop
#pragma weak cuFileGetStatsL3

static void set_route_counting(bool enabled)
{
    if (cuFileGetStatsL3 && enabled) {
        cuFileSetStatsLevel(3);
        cuFileStatsStart();
        cuFileStatsReset();
    } else if (cuFileGetStatsL3) {
        cuFileStatsStop();
        cuFileSetStatsLevel(0);
    }
}

// cuFile may count a batch only as a unit, so this sums the per-batch and the per-GPU counters.
static void read_cufile_route_counters(struct gds_route_counts *counts)
{
    CUfileStatsLevel3_t stats = {};
    if (!cuFileGetStatsL3 || cuFileGetStatsL3(&stats).err != CU_FILE_SUCCESS)
        return;
    const CUfileStatsLevel1_t *totals = &stats.detailed.basic;
    counts->nvidia_fs = totals->batch_nvfs_submit_ops.ok;
    counts->p2pdma = totals->batch_p2p_submit_ops.ok;
    counts->posix =
        totals->batch_posix_enqueued_ops.ok + totals->batch_aio_submit_ops.ok + totals->batch_iouring_submit_ops.ok;
    for (size_t i = 0; i < COUNT_OF(stats.per_gpu_stats); i++) {
        const CUfilePerGpuStats_t *gpu = &stats.per_gpu_stats[i];
        counts->nvidia_fs += gpu->n_nvfs_reads + gpu->n_nvfs_writes;
        counts->p2pdma += gpu->n_p2p_reads + gpu->n_p2p_writes;
        counts->posix += gpu->n_posix_reads + gpu->n_posix_writes;
        counts->unaligned += gpu->n_unaligned_reads + gpu->n_unaligned_writes;
    }
    // Large or unregistered requests also make a batch "mixed", so the route is then unknown.
    if (totals->batch_mixed_io_submit_ops.ok > 0 && counts->posix == 0)
        counts->nvidia_fs = counts->p2pdma = 0;
}
#endif

PLUGIN_EXPORT const struct gds_operations iohop_gds = {
    .open_driver = open_driver,
    .register_file = register_file,
    .deregister_file = cuFileHandleDeregister,
    .register_buffer = register_buffer,
    .deregister_buffer = deregister_buffer,
    .set_error = set_cufile_error,
    .transfer = transfer_request,
    .open_batch = open_batch,
    .close_batch = close_batch,
    .submit_batch = submit_batch,
    .reap_batch = reap_batch,
    .register_stream = register_stream,
    .deregister_stream = deregister_stream,
    .enqueue_request = enqueue_request,
#ifdef HAVE_CUFILE_STATS
    .set_counting = set_route_counting,
    .read_counts = read_cufile_route_counters,
#endif
};
