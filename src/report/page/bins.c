#include "report/page/bins.h"

#include "base/memory.h"
#include "base/random.h"

#include <string.h>

struct adaptive_histogram bins_create_histogram(size_t max_bins)
{
    struct adaptive_histogram histogram = {max_bins, .capacity = 2 * max_bins + 2, .min = {UINT64_MAX, UINT64_MAX}};
    histogram.slots = xcalloc(histogram.capacity, sizeof *histogram.slots);
    return histogram;
}

static size_t hash_to_slot(const struct adaptive_histogram *histogram, uint64_t column, uint64_t row)
{
    return random_scale_to_bound(random_mix_bits(column << BIN_INDEX_BITS | row), histogram->capacity);
}

static void increment_bin(struct adaptive_histogram *histogram, uint64_t column, uint64_t row, uint64_t count)
{
    uint64_t key = column << BIN_INDEX_BITS | row;
    size_t slot = hash_to_slot(histogram, column, row);
    while (histogram->slots[slot].sample_count && histogram->slots[slot].key != key)
        slot = slot + 1 < histogram->capacity ? slot + 1 : 0;
    histogram->bin_count += !histogram->slots[slot].sample_count;
    histogram->slots[slot] = (struct histogram_bin){key, histogram->slots[slot].sample_count + count};
}

// Moves the occupied slots to the start of the array, which invalidates the hash table.
static void compact_slots(struct adaptive_histogram *histogram)
{
    for (size_t i = 0, occupied_count = 0; i < histogram->capacity; i++) {
        histogram->slots[occupied_count] = histogram->slots[i];
        occupied_count += histogram->slots[i].sample_count > 0;
    }
}

static void coarsen_axis(struct adaptive_histogram *histogram, int axis, unsigned bits)
{
    size_t count = histogram->bin_count, size = sizeof *histogram->slots;
    compact_slots(histogram);
    AUTO_FREE struct histogram_bin *old_bins =
        memcpy(xreallocarray(nullptr, count, size), histogram->slots, count * size);
    memset(histogram->slots, 0, histogram->capacity * size);
    histogram->bin_count = 0;
    histogram->shift[axis] += bits;
    unsigned column_shift = axis ? 0 : bits, row_shift = axis ? bits : 0;
    for (size_t i = 0; i < count; i++) {
        const struct histogram_bin *prefetched = &old_bins[MIN(i + BIN_LOOKAHEAD, count - 1)];
        __builtin_prefetch(&histogram->slots[hash_to_slot(histogram, bin_get_column(prefetched) >> column_shift,
                                                          bin_get_row(prefetched) >> row_shift)]);
        increment_bin(histogram, bin_get_column(&old_bins[i]) >> column_shift, bin_get_row(&old_bins[i]) >> row_shift,
                      old_bins[i].sample_count);
    }
}

static uint64_t count_spanned_bins(const struct adaptive_histogram *histogram, int axis)
{
    return (histogram->max[axis] >> histogram->shift[axis]) - (histogram->min[axis] >> histogram->shift[axis]);
}

// Coarsening rehashes every bin, so after a step that merged at most 1/256 of them, the next step shifts by 4 bits.
static void enforce_bin_limit(struct adaptive_histogram *histogram)
{
    for (unsigned bits = 1; histogram->bin_count > histogram->max_bins;) {
        size_t previous_count = histogram->bin_count;
        coarsen_axis(histogram, count_spanned_bins(histogram, 1) > count_spanned_bins(histogram, 0), bits);
        bits = previous_count - histogram->bin_count <= previous_count / 256 ? 4 : 1;
    }
}

static void insert_sample(struct adaptive_histogram *histogram, uint64_t x, uint64_t y)
{
    for (int axis = 0; axis < 2; axis++) {
        uint64_t coordinate = axis ? y : x, overflow = coordinate >> histogram->shift[axis] >> BIN_INDEX_BITS;
        histogram->min[axis] = MIN(histogram->min[axis], coordinate);
        histogram->max[axis] = MAX(histogram->max[axis], coordinate);
        if (overflow)
            coarsen_axis(histogram, axis, 64 - __builtin_clzll(overflow));
    }
    increment_bin(histogram, x >> histogram->shift[0], y >> histogram->shift[1], 1);
    enforce_bin_limit(histogram);
}

void bins_add_sample(struct adaptive_histogram *histogram, uint64_t x, uint64_t y)
{
    uint64_t *oldest = histogram->pending[histogram->sample_count % BIN_LOOKAHEAD];
    if (histogram->sample_count++ >= BIN_LOOKAHEAD)
        insert_sample(histogram, oldest[0], oldest[1]);
    oldest[0] = x;
    oldest[1] = y;
    __builtin_prefetch(&histogram->slots[hash_to_slot(histogram, x >> histogram->shift[0], y >> histogram->shift[1])]);
}

static int compare_bins(const void *left, const void *right)
{
    const struct histogram_bin *a = left, *b = right;
    return COMPARE(a->key, b->key);
}

void bins_finalize_histogram(struct adaptive_histogram *histogram, size_t max_bins)
{
    for (size_t i = 0; i < MIN(histogram->sample_count, BIN_LOOKAHEAD); i++)
        insert_sample(histogram, histogram->pending[i][0], histogram->pending[i][1]);
    histogram->max_bins = MIN(histogram->max_bins, max_bins);
    enforce_bin_limit(histogram);
    compact_slots(histogram);
    qsort(histogram->slots, histogram->bin_count, sizeof *histogram->slots, compare_bins);
}
