#include "async.h"

static struct handle_table_key make_request_key(uint64_t owner, uint64_t token)
{
    return (struct handle_table_key){ITEM_REQUEST, owner, token};
}

int64_t async_sum_iovec_sizes(const struct iovec *iov, uint64_t count)
{
    uint64_t size = 0;
    for (uint64_t i = 0; iov && count <= UIO_MAXIOV && i < count; i++)
        size += iov[i].iov_len;
    return (int64_t)size;
}

struct async_request async_prepare_request(enum spool_operation operation, int fd, int64_t offset, int64_t size,
                                           unsigned options, struct caller_frame caller)
{
    struct async_request request = {call_init_on_fd(SPOOL_POSIX, operation, fd, caller), offset, size};
    struct descriptor_state *descriptor = request.call.descriptor;
    if (request.call.recorded && operation <= OP_WRITE)
        request.offset = offset_predict_async(descriptor, fd, operation == OP_WRITE, offset, size,
                                              descriptor->appends || options & TRANSFER_APPENDS, &request.appends);
    return request;
}

static void count_request(const struct async_request *request, int64_t result)
{
    bool is_transfer = request->call.operation <= OP_WRITE;
    struct call_event event = {
        .flags = result < 0 ? OP_FAILED : 0,
        .end_ns = process_get_time_ns(),
        .offset = is_transfer ? request->offset : UNKNOWN,
        .size = is_transfer ? MAX(result, 0) : 0,
        .appends = request->appends,
    };
    call_record_event(&request->call, &event);
    struct recorder_thread *thread = request->kernel_counts && event.size ? thread_begin_update() : nullptr;
    if (thread) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): only reads and writes have a size
        thread->entry->counted_bytes[request->call.operation] += event.size;
        thread_end_update(thread);
    }
}

void async_begin_request(uint64_t owner, uint64_t token, struct async_request request)
{
    struct recorder_call *call = &request.call;
    if (!call->recorded)
        return;
    call->caller = call_site_make_caller(call_get_site_address(call));
    call->flags |= OP_ASYNC | (tls.active_layers ? OP_NESTED : 0);
    call->start_ns = process_get_time_ns();
    if (!handle_table_add_item(make_request_key(owner, token), &(union handle_table_item){.request = request}))
        count_request(&request, request.size);
}

// Among requests with the same token, prefers one whose size equals `result`, then the oldest.
static bool is_better_match(const struct async_request *a, const struct async_request *b, int64_t result)
{
    if ((a->size == result) != (b->size == result))
        return a->size == result;
    return a->call.start_ns < b->call.start_ns;
}

void async_end_request(uint64_t owner, uint64_t token, int64_t result)
{
    struct handle_table_key key = make_request_key(owner, token);
    union handle_table_item *best, completed;
    do {
        best = call_ensure_recording() ? handle_table_find_item(key, nullptr) : nullptr;
        for (union handle_table_item *other = best; other && (other = handle_table_find_item(key, other));)
            if (is_better_match(&other->request, &best->request, result))
                best = other;
    } while (best && !handle_table_extract_item(best, &completed));
    if (best)
        count_request(&completed.request, result);
}

static void complete_with_full_size(union handle_table_item *item)
{
    union handle_table_item completed;
    if (item && handle_table_extract_item(item, &completed))
        count_request(&completed.request, completed.request.size);
}

void async_assume_request_completed(uint64_t owner, uint64_t token)
{
    if (call_ensure_recording())
        complete_with_full_size(handle_table_find_item(make_request_key(owner, token), nullptr));
}

void async_discard_request(uint64_t owner, uint64_t token)
{
    handle_table_remove_item(make_request_key(owner, token));
}

// The leading fields of struct io_uring_cqe.
struct uring_cqe_prefix {
    uint64_t token;
    int32_t result;
};

// An entry stays in the ring after the program has consumed it, until the ring wraps around.
void async_reap_ring_completions(struct uring_completion_queue *ring)
{
    unsigned tail = __atomic_load_n(ring->tail, __ATOMIC_ACQUIRE);
    for (unsigned next; (int)(tail - (next = __atomic_load_n(&ring->reaped_count, __ATOMIC_RELAXED))) > 0;) {
        const struct uring_cqe_prefix *entry =
            (const void *)((const char *)ring->entries + (size_t)(next & ring->mask) * ring->stride);
        if (__sync_bool_compare_and_swap(&ring->reaped_count, next, next + 1) && tail - next <= ring->mask + 1)
            async_end_request(ring->id, entry->token, entry->result);
    }
}

void async_complete_pending_requests()
{
    for (union handle_table_item *item = nullptr; (item = handle_table_find_next_of_kind(ITEM_COMPLETIONS, item));)
        if (!item->completions.in_user_memory)
            async_reap_ring_completions(&item->completions);
    for (union handle_table_item *item = nullptr; (item = handle_table_find_next_of_kind(ITEM_REQUEST, item));)
        complete_with_full_size(item);
}

void async_flag_raw_ring()
{
    if (call_ensure_recording())
        __atomic_fetch_or(&process.entry->flags, PROCESS_RAW_RING, __ATOMIC_RELAXED);
}
