// For generators that divide a file into equal blocks, which its workers together access exactly once per pass.
#pragma once

#include "storage/request_source.h"

// Each dataset starts with an array of `block_count` blocks, `spacing` bytes apart, and repeats the order of the first.
// A worker's request i within a dataset has the sequence index first_index + i * index_stride.
struct block_grid {
    uint64_t base, spacing, block_count, dataset_bytes;
    uint64_t first_index, index_stride;
    uint64_t requests_per_dataset;
};

// Also sets the pass's request count and geometry. In a shared file, the workers take alternate sequence indices,
// except that with --pattern seq each has a contiguous range.
struct block_grid block_grid_create(struct source_pass *pass, bool is_scattered);

// The body of a generator's next_requests. `state` starts with a block_grid, and `get_block_index` maps a sequence
// index to a block, or is null for the identity.
[[gnu::always_inline]] static inline void
block_grid_fill_requests(const struct source_pass *pass, const void *restrict state, uint64_t first_index,
                         struct source_request *restrict requests, size_t count,
                         uint64_t (*get_block_index)(const void *state, uint64_t sequence_index))
{
    const struct block_grid *grid = state;
    uint64_t dataset_start = grid->base + first_index / grid->requests_per_dataset * grid->dataset_bytes,
             index = first_index % grid->requests_per_dataset;
    for (size_t i = 0; i < count; i++, index++) {
        if (index == grid->requests_per_dataset) {
            dataset_start += grid->dataset_bytes;
            index = 0;
        }
        uint64_t sequence_index = grid->first_index + index * grid->index_stride;
        uint64_t block_index = get_block_index ? get_block_index(state, sequence_index) : sequence_index;
        source_init_request(pass, &requests[i], dataset_start + block_index * grid->spacing, pass->params->size);
    }
}
