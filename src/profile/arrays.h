// The chunked arrays of the profile model: HDF5 datasets, Zarr arrays and Parquet files.
#pragma once

#include "profile/array_layout.h"
#include "profile/model.h"

// An HDF5 dataset has one of these per thread and direction. The other formats have only `file` and `layout`.
struct profile_array {
    uint32_t file;    // for Zarr, the array's metadata file
    const char *name; // of the dataset
    uint32_t process;
    enum profile_direction direction;
    struct array_layout layout;
    struct array_counters counters;
};

// Whether `array` is within the ranges that the functions below assume.
bool array_is_valid(const struct profile_array *array);

double array_get_total_bytes(const struct array_layout *layout);

// Both return 0 for a contiguous array. The size of a chunk is that before its filters.
double array_get_chunk_bytes(const struct array_layout *layout);
double array_count_chunks(const struct array_layout *layout);

// The bytes that HDF5 passed through the filters to serve the calls; 0 if there is no filter.
double array_get_decompressed_bytes(const struct profile_array *array);

// Returns the arrays of the HDF5 dataset `name` in `file`, which are adjacent, or null. Sets `*count`.
const struct profile_array *profile_find_arrays(const struct profile *profile, uint32_t file, const char *name,
                                                size_t *count);

// Call after reading, before profile_find_arrays().
void profile_sort_arrays(struct profile *profile);
