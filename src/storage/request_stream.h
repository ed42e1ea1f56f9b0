// One worker's requests: the sources that apply to its parameters, and their current batch.
#pragma once

#include "storage/request_source.h"

struct request_stream {
    struct source_request *next, *end; // the part of `batch` that is not yet issued
    uint64_t generated_count;          // in this pass
    struct source_pass pass;
    const struct request_source *generator;
    void *generator_state;
    size_t stage_count;
    struct request_stage *stages; // the generator, and then the filters
    struct source_request batch[64];
};

// Whether the generator for `params` is scattered.
bool io_is_scattered_access(const struct io_params *params);

// `generator` replaces the one that `params` selects, unless it is null.
void request_stream_init(struct request_stream *stream, const struct io_params *params,
                         const struct request_source *generator);
void request_stream_free(struct request_stream *stream);

void request_stream_begin_pass(struct request_stream *stream, struct source_pass pass);
void request_stream_end_pass(const struct request_stream *stream);

// Generates the next batch, once `next` has reached `end`. Returns false at the end of the pass. The batch
// of a generator with await_requests may be empty.
bool request_stream_refill_batch(struct request_stream *stream);

static inline uint64_t request_stream_count_issued(const struct request_stream *stream)
{
    return stream->generated_count - (stream->end - stream->next);
}

static inline uint64_t request_stream_count_remaining(const struct request_stream *stream)
{
    return stream->pass.request_count - request_stream_count_issued(stream);
}
