// Ascending offsets: a contiguous range for each worker, or with --pattern strided in a shared file, alternate blocks.
#include "storage/block_grid.h"

static bool is_sequential(const struct io_params *params)
{
    return params->pattern == PATTERN_SEQ || (params->pattern == PATTERN_STRIDED && params->layout == LAYOUT_SHARED);
}

static void begin_sequential_pass(struct source_pass *pass, void *state)
{
    struct block_grid *grid = state;
    *grid = block_grid_create(pass, false);
    if (grid->index_stride > 1)
        pass->geometry.interleaving = (struct io_interleaving){grid->base + grid->first_index * grid->spacing,
                                                               grid->spacing, grid->index_stride * grid->spacing};
}

static void fill_sequential_requests(const struct source_pass *pass, void *state, uint64_t first_index,
                                     struct source_request *requests, size_t count)
{
    block_grid_fill_requests(pass, state, first_index, requests, count, nullptr);
}

const struct request_source sequential_source = {
    .state_size = sizeof(struct block_grid),
    .applies_to = is_sequential,
    .begin_pass = begin_sequential_pass,
    .next_requests = fill_sequential_requests,
};
