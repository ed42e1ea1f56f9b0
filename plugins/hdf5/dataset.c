#include "dataset.h"

#include "base/memory.h"

static struct hdf5_slab make_slab_at_offset(const struct hdf5_geometry *geometry, uint64_t offset, uint64_t row_count,
                                            uint64_t column_count)
{
    uint64_t dataset_offset = offset % geometry->bytes;
    return (struct hdf5_slab){.dataset_index = (int)(offset / geometry->bytes),
                              .start = {dataset_offset / geometry->width, dataset_offset % geometry->width},
                              .stride = {1, 1},
                              .count = {1, 1},
                              .block = {row_count, column_count},
                              .bytes = row_count * column_count};
}

struct hdf5_slab slab_create_for_range(const struct hdf5_geometry *geometry, uint64_t offset, uint64_t size)
{
    uint64_t width = geometry->width, column = offset % width;
    size = MIN(MIN(size, MAX_BYTES_PER_CALL), geometry->bytes - offset % geometry->bytes);
    return column == 0 && size >= width ? make_slab_at_offset(geometry, offset, size / width, width)
                                        : make_slab_at_offset(geometry, offset, 1, MIN(size, width - column));
}

struct hdf5_slab slab_create_for_tile(const struct hdf5_geometry *geometry, const struct io_geometry *tiles,
                                      uint64_t offset, uint64_t size)
{
    if (geometry->dimension_count == 2)
        return make_slab_at_offset(geometry, offset, size / tiles->row_size, tiles->row_size);
    struct hdf5_slab slab = make_slab_at_offset(geometry, offset, 1, tiles->row_size);
    slab.stride[1] = tiles->row_pitch;
    slab.count[1] = size / tiles->row_size;
    slab.bytes = size;
    return slab;
}

// `pair` is {rows, columns}; a 1D dataset uses only the columns.
static const hsize_t *get_used_dimensions(const struct hdf5_geometry *geometry, const hsize_t pair[2])
{
    return pair + 2 - geometry->dimension_count;
}

hid_t geometry_create_dataspace(const struct hdf5_geometry *geometry)
{
    hsize_t dimensions[] = {geometry->bytes / geometry->width, geometry->width};
    return H5Screate_simple(geometry->dimension_count, get_used_dimensions(geometry, dimensions), nullptr);
}

hid_t geometry_create_dataset_properties(const struct hdf5_geometry *geometry, const struct engine_config *config)
{
    hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    if (config->chunk) {
        hsize_t dimensions[] = {MIN(config->chunk, geometry->bytes / geometry->width),
                                MIN(config->chunk, geometry->width)};
        if (H5Pset_chunk(properties, geometry->dimension_count, get_used_dimensions(geometry, dimensions)) < 0)
            return -1;
    }
    if (config->fill != FILL_AUTO)
        H5Pset_fill_time(properties, config->fill == FILL_ON ? H5D_FILL_TIME_ALLOC : H5D_FILL_TIME_NEVER);
    if (config->fill == FILL_ON) // HDF5 skips writing its default value to contiguous storage
        H5Pset_fill_value(properties, H5T_NATIVE_UCHAR, &(unsigned char){});
    return properties;
}

herr_t slab_select_in_dataspace(const struct hdf5_geometry *geometry, const struct hdf5_slab *slab, hid_t space)
{
    if (slab->bytes == 0)
        return H5Sselect_none(space);
    return H5Sselect_hyperslab(space, H5S_SELECT_SET, get_used_dimensions(geometry, slab->start),
                               get_used_dimensions(geometry, slab->stride), get_used_dimensions(geometry, slab->count),
                               get_used_dimensions(geometry, slab->block));
}

hid_t slab_create_memory_dataspace(const struct hdf5_geometry *geometry, const struct hdf5_slab *slab)
{
    hsize_t dimensions[] = {slab->block[0], slab->block[1] * slab->count[1]};
    return H5Screate_simple(geometry->dimension_count, get_used_dimensions(geometry, dimensions), nullptr);
}
