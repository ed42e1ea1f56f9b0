// Wrappers for liburing. Most of it is inline, so requests are read from the submission queue at submit time, and
// results from the completion queue on every library call.
#include "async.h"

#ifdef HAVE_LIBURING_HEADER
#include <liburing.h>
#endif

#ifdef IORING_FEAT_EXT_ARG // liburing 2.0 or later

// IORING_SETUP_* flags that older headers lack.
constexpr int SETUP_SQE128 = 1U << 10;
constexpr int SETUP_CQE32 = 1U << 11;
constexpr int SETUP_NO_MMAP = 1U << 14;

// Opcodes of Linux 6.15.
constexpr int OPCODE_READV_FIXED = 60;
constexpr int OPCODE_WRITEV_FIXED = 61;

// Identifies a ring by an address in its mapping, because the program may move the struct io_uring.
static struct handle_table_key make_completions_key(const struct io_uring *ring)
{
    return (struct handle_table_key){ITEM_COMPLETIONS, (uintptr_t)ring->cq.ktail};
}

// If the table is full, requests that complete on this ring are counted at exit instead.
static void track_ring(const struct io_uring *ring, uint64_t id, unsigned reaped_count)
{
    struct uring_completion_queue completions = {
        .id = id,
        .tail = ring->cq.ktail,
        .entries = ring->cq.cqes,
        .mask = *ring->cq.kring_mask,
        .stride = sizeof(struct io_uring_cqe) << !!(ring->flags & SETUP_CQE32),
        .reaped_count = reaped_count,
        .in_user_memory = ring->flags & SETUP_NO_MMAP,
    };
    (void)handle_table_add_item(make_completions_key(ring), &(union handle_table_item){.completions = completions});
}

// Returns the ID of the ring, which is tracked from its first use.
static uint64_t reap_completions(const struct io_uring *ring)
{
    static uint64_t last_id = UINT64_C(1) << 63; // distinct from the other owners, which are addresses
    if (!call_ensure_recording())
        return 0;
    union handle_table_item *item = handle_table_find_item(make_completions_key(ring), nullptr);
    if (item) {
        async_reap_ring_completions(&item->completions);
        return item->completions.id;
    }
    uint64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    track_ring(ring, id, *ring->cq.ktail);
    return id;
}

// Call before the ring is unmapped. Returns false if it is not tracked.
static bool untrack_ring(const struct io_uring *ring, union handle_table_item *removed)
{
    union handle_table_item *item =
        call_ensure_recording() ? handle_table_find_item(make_completions_key(ring), nullptr) : nullptr;
    if (item)
        async_reap_ring_completions(&item->completions);
    return item && handle_table_extract_item(item, removed);
}

static enum spool_operation get_sqe_operation(const struct io_uring_sqe *entry)
{
    switch (entry->opcode) {
    case IORING_OP_READ:
    case IORING_OP_READV:
    case IORING_OP_READ_FIXED:
    case OPCODE_READV_FIXED:
        return OP_READ;
    case IORING_OP_WRITE:
    case IORING_OP_WRITEV:
    case IORING_OP_WRITE_FIXED:
    case OPCODE_WRITEV_FIXED:
        return OP_WRITE;
    case IORING_OP_FSYNC:
        return entry->fsync_flags & IORING_FSYNC_DATASYNC ? OP_DATA_SYNC : OP_SYNC;
    case IORING_OP_CLOSE:
        return OP_CLOSE;
    default:
        return OP_OTHER;
    }
}

static void begin_sqe_request(uint64_t ring_id, const struct io_uring_sqe *entry, struct caller_frame caller)
{
    enum spool_operation operation = get_sqe_operation(entry);
    if (operation == OP_CLOSE)
        descriptor_invalidate_range(entry->fd, entry->fd);
    if (operation == OP_CLOSE || operation == OP_OTHER)
        return;
    int64_t size = operation <= OP_WRITE ? entry->len : 0;
    if (entry->opcode == IORING_OP_READV || entry->opcode == IORING_OP_WRITEV || entry->opcode == OPCODE_READV_FIXED ||
        entry->opcode == OPCODE_WRITEV_FIXED)
        size = async_sum_iovec_sizes((const struct iovec *)entry->addr, entry->len);
    bool registered = entry->flags & IOSQE_FIXED_FILE;
    struct async_request request = async_prepare_request(operation, registered ? -1 : entry->fd, (int64_t)entry->off,
                                                         size, call_get_write_options(entry->rw_flags), caller);
    if (registered) {
        const struct library_handle *handle = handle_table_find_handle(ring_id, entry->fd);
        request.call.file = handle ? handle->file : nullptr;
        request.call.recorded = handle;
    }
    async_begin_request(ring_id, entry->user_data, request);
}

