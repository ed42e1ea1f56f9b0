// --pattern random: a new permutation of the blocks in each pass.
#include "storage/block_grid.h"

#include "base/permutation.h"

struct random_state {
    struct block_grid grid;
    struct permutation shuffle;
};

static bool is_random(const struct io_params *params)
{
    return params->pattern == PATTERN_RANDOM;
}

static void begin_random_pass(struct source_pass *pass, void *state)
{
    struct block_grid grid = block_grid_create(pass, true);
    // A mixed request's index decides its operation, so it must have the same block in every pass.
    uint64_t seed = (pass->params->op == OP_MIXED ? 0 : pass->seed) +
                    (pass->params->layout == LAYOUT_SHARED ? 0 : pass->worker_index);
    *(struct random_state *)state = (struct random_state){grid, permutation_create(grid.block_count, seed)};
}

static uint64_t shuffle_index(const void *state, uint64_t sequence_index)
{
    return permutation_get_element(&((const struct random_state *)state)->shuffle, sequence_index);
}

static void fill_random_requests(const struct source_pass *pass, void *state, uint64_t first_index,
                                 struct source_request *requests, size_t count)
{
    block_grid_fill_requests(pass, state, first_index, requests, count, shuffle_index);
}

const struct request_source random_source = {
    .is_scattered = true,
    .state_size = sizeof(struct random_state),
    .applies_to = is_random,
    .begin_pass = begin_random_pass,
    .next_requests = fill_random_requests,
};
