#include "compat/gdsio_source.h"

#include "base/permutation.h"
#include "compat/gdsio_plan.h"

static struct gdsio_file *get_thread_file(const struct source_pass *pass)
{
    return &((const struct gdsio_job_plan *)pass->context)->files[pass->worker_index];
}

// Block sizes cycle through `size_count` values, from min_size in steps of size_step.
struct gdsio_blocks {
    uint64_t base, spacing, min_size, size_count, size_step;
    uint64_t request_count, next_index; // within one cycle over the range
    struct permutation shuffle;         // its bound is 0 for sequential requests
};

static uint64_t get_block_offset(const struct gdsio_blocks *blocks, uint64_t index)
{
    uint64_t offset = blocks->base + index * blocks->spacing, size_count = blocks->size_count;
    if (size_count == 1)
        return offset;
    uint64_t size_index = index % size_count;
    return offset + (index / size_count * (size_count * (size_count - 1) / 2) + size_index * (size_index - 1) / 2) *
                        blocks->size_step;
}

// Random requests access every block once, unless -a or -U allows them to overlap.
static void begin_gdsio_pass(struct source_pass *pass, void *state)
{
    const struct gdsio_job_plan *plan = pass->context;
    const struct gdsio_config *config = plan->config;
    const struct gdsio_file *file = get_thread_file(pass);
    struct gdsio_blocks *blocks = state;
    uint64_t size_count = config->size_step > 0 ? (config->max_size - config->min_size) / config->size_step + 1 : 1;
    *blocks = (struct gdsio_blocks){file->from, config->min_size, config->min_size, size_count, config->size_step};
    blocks->request_count = (file->to - file->from) / (get_block_offset(blocks, size_count) - file->from) * size_count;
    while (get_block_offset(blocks, blocks->request_count) < (uint64_t)file->to)
        blocks->request_count++;

    uint64_t block_count = blocks->request_count, alignment = config->unaligned ? 1 : config->alignment;
    if (config->io_type & GDSIO_RANDOM && alignment > 0 && config->size_step == 0) {
        blocks->spacing = alignment;
        block_count = (file->to - file->from - config->min_size) / alignment + 1;
        blocks->request_count = MIN(blocks->request_count, block_count);
    }
    if (config->io_type & GDSIO_RANDOM)
        blocks->shuffle = permutation_create(
            block_count, pattern_derive_key(config->seed, 0, plan->first_thread_index + pass->worker_index));

    // With O_DIRECT and a time limit, nothing needs evicting, so a thread starts over without waiting for the others.
    // Its writes are synced at the end of each sample, within the measured time.
    bool is_endless = config->seconds > 0 && plan->params.cache == CACHE_DIRECT;
    bool is_reading_back = pass->params->op != plan->params.op; // what the measured passes wrote
    pass->request_count = is_reading_back ? MIN(file->max_request_count, blocks->request_count)
                          : is_endless    ? UINT64_MAX
                                          : blocks->request_count;
    pass->geometry =
        (struct io_geometry){file->to, file->from | file->to | blocks->spacing | config->min_size | config->size_step};
}

static void fill_gdsio_requests(const struct source_pass *pass, void *state, uint64_t, struct source_request *requests,
                                size_t count)
{
    struct gdsio_blocks *blocks = state;
    for (size_t i = 0; i < count; i++) {
        uint64_t index = blocks->next_index;
        blocks->next_index = index + 1 < blocks->request_count ? index + 1 : 0;
        if (blocks->shuffle.bound)
            index = permutation_get_element(&blocks->shuffle, index);
        uint64_t offset = get_block_offset(blocks, index),
                 size = blocks->min_size + (blocks->size_step ? index % blocks->size_count * blocks->size_step : 0);
        source_init_request(pass, &requests[i], offset, MIN(size, pass->geometry.end - offset));
    }
}

static void end_gdsio_pass(const struct source_pass *pass, uint64_t issued_count)
{
    struct gdsio_file *file = get_thread_file(pass);
    file->max_request_count = MAX(file->max_request_count, issued_count);
}

const struct request_source gdsio_source = {
    .state_size = sizeof(struct gdsio_blocks),
    .begin_pass = begin_gdsio_pass,
    .next_requests = fill_gdsio_requests,
    .end_pass = end_gdsio_pass,
};

// The state points to the first hole that remains. The requests consume the holes, so there is only one pass.
static void begin_hole_pass(struct source_pass *pass, void *state)
{
    const struct gdsio_file *file = get_thread_file(pass);
    *(struct byte_range **)state = file->holes;
    pass->geometry = (struct io_geometry){file->to, 1};
    for (size_t i = 0; i < file->hole_count; i++)
        pass->request_count += howmany(file->holes[i].to - file->holes[i].from, pass->params->size);
}

static void fill_hole_requests(const struct source_pass *pass, void *state, uint64_t, struct source_request *requests,
                               size_t count)
{
    struct byte_range **hole = state;
    for (size_t i = 0; i < count; i++) {
        source_init_request(pass, &requests[i], (*hole)->from,
                            MIN((*hole)->to - (*hole)->from, (uint64_t)pass->params->size));
        (*hole)->from += requests[i].size;
        *hole += (*hole)->from == (*hole)->to;
    }
}

const struct request_source gdsio_hole_source = {
    .state_size = sizeof(struct byte_range *),
    .begin_pass = begin_hole_pass,
    .next_requests = fill_hole_requests,
};
