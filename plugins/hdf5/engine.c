// The hdf5 engine: parallel HDF5 over its MPI-IO driver.
#include "../mpi/file.h"
#include "base/text.h"
#include "dataset.h"
#include "machine/plugin.h"

#include <errno.h>
#include <string.h>

PLUGIN_DECLARE(IOHOP_MPI_NAME);

#define TEXT_OF(number) #number
#define DOTTED(major, minor, release) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(release)

PLUGIN_EXPORT const char iohop_hdf5_version[] = DOTTED(H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);

// By default HDF5 starts the data at an unaligned offset, so adjacent requests would share pages.
constexpr int DEFAULT_ALIGNMENT = 4096;

struct hdf5_state {
    struct hdf5_geometry geometry;
    hid_t access_properties, transfer_properties, file_space, memory_space;
    hsize_t memory_rows, memory_bytes; // the dimensions of memory_space
    hid_t file, *datasets;
    int open_dataset_count;
    uint64_t transfer_count, collective_transfer_count;
    uint32_t no_collective_causes; // bit mask, accumulated over all transfers
};

static herr_t capture_innermost_error(unsigned depth, const H5E_error2_t *entry, void *err)
{
    if (depth == 0)
        raise_error(err, "HDF5: %.*s", (int)strcspn(entry->desc, "\n"), entry->desc);
    return 0;
}

// `result` must come from the most recent HDF5 call, whose error stack supplies the message.
[[nodiscard]] static bool check_hdf5_result(int64_t result, struct error *err)
{
    if (result >= 0 || !mpi_file_check_errno(err))
        return result >= 0;
    raise_error(err, "HDF5 failed with an empty error stack");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, capture_innermost_error, err);
    return false;
}

[[nodiscard]] static bool hdf5_attach_channel(struct io_channel *channel, struct error *err)
{
    struct hdf5_state *self = channel->state;
    const struct engine_config *config = channel->config;
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    self->geometry = (struct hdf5_geometry){(int)config->dataset_count, config->width ? 2 : 1, config->dataset_bytes,
                                            config->width ?: config->dataset_bytes};
    self->datasets = xcalloc(config->dataset_count, sizeof *self->datasets);
    self->file_space = geometry_create_dataspace(&self->geometry);
    self->memory_space = H5Screate(H5S_NULL);
    // With any list but H5P_DEFAULT, HDF5 looks up the properties by name in every call.
    self->transfer_properties = config->collective ? H5Pcreate(H5P_DATASET_XFER) : H5P_DEFAULT;
    if (config->collective)
        H5Pset_dxpl_mpio(self->transfer_properties, H5FD_MPIO_COLLECTIVE);

    hsize_t alignment = config->alignment ?: DEFAULT_ALIGNMENT;
    channel->details->hdf5_alignment = (int64_t)alignment;
    channel->details->hdf5_version = iohop_hdf5_version;
    MPI_Info hints;
    hid_t access = self->access_properties = H5Pcreate(H5P_FILE_ACCESS);
    bool ok = mpi_file_create_hints(config, &hints, err) &&
              check_hdf5_result(H5Pset_fapl_mpio(access, mpi_file_get_communicator(channel), hints), err) &&
              check_hdf5_result(H5Pset_alignment(access, MAX(config->threshold, 1), alignment), err) &&
              check_hdf5_result(H5Pset_all_coll_metadata_ops(access, config->collective_metadata), err) &&
              check_hdf5_result(H5Pset_coll_metadata_write(access, config->collective_metadata), err);
    MPI_Info_free(&hints);
    return ok;
}

// The bits are those of H5D_mpio_no_collective_cause_t, whose names vary between versions.
static const char *format_no_collective_causes(uint32_t causes)
{
    static const char *const texts[] = {
        "independent transfers were requested",
        "the datatype must be converted",
        "the data must be transformed",
        "HDF5_MPI_OPT_TYPES is off",
        "a dataspace is neither simple nor scalar",
        "the dataset is neither contiguous nor chunked",
        "parallel writes through filters are disabled",
        "an error occurred while HDF5 selected the transfer mode",
        "selection I/O is not in use",
    };
    AUTO_FREE char *text = nullptr;
    for (size_t bit = 0; bit < COUNT_OF(texts); bit++)
        if (causes & 1U << bit)
            text_append(&text, "; ", "%s", texts[bit]);
    return text_intern(text ?: "HDF5 chose independent transfers for some chunks");
}

static void hdf5_detach_channel(struct io_channel *channel)
{
    struct hdf5_state *self = channel->state;
    H5Pclose(self->access_properties);
    if (self->transfer_properties != H5P_DEFAULT)
        H5Pclose(self->transfer_properties);
    H5Sclose(self->file_space);
    H5Sclose(self->memory_space);
    free(self->datasets);
    if (self->transfer_count == 0 || self->collective_transfer_count < self->transfer_count)
        channel->details->why_not_collective = format_no_collective_causes(
            channel->config->collective ? self->no_collective_causes : (uint32_t)H5D_MPIO_SET_INDEPENDENT);
}

