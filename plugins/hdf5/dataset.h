// Maps a file's byte range to consecutive HDF5 datasets of equal size: 1D, or 2D with rows of --width bytes.
#pragma once

#include "storage/engine.h"

#include <hdf5.h>

struct hdf5_geometry {
    int dataset_count, dimension_count;
    uint64_t bytes, width; // of one dataset; a 1D dataset has a single row
};

// The hyperslab of one dataset that a single call transfers.
struct hdf5_slab {
    int dataset_index;
    hsize_t start[2], stride[2], count[2], block[2]; // rows, then columns
    hsize_t bytes;
};

// Returns the longest prefix of the byte range that a single call can transfer.
struct hdf5_slab slab_create_for_range(const struct hdf5_geometry *geometry, uint64_t offset, uint64_t size);
struct hdf5_slab slab_create_for_tile(const struct hdf5_geometry *geometry, const struct io_geometry *tiles,
                                      uint64_t offset, uint64_t size);

// These return HDF5's results, which are negative after a failure.
hid_t geometry_create_dataspace(const struct hdf5_geometry *geometry);
hid_t geometry_create_dataset_properties(const struct hdf5_geometry *geometry, const struct engine_config *config);
herr_t slab_select_in_dataspace(const struct hdf5_geometry *geometry, const struct hdf5_slab *slab, hid_t space);

// HDF5 takes faster code paths if the memory dataspace has the same shape as the file selection.
hid_t slab_create_memory_dataspace(const struct hdf5_geometry *geometry, const struct hdf5_slab *slab);
