#include "storage/block_grid.h"

#include "machine/buffer.h"

// Small scattered cold reads are spaced on page boundaries; otherwise one could hit a page that another has cached.
static uint64_t compute_block_spacing(const struct io_params *params, bool is_scattered)
{
    uint64_t size = params->size, page_aligned_size = roundup(size, get_page_size());
    if (io_has_gaps(params))
        return size + MAX(params->gap, 0);
    bool cold_read = params->op != OP_WRITE && params->cache == CACHE_COLD && params->api != API_NULL;
    bool needs_separate_pages = cold_read && is_scattered && size < 2 * get_page_size() && params->block <= 0;
    return needs_separate_pages && page_aligned_size <= (uint64_t)(params->volume / MAX(params->datasets, 1))
               ? page_aligned_size
               : size;
}

struct block_grid block_grid_create(struct source_pass *pass, bool is_scattered)
{
    const struct io_params *params = pass->params;
    struct block_grid grid = {MAX(params->offset, 0), compute_block_spacing(params, is_scattered), .index_stride = 1};
    uint64_t dataset_count = MAX(params->datasets, 1);
    grid.dataset_bytes = (params->volume - grid.base) / dataset_count;
    grid.block_count = grid.requests_per_dataset = grid.dataset_bytes / grid.spacing;
    if (params->layout == LAYOUT_SHARED) {
        bool is_interleaved = params->pattern != PATTERN_SEQ;
        grid.first_index = pass->worker_index * (is_interleaved ? 1 : grid.requests_per_dataset);
        grid.index_stride = is_interleaved ? pass->worker_count : 1;
        grid.block_count *= pass->worker_count;
        grid.dataset_bytes *= pass->worker_count;
    }
    pass->request_count = dataset_count * grid.requests_per_dataset;
    // Several datasets each hold a multiple of params->size, so they do not change the alignment.
    pass->geometry =
        (struct io_geometry){grid.base + (dataset_count - 1) * grid.dataset_bytes + grid.block_count * grid.spacing,
                             params->size | grid.base | grid.spacing};
    return grid;
}
