// --block and --width: turns each contiguous request into the tile of the same index, in row-major order.
#include "storage/request_source.h"

static bool has_tiles(const struct io_params *params)
{
    return params->block > 0;
}

// Without --width, a row has one block of each worker.
static void begin_tile_pass(struct source_pass *pass, void *)
{
    struct io_geometry *geometry = &pass->geometry;
    uint64_t block = pass->params->block;
    bool has_width = pass->params->width > 0;
    geometry->row_size = block;
    geometry->row_pitch = has_width ? (uint64_t)pass->params->width : pass->worker_count * block;
    geometry->alignment_bits |= block;
    geometry->interleaving = has_width || pass->worker_count == 1
                                 ? (struct io_interleaving){}
                                 : (struct io_interleaving){pass->worker_index * block, block, geometry->row_pitch};
}

static void convert_requests_to_tiles(const struct source_pass *pass, void *, uint64_t, struct source_request *requests,
                                      size_t count)
{
    uint64_t row_size = pass->geometry.row_size, column_count = pass->geometry.row_pitch / row_size;
    for (struct source_request *request = requests; request < requests + count; request++)
        request->offset -= request->offset / request->size % column_count * (request->size - row_size);
}

const struct request_source tile_source = {
    .is_filter = true,
    .applies_to = has_tiles,
    .begin_pass = begin_tile_pass,
    .next_requests = convert_requests_to_tiles,
};
