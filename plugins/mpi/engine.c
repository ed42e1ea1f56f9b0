// The mpiio engine.
#include "base/memory.h"
#include "file.h"
#include "machine/plugin.h"

#include <errno.h>
#include <string.h>

struct mpiio_state {
    MPI_Info hints;
    MPI_File file;

    struct io_interleaving view; // the part of the file that is exposed; its pitch is 0 if no view is set
};

[[nodiscard]] static bool check_mpi_result(int code, struct error *err)
{
    if (code == MPI_SUCCESS)
        return true;
    if (!mpi_file_check_errno(err))
        return false;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    const char *innermost = strrchr(text, '\n'); // MPICH returns an error stack
    return raise_error(err, "%s", innermost && innermost[1] ? innermost + 1 : text);
}

[[nodiscard]] static bool mpiio_attach_channel(struct io_channel *channel, struct error *err)
{
    struct mpiio_state *self = channel->state;
    return mpi_file_create_hints(channel->config, &self->hints, err);
}

static void mpiio_detach_channel(struct io_channel *channel)
{
    struct mpiio_state *self = channel->state;
    MPI_Info_free(&self->hints);
}

// Collective.
[[nodiscard]] static bool set_strided_view(struct mpiio_state *self, struct io_interleaving view, struct error *err)
{
    MPI_Datatype block_type, strided_type;
    MPI_Type_contiguous((int)view.size, MPI_BYTE, &block_type);
    MPI_Type_create_resized(block_type, 0, (MPI_Aint)view.pitch, &strided_type);
    MPI_Type_commit(&strided_type);
    int code = MPI_File_set_view(self->file, (MPI_Offset)view.offset, MPI_BYTE, strided_type, "native", self->hints);
    MPI_Type_free(&strided_type);
    MPI_Type_free(&block_type);
    self->view = view;
    return check_mpi_result(code, err);
}

[[nodiscard]] static bool mpiio_open_file(struct io_channel *channel, struct error *err)
{
    struct mpiio_state *self = channel->state;
    int mode = channel->config->is_read_only ? MPI_MODE_RDONLY : MPI_MODE_RDWR;
    self->view.pitch = 0;
    errno = 0;
    if (!check_mpi_result(
            MPI_File_open(mpi_file_get_communicator(channel), channel->library_path, mode, self->hints, &self->file),
            err))
        return false;
    mpi_file_collect_details(self->file, channel->details);
    // If the ranks' blocks are interleaved, one view for the whole pass exposes only this rank's blocks.
    struct io_interleaving blocks = channel->geometry->interleaving;
    return !blocks.pitch || blocks.size > MAX_BYTES_PER_CALL || set_strided_view(self, blocks, err);
}

[[nodiscard]] static bool mpiio_close_file(struct io_channel *channel, struct error *err)
{
    struct mpiio_state *self = channel->state;
    errno = 0;
    return check_mpi_result(MPI_File_close(&self->file), err);
}

[[nodiscard]] static ssize_t mpiio_transfer_request(struct io_channel *channel, const struct io_request *request,
                                                    struct error *err)
{
    const struct mpiio_state *self = channel->state;
    bool collective = channel->config->collective;
    MPI_Offset offset = (MPI_Offset)request->offset;
    if (self->view.pitch && request->size > 0)
        offset = (MPI_Offset)((offset - self->view.offset) / self->view.pitch * self->view.size +
                              (offset - self->view.offset) % self->view.pitch);
    int size = (int)MIN(request->size, MAX_BYTES_PER_CALL), transferred;
    MPI_Status status;
    errno = 0;
    int code = request->write
                   ? (collective ? MPI_File_write_at_all : MPI_File_write_at)(self->file, offset, request->data, size,
                                                                              MPI_BYTE, &status)
                   : (collective ? MPI_File_read_at_all : MPI_File_read_at)(self->file, offset, request->data, size,
                                                                            MPI_BYTE, &status);
    if (!check_mpi_result(code, err) || !mpi_file_check_errno(err))
        return -1;
    MPI_Get_count(&status, MPI_BYTE, &transferred);
    // A single rank cannot retry the remainder of a short collective transfer, so report it as 0 bytes.
    return transferred < 0 || (collective && transferred < size) ? 0 : transferred;
}

[[nodiscard]] static bool transfer_complete_request(struct io_channel *channel, struct io_request request,
                                                    struct error *err)
{
    ssize_t transferred = mpiio_transfer_request(channel, &request, err);
    return transferred == (ssize_t)request.size ||
           (transferred >= 0 && raise_error(err, "MPI-IO transferred %zd of %zu bytes", transferred, request.size));
}

// Setting a view is collective, so independent I/O transfers a 2D tile row by row.
[[nodiscard]] static bool mpiio_transfer_tile(struct io_channel *channel, const struct io_request *request,
                                              struct error *err)
{
    const struct mpiio_state *self = channel->state;
    const struct io_geometry *geometry = channel->geometry;
    if (channel->config->width && channel->config->collective &&
        !set_strided_view(channel->state,
                          (struct io_interleaving){request->offset, geometry->row_size, geometry->row_pitch}, err))
        return false;
    if (self->view.pitch || geometry->row_pitch == geometry->row_size)
        return transfer_complete_request(channel, *request, err);
    for (size_t row = 0; row < request->size / geometry->row_size; row++)
        if (!transfer_complete_request(channel, io_request_get_row(request, geometry, row), err))
            return false;
    return true;
}

PLUGIN_EXPORT const struct engine iohop_mpiio_engine = {
    .abi_version = ENGINE_ABI_VERSION,
    .capabilities = ENGINE_MPI | ENGINE_DIRECT,
    .state_size = sizeof(struct mpiio_state),
    .attach = mpiio_attach_channel,
    .detach = mpiio_detach_channel,
    .open = mpiio_open_file,
    .close = mpiio_close_file,
    .transfer = mpiio_transfer_request,
    .transfer_tile = mpiio_transfer_tile,
};
