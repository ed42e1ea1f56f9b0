// The encoder for profile/native/trace_codec.h.
#include "count.h"

#include "profile/native/trace_codec.h"

struct encoder_predictor {
    struct trace_predictor state;
    uint32_t index;
    struct encoder_predictor *successor;
};

static uint8_t *encode_leb128(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    *out = value;
    return out + 1;
}

COLD static struct encoder_predictor *find_or_add_predictor(struct recorder_thread *thread, uint32_t file, uint64_t key)
{
    struct encoder_predictor *found = table_get_value(&thread->table, file + 1, key);
    if (found)
        return found;
    found = thread_allocate_memory(thread, sizeof *found);
    if (!found || !table_put_value(&thread->table, file + 1, key, found))
        return nullptr;
    *found = (struct encoder_predictor){{.file = file, .key.bits = key}, thread->trace.predictor_count};
    return found;
}

static uint8_t *encode_predictor(uint8_t *out, struct trace_writer *writer, struct encoder_predictor *current)
{
    out = encode_leb128(out, current->index);
    if (current->index == writer->predictor_count) {
        writer->predictor_count++;
        out = encode_leb128(encode_leb128(out, current->state.file), current->state.key.bits);
    }
    if (writer->last)
        writer->last->successor = current;
    return out;
}

void trace_encode_event(struct recorder_thread *thread, uint32_t file, uint64_t key, int64_t start_ns, int64_t end_ns,
                        int64_t offset, int64_t size)
{
    struct trace_writer *writer = &thread->trace;
    uint8_t *start = log_reserve_bytes(&writer->log, MAX_TRACE_OPERATION_SIZE), *out = start;
    if (!start)
        return;

    unsigned delta_flags = 0;
    struct encoder_predictor *current = writer->last ? writer->last->successor : nullptr;
    if (!current || current->state.file != file || current->state.key.bits != key) {
        if (!(current = find_or_add_predictor(thread, file, key)))
            return;
        delta_flags |= DELTA_PREDICTOR;
    }
    struct trace_predictor *predictor = &current->state;
    int64_t start_tick = (int64_t)((uint64_t)start_ns / TRACE_TICK_NS);
    int64_t end_tick = (int64_t)((uint64_t)MAX(end_ns, start_ns) / TRACE_TICK_NS);
    int64_t gap = start_tick - writer->end_tick;
    int64_t seek_distance = (int64_t)(offset - predictor->end), encoded_distance = seek_distance;
    delta_flags |= gap < 0 ? DELTA_OVERLAP : 0;
    delta_flags |= (uint64_t)size != predictor->size ? DELTA_SIZE : 0;
    if ((uint64_t)seek_distance != predictor->seek_distance) {
        bool is_size_multiple = size > 1 && seek_distance % size == 0;
        delta_flags |= is_size_multiple ? DELTA_SEEK_IN_SIZES : DELTA_SEEK;
        encoded_distance = is_size_multiple ? seek_distance / size : seek_distance;
    }

    out = encode_leb128(out, (uint64_t)llabs(gap) * 2 + (delta_flags != 0));
    if (delta_flags)
        *out++ = delta_flags;
    out = encode_leb128(out, end_tick - start_tick);
    if (delta_flags & DELTA_PREDICTOR)
        out = encode_predictor(out, writer, current);
    if (delta_flags & DELTA_SIZE)
        out = encode_leb128(out, size);
    if (delta_flags & (DELTA_SEEK | DELTA_SEEK_IN_SIZES))
        out = encode_leb128(out, trace_encode_zigzag(encoded_distance));
    log_commit_bytes(&writer->log, out - start);

    predictor->size = size;
    predictor->seek_distance = seek_distance;
    predictor->end = (uint64_t)offset + size;
    writer->last = current;
    writer->end_tick = end_tick;
}
