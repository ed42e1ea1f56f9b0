// Adds each completed call to its file's counters and to the trace. The per-read and per-write path is inline, so that
// the compiler keeps its values in registers.
#pragma once

#include "base/memory.h"
#include "call_site.h"
#include "descriptor.h"

// What to ask the kernel for after a transfer; see offset.h.
struct offset_query {
    enum offset_query_kind : uint8_t { QUERY_NOTHING, QUERY_POSITION, QUERY_SIZE } kind;
    uint8_t lock_index; // in spool_shared_state.position_locks, plus 2; 1 for that of the descriptor; 0 for none
};

// A call in progress.
struct recorder_call {
    bool recorded; // false for a transfer with an `offset_query`, which is recorded outside the fast path
    enum spool_layer layer;
    enum spool_operation operation;
    uint8_t flags;
    struct offset_query offset_query;
    struct descriptor_state *descriptor;
    struct recorder_file *file;
    struct caller_frame caller;
    int64_t start_ns;
};

// The outcome of a call.
struct call_event {
    int64_t start_ns, end_ns;
    int64_t offset, size; // the offset may be UNKNOWN
    uint32_t open_flags;
    uint8_t flags; // ORed with the call's flags
    bool appends;
    bool is_consecutive; // according to the descriptor's state; overrides the thread's cursor
};

// The current counter entries for one call key on one file.
struct counter_series {
    struct counter_series *next;
    uint64_t key;
    int64_t until_ns; // the end of the time bucket of `calls`
    struct calls_entry *calls;
    struct latencies_entry *latencies;
};

// Returns the series for `key`, with an entry for the current time bucket; null on allocation failure.
struct counter_series *count_find_series(struct recorder_thread *thread, struct recorder_file *file, uint64_t key,
                                         int64_t start_ns, int64_t end_ns, int64_t size);

void count_inline_latency(struct recorder_thread *thread, const struct recorder_file *file,
                          struct counter_series *series, int64_t ns);

void trace_encode_event(struct recorder_thread *thread, uint32_t file, uint64_t key, int64_t start_ns, int64_t end_ns,
                        int64_t offset, int64_t size);

// Builds call_key.bits with shifts: storing the bytes and then loading the word would stall store forwarding.
static inline uint64_t count_make_call_key(uint32_t call_site, uint64_t layer, uint64_t operation, uint64_t flags)
{
    return call_site | layer << 32 | operation << 40 | flags << 48;
}

static inline bool is_sized_operation(enum spool_operation operation, unsigned flags)
{
    return (operation <= OP_WRITE || operation == OP_MAP) && !(flags & OP_FAILED);
}

ALWAYS_INLINE void count_access_pattern(struct recorder_file *file, struct transfers_entry *entry,
                                        bool is_library_layer, enum spool_operation direction,
                                        const struct call_event *event)
{
    struct access_cursor *cursor = &file->cursors[is_library_layer][direction];
    int64_t seek_distance = event->is_consecutive || !cursor->end ? 0 : event->offset - cursor->end;
    if (seek_distance && seek_distance == cursor->seek_distance) {
        entry->strided_count++;
        entry->stride = seek_distance;
    } else if (seek_distance) {
        entry->random_count++;
    }
    if (seek_distance < 0)
        entry->backward_count++;
    int64_t end = event->offset + event->size;
    *cursor = (struct access_cursor){end, seek_distance};
    if (end > entry->extent)
        entry->extent = end;

    uint64_t offset = event->offset, alignment = file->alignment;
    if (alignment && (unlikely(alignment & (alignment - 1)) ? offset % alignment : offset & (alignment - 1)))
        entry->misaligned_count++;
    if (event->appends)
        entry->append_count++;
    if (file->last_direction[is_library_layer] != 1 + direction) {
        entry->switch_count += file->last_direction[is_library_layer] != 0;
        file->last_direction[is_library_layer] = 1 + direction;
    }
}

// Returns the part of [start_ns, end_ns] not yet attributed, so that overlapping requests sum to the busy time.
static inline int64_t count_attribute_async_time(struct recorder_thread *thread, int64_t start_ns, int64_t end_ns)
{
    int64_t from_ns = MAX(start_ns, thread->async_end_ns);
    thread->async_end_ns = MAX(end_ns, thread->async_end_ns);
    return MAX(end_ns - from_ns, 0);
}

ALWAYS_INLINE void count_event(struct recorder_thread *thread, struct recorder_file *file, uint32_t call_site,
                               enum spool_layer layer, enum spool_operation operation, unsigned flags,
                               const struct call_event *event)
{
    bool sized = is_sized_operation(operation, flags), is_transfer = sized && operation != OP_MAP;
    uint64_t key = count_make_call_key(call_site, layer, operation, flags);
    uint64_t sized_key = key | (is_transfer ? (uint64_t)layout_get_size_class(event->size) << 56 : 0);
    struct counter_series *series = file->series;
    if (unlikely(!series || series->key != sized_key || event->end_ns >= series->until_ns) &&
        !(series = count_find_series(thread, file, sized_key, event->start_ns, event->end_ns, event->size)))
        return;

    struct calls_entry *calls = series->calls;
    struct transfers_entry *entry = (struct transfers_entry *)calls;
    int64_t ns = MAX(event->end_ns - event->start_ns, 0);
    bool overlaps = flags & OP_ASYNC && layer != SPOOL_MPIIO;
    if (unlikely(++calls->count == UINT32_MAX))
        series->until_ns = 0;
    if (operation == OP_OPEN)
        calls->open_flags |= event->open_flags;
    if (sized) {
        entry->bytes += event->size;
        if (event->size == entry->size)
            entry->same_size_count++;
    }
    if (is_transfer && event->offset >= 0 && event->size > 0)
        count_access_pattern(file, entry, layer > SPOOL_STDIO, operation, event);
    calls->ns += overlaps ? count_attribute_async_time(thread, event->start_ns, event->end_ns) : ns;
    calls->end_ns = event->end_ns;
    if (is_transfer && unlikely(ns > entry->slowest_ns))
        entry->slowest_ns = ns;
    if (event->start_ns < thread->trace_until_ns && event->start_ns >= thread->trace_from_ns)
        trace_encode_event(thread, file->number, key, event->start_ns, event->end_ns, event->offset, event->size);

    // Done last, because later loads would wait for this store, whose address depends on the clock reading.
    if (is_transfer && likely(series->latencies))
        series->latencies->counts[layout_get_latency_class(ns)]++;
    else if (is_transfer)
        count_inline_latency(thread, file, series, ns);
}
