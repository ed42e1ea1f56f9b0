#include "storage/request_stream.h"

// A pass uses the first generator that applies, and then every filter that applies, in this order.
#define SOURCE_ROWS(ROW)   \
    ROW(random_source)     \
    ROW(strided_source)    \
    ROW(sequential_source) \
    ROW(tile_source)       \
    ROW(mixed_source)

#define DECLARE_SOURCE(name) extern const struct request_source name;
#define SOURCE_ADDRESS(name) &(name),
SOURCE_ROWS(DECLARE_SOURCE)
static const struct request_source *const sources[] = {SOURCE_ROWS(SOURCE_ADDRESS)};

struct request_stage {
    const struct request_source *source;
    void *state;
};

static const struct request_source *select_generator(const struct io_params *params)
{
    const struct request_source *const *source = sources;
    while ((*source)->is_filter || !(*source)->applies_to(params))
        source++;
    return *source;
}

bool io_is_scattered_access(const struct io_params *params)
{
    return select_generator(params)->is_scattered;
}

static void add_stage(struct request_stream *stream, const struct request_source *source)
{
    *APPEND(stream->stages, stream->stage_count) = (struct request_stage){source, xcalloc(1, source->state_size)};
}

void request_stream_init(struct request_stream *stream, const struct io_params *params,
                         const struct request_source *generator)
{
    *stream = (struct request_stream){};
    add_stage(stream, generator ?: select_generator(params));
    stream->generator = stream->stages->source;
    stream->generator_state = stream->stages->state;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i]->is_filter && sources[i]->applies_to(params))
            add_stage(stream, sources[i]);
}

void request_stream_free(struct request_stream *stream)
{
    for (size_t i = 0; i < stream->stage_count; i++)
        free(stream->stages[i].state);
    free(stream->stages);
}

void request_stream_begin_pass(struct request_stream *stream, struct source_pass pass)
{
    stream->pass = pass;
    stream->next = stream->end = stream->batch;
    stream->generated_count = 0;
    for (size_t i = 0; i < stream->stage_count; i++)
        if (stream->stages[i].source->begin_pass)
            stream->stages[i].source->begin_pass(&stream->pass, stream->stages[i].state);
}

void request_stream_end_pass(const struct request_stream *stream)
{
    for (size_t i = 0; i < stream->stage_count; i++)
        if (stream->stages[i].source->end_pass)
            stream->stages[i].source->end_pass(&stream->pass, request_stream_count_issued(stream));
}

bool request_stream_refill_batch(struct request_stream *stream)
{
    size_t count = MIN(stream->pass.request_count - stream->generated_count, COUNT_OF(stream->batch));
    bool awaits = stream->generator->await_requests;
    if (awaits && count > 0)
        count = stream->generator->await_requests(&stream->pass, stream->generator_state, stream->batch, count);
    if (count == END_OF_PASS) {
        stream->pass.request_count = stream->generated_count;
        count = 0;
    }
    bool has_requests = stream->generated_count < stream->pass.request_count;
    for (size_t i = awaits; count > 0 && i < stream->stage_count; i++)
        stream->stages[i].source->next_requests(&stream->pass, stream->stages[i].state, stream->generated_count,
                                                stream->batch, count);
    stream->generated_count += count;
    stream->next = stream->batch;
    stream->end = stream->batch + count;
    return has_requests;
}