static void begin_queued_requests(const struct io_uring *ring, struct caller_frame caller)
{
    if (!call_ensure_recording())
        return;
    uint64_t ring_id = reap_completions(ring);
    unsigned mask = *ring->sq.kring_mask, shift = !!(ring->flags & SETUP_SQE128);
    for (unsigned i = ring->sq.sqe_head; i != ring->sq.sqe_tail; i++)
        begin_sqe_request(ring_id, &ring->sq.sqes[(i & mask) << shift], caller);
}

#define WRAP_RING_CALL(name, submits, parameters, arguments) \
    WRAP(int, name, UNPACK parameters)                       \
    {                                                        \
        if (submits)                                         \
            begin_queued_requests(ring, CALLER);             \
        int result = NEXT_LAZY(name)(UNPACK arguments);      \
        reap_completions(ring);                              \
        return result;                                       \
    }

// Without IORING_FEAT_EXT_ARG, a wait with a timeout also submits the queued requests.
#define WAIT_SUBMITS(timeout) ((timeout) && !(ring->features & IORING_FEAT_EXT_ARG))

// clang-format off
WRAP_RING_CALL(io_uring_submit, true, (struct io_uring *ring), (ring))
WRAP_RING_CALL(io_uring_submit_and_get_events, true, (struct io_uring *ring), (ring))
WRAP_RING_CALL(io_uring_submit_and_wait, true, (struct io_uring *ring, unsigned count), (ring, count))
WRAP_RING_CALL(io_uring_submit_and_wait_timeout, true,
               (struct io_uring *ring, void *out, unsigned count, void *timeout, void *signal_mask),
               (ring, out, count, timeout, signal_mask))
WRAP_RING_CALL(io_uring_submit_and_wait_min_timeout, true,
               (struct io_uring *ring, void *out, unsigned count, void *timeout, unsigned min_us, void *signal_mask),
               (ring, out, count, timeout, min_us, signal_mask))
WRAP_RING_CALL(io_uring_submit_and_wait_reg, true, (struct io_uring *ring, void *out, unsigned count, int index),
               (ring, out, count, index))
WRAP_RING_CALL(io_uring_wait_cqes_min_timeout, false,
               (struct io_uring *ring, void *out, unsigned count, void *timeout, unsigned min_us, void *signal_mask),
               (ring, out, count, timeout, min_us, signal_mask))
WRAP_RING_CALL(__io_uring_get_cqe, false,
               (struct io_uring *ring, void *out, unsigned submit, unsigned count, void *signal_mask),
               (ring, out, submit, count, signal_mask))
WRAP_RING_CALL(io_uring_wait_cqes, WAIT_SUBMITS(timeout),
               (struct io_uring *ring, void *out, unsigned count, void *timeout, void *signal_mask),
               (ring, out, count, timeout, signal_mask))
WRAP_RING_CALL(io_uring_peek_batch_cqe, false, (struct io_uring *ring, void *out, unsigned count), (ring, out, count))
// clang-format on

WRAP(void, io_uring_queue_exit, struct io_uring *ring)
{
    untrack_ring(ring, &(union handle_table_item){});
    NEXT_LAZY(io_uring_queue_exit)(ring);
}

// liburing maps the queues again, and the kernel preserves their heads and tails. They are null if the mapping fails.
WRAP(int, io_uring_resize_rings, struct io_uring *ring, void *parameters)
{
    union handle_table_item old;
    bool is_tracked = untrack_ring(ring, &old);
    int result = NEXT_LAZY(io_uring_resize_rings)(ring, parameters);
    if (is_tracked && ring->cq.ktail)
        track_ring(ring, old.completions.id, old.completions.reaped_count);
    return result;
}

static int track_registered_files(const struct io_uring *ring, unsigned first, const int *fds, unsigned count,
                                  int result)
{
    for (unsigned i = 0; result >= 0 && i < count; i++) {
        struct recorder_call call = call_init_on_fd(SPOOL_POSIX, OP_OTHER, fds[i], call_site_make_caller(nullptr));
        if (fds[i] != IORING_REGISTER_FILES_SKIP)
            handle_table_set_handle(reap_completions(ring), first + i,
                                    (struct library_handle){call.recorded ? call.file : nullptr});
    }
    return result;
}

WRAP(int, io_uring_register_files, struct io_uring *ring, const int *fds, unsigned count)
{
    return track_registered_files(ring, 0, fds, count, NEXT_LAZY(io_uring_register_files)(ring, fds, count));
}

WRAP(int, io_uring_register_files_update, struct io_uring *ring, unsigned first, const int *fds, unsigned count)
{
    return track_registered_files(ring, first, fds, count,
                                  NEXT_LAZY(io_uring_register_files_update)(ring, first, fds, count));
}
#endif

// A direct caller of io_uring_setup() has no struct io_uring, so its requests cannot be recorded.
WRAP(int, io_uring_setup, unsigned entries, void *parameters)
{
    async_flag_raw_ring();
    return NEXT_LAZY(io_uring_setup)(entries, parameters);
}
