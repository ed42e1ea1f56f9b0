// How a run used its chunked arrays, in the same terms for HDF5, Zarr and Parquet.
#pragma once

#include "profile/arrays.h"

// The reads or the writes of one array, or of several with the same kind of chunks.
struct array_usage {
    struct profile_array array; // the one with the most work; its rank is 0 if the layout was not recorded
    size_t array_count, file_count;
    uint32_t *files;
    double start_ns, end_ns;

    // Summed over all arrays and processes.
    double stored_bytes;    // transferred to or from files
    double processed_bytes; // passed through the filters, or else `stored_bytes`
    double distinct_bytes;  // of `processed_bytes`, without the repeats in each process
    double chunk_count;     // transferred, counting repeats
    bool is_rewritten;      // the chunks that are read are also written repeatedly

    // Known only from recorded HDF5 calls, and otherwise 0.
    double requested_bytes, call_count, open_count;
    double max_seconds; // in the calls of one process
};

// Returns `*count` usages of one array each. The caller frees each one's `files`, and the result.
struct array_usage *array_usages_scan_profile(const struct profile *profile, size_t *count);
