#include "advice/findings/array_advice.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

const char *array_describe_usage(const struct profile *profile, const struct array_usage *usage)
{
    const struct profile_array *array = &usage->array;
    const struct profile_file *file = &profile->files[array->file];
    const char *name = array->name ? text_intern_format("dataset %s", array->name)
                       : array->layout.format == ARRAY_ZARR
                           ? text_intern_format("array %s", basename(file_get_parent_directory(file)))
                           : text_intern(basename(file->path));
    return usage->array_count > 1 ? text_intern_format("%s and %zu more", name, usage->array_count - 1) : name;
}

// Fortran lists the fastest dimension first.
static const char *join_dimensions(const int64_t *shape, int rank, enum array_api api, const char *separator)
{
    bool is_reversed = api == API_HDF5_FORTRAN || api == API_NETCDF_FORTRAN;
    AUTO_FREE char *text = nullptr;
    for (int i = 0; i < rank; i++)
        text_append(&text, separator, "%" PRId64, shape[is_reversed ? rank - 1 - i : i]);
    return text_intern(text);
}

const char *array_format_shape(const int64_t *shape, int rank, enum array_api api)
{
    return join_dimensions(shape, rank, api, " x ");
}

const char *array_format_chunk_setting(const struct array_layout *layout, enum array_api api)
{
    int rank = layout->rank;
    const char *list = join_dimensions(layout->chunk_shape, rank, api, ", ");
    const char *tuple = text_intern_format("(%s%s)", list, rank == 1 ? "," : "");
    switch (api) {
    case API_HDF5_C:
        return text_intern_format("H5Pset_chunk(dcpl, %d, (hsize_t[]){%s})", rank, list);
    case API_HDF5_FORTRAN:
        return text_intern_format("h5pset_chunk_f(dcpl, %d, int([%s], hsize_t), error)", rank, list);
    case API_H5PY:
        return text_intern_format("chunks=%s in create_dataset", tuple);
    case API_NETCDF_C:
        return text_intern_format("nc_def_var_chunking(ncid, varid, NC_CHUNKED, (size_t[]){%s})", list);
    case API_NETCDF_FORTRAN:
        return text_intern_format("chunksizes=[%s] in nf90_def_var", list);
    case API_NETCDF_PYTHON:
        return text_intern_format("chunksizes=%s in createVariable", tuple);
    case API_XARRAY:
        return text_intern_format("encoding={name: {\"chunksizes\": %s}} in to_netcdf", tuple);
    case API_ZARR:
        return text_intern_format("chunks=%s in zarr.create_array", tuple);
    default:
        return text_intern_format("row_group_size=%s in write_table or to_parquet", list);
    }
}

static int64_t find_next_prime(int64_t number)
{
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) {
            number++;
            divisor = 1;
        }
    return number;
}

// Chunks that share a slot evict each other, so HDF5 recommends a prime of 10 to 100 times their number.
const char *array_format_cache_setting(int64_t mebibytes, double chunk_count, enum array_api api)
{
    int64_t slots = find_next_prime((int64_t)fmax(521, fmin(100 * chunk_count, fmin(1e5 + 10 * chunk_count, 1e8))));
    int64_t bytes = mebibytes * MIB;
    switch (api) {
    case API_H5PY:
        return text_intern_format("h5py.File(path, rdcc_nbytes=%" PRId64 " * 2**20, rdcc_nslots=%" PRId64 ")",
                                  mebibytes, slots);
    case API_NETCDF_PYTHON:
        return text_intern_format("variable.set_var_chunk_cache(%" PRId64 " * 2**20, %" PRId64 ")", mebibytes, slots);
    case API_XARRAY:
        return text_intern_format("netCDF4.set_chunk_cache(%" PRId64 " * 2**20, %" PRId64 ") before open_dataset",
                                  mebibytes, slots);
    case API_NETCDF_C:
        return text_intern_format("nc_set_var_chunk_cache(ncid, varid, %" PRId64 ", %" PRId64 ", 0.75)", bytes, slots);
    case API_NETCDF_FORTRAN:
        return text_intern_format("nf90_open(..., cache_size=%" PRId64 ", cache_nelems=%" PRId64 ")", bytes, slots);
    case API_HDF5_FORTRAN:
        return text_intern_format("h5pset_chunk_cache_f(dapl, %" PRId64 "_size_t, %" PRId64
                                  "_size_t, 0.75, error), and pass dapl to h5dopen_f or h5dcreate_f",
                                  slots, bytes);
    default:
        return text_intern_format("H5Pset_chunk_cache(dapl, %" PRId64 ", %" PRId64
                                  ", 0.75), and pass dapl to H5Dopen2 or H5Dcreate2",
                                  slots, bytes);
    }
}

void array_grow_chunks(struct array_layout *layout, const int64_t *max_shape, double max_bytes)
{
    int64_t *chunk = layout->chunk_shape;
    while (2 * array_get_chunk_bytes(layout) <= max_bytes) {
        int shortest = -1;
        for (int i = 0; i < layout->rank; i++)
            if (chunk[i] < max_shape[i] && (shortest < 0 || chunk[i] <= chunk[shortest]))
                shortest = i;
        if (shortest < 0)
            return;
        chunk[shortest] = MIN(2 * chunk[shortest], max_shape[shortest]);
    }
}
