// The decoder for trace_codec.h.
#include "profile/native/read_internal.h"

#include "base/memory.h"
#include "profile/native/trace_codec.h"

constexpr int BATCH_SIZE = 1024;

constexpr int64_t MAX_TICK = MAX_QUANTITY / TRACE_TICK_NS;

struct native_trace {
    struct profile_archive *archive;
    size_t stream_count;
    struct thread_stream *streams; // in the order of the archive's blocks
};

struct decoder_predictor {
    struct trace_predictor state;
    struct profile_operation operation; // the fields common to all operations of this predictor
};

struct trace_decoder {
    const struct thread_stream *stream;
    size_t predictor_count;
    struct decoder_predictor *predictors;
    uint32_t last_index;
    int64_t end_tick;
    const uint8_t *next;
};

static inline uint64_t decode_leb128(struct trace_decoder *decoder)
{
    uint64_t value = *decoder->next++;
    if (value < 0x80)
        return value;
    value &= 0x7f;
    for (unsigned shift = 7; shift < 64; shift += 7) {
        uint64_t byte = *decoder->next++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static bool decode_new_predictor(struct trace_decoder *decoder)
{
    uint64_t file = decode_leb128(decoder);
    union call_key key = {.bits = decode_leb128(decoder)};
    if (file >= decoder->stream->file_count || !call_key_is_valid(key, decoder->stream))
        return false;
    struct decoder_predictor *predictor = APPEND(decoder->predictors, decoder->predictor_count);
    predictor->operation = call_key_make_operation(key, decoder->stream);
    predictor->operation.file = decoder->stream->files[file].index;
    return true;
}

static struct decoder_predictor *decode_predictor(struct trace_decoder *decoder, unsigned delta_flags)
{
    bool first = !decoder->predictor_count;
    uint64_t index = first ? UINT64_MAX : decoder->predictors[decoder->last_index].state.successor;
    if (delta_flags & DELTA_PREDICTOR) {
        index = decode_leb128(decoder);
        if (index == decoder->predictor_count && !decode_new_predictor(decoder))
            return nullptr;
        if (!first && index < decoder->predictor_count)
            decoder->predictors[decoder->last_index].state.successor = index;
    }
    if (index >= decoder->predictor_count)
        return nullptr;
    decoder->last_index = index;
    return &decoder->predictors[index];
}

static bool decode_operation(struct trace_decoder *decoder, struct profile_operation *operation)
{
    uint64_t gap = decode_leb128(decoder);
    unsigned delta_flags = gap & 1 ? *decoder->next++ : 0;
    uint64_t duration = decode_leb128(decoder);
    struct decoder_predictor *predictor = decode_predictor(decoder, delta_flags);
    if (!predictor)
        return false;
    struct trace_predictor *state = &predictor->state;
    if (delta_flags & DELTA_SIZE)
        state->size = decode_leb128(decoder);
    if (delta_flags & (DELTA_SEEK | DELTA_SEEK_IN_SIZES))
        state->seek_distance =
            trace_decode_zigzag(decode_leb128(decoder)) * (delta_flags & DELTA_SEEK ? 1 : state->size);
    uint64_t offset = state->end + state->seek_distance;
    state->end = offset + state->size;

    uint64_t start_tick = decoder->end_tick + (delta_flags & DELTA_OVERLAP ? -(gap / 2) : gap / 2);
    if (start_tick >= MAX_TICK || duration >= MAX_TICK || state->size >= MAX_QUANTITY)
        return false;
    decoder->end_tick = (int64_t)(start_tick + duration);
    *operation = predictor->operation;
    operation->start_ns = (int64_t)start_tick * TRACE_TICK_NS + decoder->stream->time_offset_ns;
    operation->end_ns = decoder->end_tick * TRACE_TICK_NS + decoder->stream->time_offset_ns;
    operation->offset = offset < MAX_QUANTITY ? (int64_t)offset : ABSENT;
    operation->size = (int64_t)state->size;
    return true;
}

// An operation never spans two blocks. `content` is padded, so that decoding a truncated operation stays in bounds.
static bool decode_block(struct trace_decoder *decoder, const uint8_t *content, size_t size, trace_visitor *visitor,
                         void *context)
{
    struct profile_operation batch[BATCH_SIZE];
    size_t count = 0;
    for (decoder->next = content; decoder->next < content + size;) {
        if (!decode_operation(decoder, &batch[count]) || decoder->next > content + size)
            return false;
        if (++count == BATCH_SIZE || decoder->next == content + size) {
            visitor(batch, count, context);
            count = 0;
        }
    }
    return true;
}

static int compare_block_to_stream(const void *block, const void *stream)
{
    struct archive_block entries_block = *(const struct archive_block *)block;
    entries_block.header.kind = BLOCK_ENTRIES;
    return archive_compare_logs(&entries_block, ((const struct thread_stream *)stream)->block);
}

[[nodiscard]] static bool visit_trace_operations(void *state, trace_visitor *visitor, void *context, struct error *err)
{
    const struct native_trace *trace = state;
    struct profile_archive *archive = trace->archive;
    AUTO_FREE uint8_t *content = xcalloc(MAX_EXTENT_SIZE + 2 * MAX_TRACE_OPERATION_SIZE, 1);
    struct trace_decoder decoder = {};
    const struct thread_stream *truncated_stream = nullptr;
    bool ok = true;
    for (size_t i = 0; ok && i < archive->block_count; i++) {
        const struct archive_block *block = &archive->blocks[i];
        const struct thread_stream *stream =
            block->header.kind != BLOCK_TRACE
                ? nullptr
                : bsearch(block, trace->streams, trace->stream_count, sizeof *stream, compare_block_to_stream);
        if (!stream || stream == truncated_stream)
            continue;
        if (stream != decoder.stream) {
            free(decoder.predictors);
            decoder = (struct trace_decoder){stream};
        }
        ok = archive_read_block(archive, block, content, err);
        // A running thread's trace may refer to files or call sites that were added after its entries were read.
        if (ok && !decode_block(&decoder, content, block->header.used, visitor, context)) {
            truncated_stream = stream;
            ok = archive->nodes[block->node].spool_path ||
                 archive_raise_damage_error(err, "the trace cannot be decoded");
        }
    }
    free(decoder.predictors);
    return ok;
}

static void close_trace(void *state)
{
    struct native_trace *trace = state;
    for (size_t i = 0; i < trace->stream_count; i++) {
        free(trace->streams[i].files);
        free(trace->streams[i].call_sites);
    }
    free(trace->streams);
    archive_free(trace->archive);
    free(trace);
}

void trace_attach_to_profile(struct profile *profile, struct profile_archive *archive, struct thread_stream *streams,
                             size_t stream_count)
{
    struct native_trace *trace = xcalloc(1, sizeof *trace);
    *trace = (struct native_trace){archive, stream_count, streams};
    for (size_t i = 0; stream_count && i < archive->block_count; i++) {
        if (archive->blocks[i].header.kind == BLOCK_TRACE) {
            profile->trace = (struct trace_source){trace, visit_trace_operations, close_trace};
            return;
        }
    }
    close_trace(trace);
}