[[nodiscard]] static bool open_datasets(const struct io_channel *channel, struct error *err)
{
    struct hdf5_state *self = channel->state;
    hid_t properties = geometry_create_dataset_properties(&self->geometry, channel->config);
    bool ok = check_hdf5_result(properties, err);
    while (ok && self->open_dataset_count < self->geometry.dataset_count) {
        AUTO_FREE char *name = xasprintf("data%d", self->open_dataset_count);
        hid_t dataset = channel->is_new_file ? H5Dcreate2(self->file, name, H5T_NATIVE_UCHAR, self->file_space,
                                                          H5P_DEFAULT, properties, H5P_DEFAULT)
                                             : H5Dopen2(self->file, name, H5P_DEFAULT);
        ok = check_hdf5_result(dataset, err);
        if (ok)
            self->datasets[self->open_dataset_count++] = dataset;
    }
    H5Pclose(properties);
    return ok && mpi_file_check_errno(err);
}

static int abort_during_finalize(MPI_Comm, int, void *, void *)
{
    return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILED);
}

// After a failed H5Fclose, HDF5 frees the file but keeps its identifier, and crashes when MPI_Finalize shuts it down.
// MPI_Finalize runs attribute callbacks newest first, so this one aborts before HDF5's, with all results reported.
static void bypass_hdf5_shutdown()
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, abort_during_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
}

[[nodiscard]] static bool hdf5_close_file(struct io_channel *channel, struct error *err)
{
    struct hdf5_state *self = channel->state;
    errno = 0;
    while (self->open_dataset_count > 0)
        H5Dclose(self->datasets[--self->open_dataset_count]);
    if (check_hdf5_result(H5Fclose(self->file), err))
        return mpi_file_check_errno(err);
    bypass_hdf5_shutdown();
    return false;
}

[[nodiscard]] static bool hdf5_open_file(struct io_channel *channel, struct error *err)
{
    struct hdf5_state *self = channel->state;
    const char *path = channel->library_path;
    unsigned mode = channel->config->is_read_only ? H5F_ACC_RDONLY : H5F_ACC_RDWR;
    errno = 0;
    self->file = channel->is_new_file ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, self->access_properties)
                                      : H5Fopen(path, mode, self->access_properties);
    if (!check_hdf5_result(self->file, err))
        return false;
    void *handle;
    if (H5Fget_vfd_handle(self->file, self->access_properties, &handle) >= 0)
        mpi_file_collect_details(*(MPI_File *)handle, channel->details);
    if (open_datasets(channel, err))
        return true;
    (void)hdf5_close_file(channel, IGNORE_ERROR);
    return false;
}

static void record_actual_io_mode(struct hdf5_state *self)
{
    H5D_mpio_actual_io_mode_t mode;
    uint32_t local, global;
    if (H5Pget_mpio_actual_io_mode(self->transfer_properties, &mode) < 0 ||
        H5Pget_mpio_no_collective_cause(self->transfer_properties, &local, &global) < 0)
        return;
    self->transfer_count++;
    self->collective_transfer_count += mode == H5D_MPIO_CONTIGUOUS_COLLECTIVE || mode == H5D_MPIO_CHUNK_COLLECTIVE;
    self->no_collective_causes |= local | global;
}

[[nodiscard]] static bool transfer_slab(const struct io_channel *channel, const struct io_request *request,
                                        const struct hdf5_slab *slab, struct error *err)
{
    struct hdf5_state *self = channel->state;
    if (slab->bytes != self->memory_bytes || slab->block[0] != self->memory_rows) {
        H5Sclose(self->memory_space);
        self->memory_space = slab_create_memory_dataspace(&self->geometry, slab);
        self->memory_rows = slab->block[0];
        self->memory_bytes = slab->bytes;
    }
    if (!check_hdf5_result(slab_select_in_dataspace(&self->geometry, slab, self->file_space), err))
        return false;
    hid_t dataset = self->datasets[slab->dataset_index];
    errno = 0;
    herr_t result = request->write ? H5Dwrite(dataset, H5T_NATIVE_UCHAR, self->memory_space, self->file_space,
                                              self->transfer_properties, request->data)
                                   : H5Dread(dataset, H5T_NATIVE_UCHAR, self->memory_space, self->file_space,
                                             self->transfer_properties, request->data);
    if (!check_hdf5_result(result, err) || !mpi_file_check_errno(err))
        return false;
    if (channel->config->collective)
        record_actual_io_mode(self);
    return true;
}

[[nodiscard]] static ssize_t hdf5_transfer_request(struct io_channel *channel, const struct io_request *request,
                                                   struct error *err)
{
    const struct hdf5_state *self = channel->state;
    struct hdf5_slab slab = slab_create_for_range(&self->geometry, request->offset, request->size);
    return transfer_slab(channel, request, &slab, err) ? (ssize_t)slab.bytes : -1;
}

[[nodiscard]] static bool hdf5_transfer_tile(struct io_channel *channel, const struct io_request *request,
                                             struct error *err)
{
    const struct hdf5_state *self = channel->state;
    struct hdf5_slab slab = slab_create_for_tile(&self->geometry, channel->geometry, request->offset, request->size);
    return transfer_slab(channel, request, &slab, err);
}

PLUGIN_EXPORT const struct engine iohop_hdf5_engine = {
    .abi_version = ENGINE_ABI_VERSION,
    .capabilities = ENGINE_MPI | ENGINE_OWN_FORMAT,
    .state_size = sizeof(struct hdf5_state),
    .attach = hdf5_attach_channel,
    .detach = hdf5_detach_channel,
    .open = hdf5_open_file,
    .close = hdf5_close_file,
    .transfer = hdf5_transfer_request,
    .transfer_tile = hdf5_transfer_tile,
};
