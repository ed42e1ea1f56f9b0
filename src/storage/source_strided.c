// --pattern strided in a private file, which is a matrix with --stride columns, accessed column by column.
#include "storage/block_grid.h"

struct strided_state {
    struct block_grid grid;
    uint64_t column_count, full_row_count, long_column_count; // a long column has a block in the incomplete last row
};

static bool is_strided_private(const struct io_params *params)
{
    return params->pattern == PATTERN_STRIDED && params->layout == LAYOUT_PRIVATE;
}

static void begin_strided_pass(struct source_pass *pass, void *state)
{
    struct block_grid grid = block_grid_create(pass, true);
    uint64_t column_count = pass->params->stride;
    *(struct strided_state *)state =
        (struct strided_state){grid, column_count, grid.block_count / column_count, grid.block_count % column_count};
}

static uint64_t transpose_index(const void *state, uint64_t index)
{
    const struct strided_state *matrix = state;
    uint64_t row_count = matrix->full_row_count + 1, long_column_blocks = matrix->long_column_count * row_count;
    if (index < long_column_blocks)
        return index % row_count * matrix->column_count + index / row_count;
    index -= long_column_blocks;
    row_count--;
    return index % row_count * matrix->column_count + matrix->long_column_count + index / row_count;
}

static void fill_strided_requests(const struct source_pass *pass, void *state, uint64_t first_index,
                                  struct source_request *requests, size_t count)
{
    block_grid_fill_requests(pass, state, first_index, requests, count, transpose_index);
}

const struct request_source strided_source = {
    .is_scattered = true,
    .state_size = sizeof(struct strided_state),
    .applies_to = is_strided_private,
    .begin_pass = begin_strided_pass,
    .next_requests = fill_strided_requests,
};
