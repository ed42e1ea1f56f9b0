// The layout of a stored array and the counters of its transfers. Native profiles store both structs as they are.
#pragma once

#include <stdint.h>

constexpr int MAX_ARRAY_RANK = 8;

enum array_format : uint8_t { ARRAY_HDF5, ARRAY_ZARR, ARRAY_PARQUET, ARRAY_FORMAT_COUNT };

// A Parquet file is a one-dimensional array of rows, and its chunks are the row groups.
struct array_layout {
    enum array_format format;
    uint8_t rank;
    uint16_t unused;
    uint32_t element_size; // for Parquet, the mean stored size of a row
    int64_t shape[MAX_ARRAY_RANK];
    int64_t chunk_shape[MAX_ARRAY_RANK]; // all 0 if the array is contiguous
    int64_t cache_bytes, cache_slots;    // of HDF5's chunk cache
    char filters[48];                    // "shuffle,deflate"; NUL-terminated
};

// The reads or the writes of an HDF5 dataset.
struct array_counters {
    int64_t call_count, ns;
    int64_t open_count; // identifiers that the calls used; each has a chunk cache of its own
    int64_t requested_bytes;
    int64_t selected_chunk_count;            // summed over the calls; an upper bound for sparse selections
    int64_t selection_shape[MAX_ARRAY_RANK]; // the bounding box of the calls that took most of the time

    // A write also reads, if it changes a part of a stored chunk.
    int64_t stored_bytes;             // read from the file
    int64_t loaded_chunk_count;       // read from the file, counting repeats
    int64_t distinct_chunk_count;     // an upper bound
    int64_t immediate_reload_count;   // loads by calls that selected the same chunks as the call before
    int64_t max_selected_chunk_count; // by one call
};
