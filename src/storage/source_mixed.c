// --op mixed. Writes are spread evenly over a worker's requests, so that any part of a pass has the requested mix.
//
// Reads must find known data, so a request is a read in every pass or a write in every pass. The exception is one
// balancing request, which is a write whenever the passes' rounding errors add up to one, and then keeps the data.
#include "storage/request_source.h"

struct mixed_state {
    bool has_begun;
    int64_t write_deficit; // in hundredths of a request
    bool balancing_request_writes;
};

static bool is_mixed(const struct io_params *params)
{
    return params->op == OP_MIXED;
}

static void begin_mixed_pass(struct source_pass *pass, void *source_state)
{
    struct mixed_state *state = source_state;
    int64_t remainder = (int64_t)(pass->request_count % 100) * (100 - pass->params->read_percent) % 100;
    if (!state->has_begun) // continues the preceding worker's rounding, so that one pass of all workers is accurate
        state->write_deficit = (pass->worker_index * remainder + 50) % 100;
    state->has_begun = true;
    state->balancing_request_writes = state->write_deficit + remainder >= 100;
    state->write_deficit = (state->write_deficit + remainder) % 100;
}

static void choose_operations(const struct source_pass *pass, void *source_state, uint64_t first_index,
                              struct source_request *requests, size_t count)
{
    const struct mixed_state *state = source_state;
    uint64_t write_percent = 100 - pass->params->read_percent;
    // The rotation keeps the workers from writing all at once.
    uint64_t position = (first_index + (uint64_t)pass->worker_index * 37 % 100) % pass->request_count;
    for (struct source_request *request = requests; request < requests + count; request++) {
        request->keeps_data = position == 0;
        request->write =
            position == 0 ? state->balancing_request_writes : position * write_percent % 100 + write_percent >= 100;
        position = position + 1 < pass->request_count ? position + 1 : 0;
    }
}

const struct request_source mixed_source = {
    .is_filter = true,
    .state_size = sizeof(struct mixed_state),
    .applies_to = is_mixed,
    .begin_pass = begin_mixed_pass,
    .next_requests = choose_operations,
};
