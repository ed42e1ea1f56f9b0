// An adaptive 2D histogram: uses the finest resolution at which at most `max_bins` bins are occupied. Bin width and
// height are powers of two, and double as the range or the number of samples grows.
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int BIN_INDEX_BITS = 20; // limits each axis to 2^20 bins

constexpr int BIN_LOOKAHEAD = 16; // number of pending samples whose slots are being prefetched

struct adaptive_histogram {
    size_t max_bins, bin_count, capacity;
    unsigned shift[2];       // log2 of the bin width and height
    uint64_t min[2], max[2]; // bounds of all samples, by axis
    uint64_t sample_count, pending[BIN_LOOKAHEAD][2];
    struct histogram_bin {
        uint64_t key;          // column << BIN_INDEX_BITS | row
        uint64_t sample_count; // 0: the slot is free
    } *slots;
};

// The caller frees `slots`.
struct adaptive_histogram bins_create_histogram(size_t max_bins);

void bins_add_sample(struct adaptive_histogram *histogram, uint64_t x, uint64_t y);

// Coarsens to at most `max_bins` and sorts the `bin_count` bins to the start of `slots`. No sample may be added later.
void bins_finalize_histogram(struct adaptive_histogram *histogram, size_t max_bins);

static inline uint64_t bin_get_column(const struct histogram_bin *bin)
{
    return bin->key >> BIN_INDEX_BITS;
}

static inline uint64_t bin_get_row(const struct histogram_bin *bin)
{
    return bin->key & ((1 << BIN_INDEX_BITS) - 1);
}
