// io_uring, with the file and the buffers registered where the host allows.
#include "storage/engine.h"

#ifdef HAVE_URING
#include "base/memory.h"
#include "base/units.h"

#include <liburing.h>
#include <string.h>

struct uring_state {
    struct io_uring ring;
    bool has_ring, fixed_buffers, fixed_file;
};

static int init_ring(struct io_uring *ring, unsigned depth)
{
#ifdef IORING_SETUP_DEFER_TASKRUN // Linux 6.1: defers completion work until the ring is reaped
    if (io_uring_queue_init(depth, ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) == 0)
        return 0;
#endif
    return io_uring_queue_init(depth, ring, 0);
}

[[nodiscard]] static bool uring_check_available(struct error *err)
{
    struct io_uring ring;
    int result = init_ring(&ring, 1);
    if (result < 0)
        return raise_usage_error(err, "this host does not allow io_uring (%s); use --api aio", strerror(-result));
    bool has_read_write_ops = ring.features & IORING_FEAT_RW_CUR_POS; // added with IORING_OP_READ and IORING_OP_WRITE
    io_uring_queue_exit(&ring);
    return has_read_write_ops || raise_usage_error(err, "io_uring needs Linux 5.6 or later; use --api aio");
}

[[nodiscard]] static bool uring_attach_channel(struct io_channel *channel, struct error *err)
{
    struct uring_state *uring = channel->state;
    int result = init_ring(&uring->ring, (unsigned)channel->config->depth);
    if (result < 0)
        return raise_error(err, "cannot set up io_uring: %s; use --api aio", strerror(-result));
    uring->has_ring = true;
    // Registration fails above RLIMIT_MEMLOCK or 1 GiB; the engine then uses unregistered buffers.
    struct iovec buffer_region = {channel->buffers, channel->buffers_size};
    uring->fixed_buffers = io_uring_register_buffers(&uring->ring, &buffer_region, 1) == 0;
    return true;
}

static void uring_detach_channel(struct io_channel *channel)
{
    struct uring_state *uring = channel->state;
    if (uring->fixed_buffers) // explicitly, since the kernel releases a closed ring asynchronously
        io_uring_unregister_buffers(&uring->ring);
    if (uring->has_ring)
        io_uring_queue_exit(&uring->ring);
}

[[nodiscard]] static bool uring_register_file(struct io_channel *channel, struct error *)
{
    struct uring_state *uring = channel->state;
    uring->fixed_file = io_uring_register_files(&uring->ring, &channel->fd, 1) == 0;
    *channel->details = (struct engine_details){.can_register = true, uring->fixed_buffers, uring->fixed_file};
    return true;
}

[[nodiscard]] static bool uring_unregister_file(struct io_channel *channel, struct error *err)
{
    struct uring_state *uring = channel->state;
    int result = uring->fixed_file ? io_uring_unregister_files(&uring->ring) : 0;
    return result == 0 || raise_error(err, "%s", strerror(-result));
}

static void uring_submit_request(struct io_channel *channel, struct io_request *request)
{
    static const int opcodes[2][2] = {{IORING_OP_READ, IORING_OP_WRITE}, {IORING_OP_READ_FIXED, IORING_OP_WRITE_FIXED}};
    struct uring_state *uring = channel->state;
    struct io_uring_sqe *sqe = io_uring_get_sqe(&uring->ring);
    io_uring_prep_rw(opcodes[uring->fixed_buffers][request->write], sqe, uring->fixed_file ? 0 : channel->fd,
                     request->data, (unsigned)MIN(request->size, (size_t)GIB), request->offset);
    io_uring_sqe_set_flags(sqe, uring->fixed_file ? IOSQE_FIXED_FILE : 0);
    io_uring_sqe_set_data(sqe, request);
}

static void uring_start_queued_requests(struct io_channel *channel)
{
    io_uring_submit(&((struct uring_state *)channel->state)->ring);
}

[[nodiscard]] static int uring_reap_completions(struct io_channel *channel, struct io_request **completed,
                                                struct error *err)
{
    struct io_uring *ring = &((struct uring_state *)channel->state)->ring;
    int count = 0;
    while (count == 0) {
        int result = io_uring_submit_and_wait(ring, 1);
        if (result < 0 && result != -EINTR) {
            raise_error(err, "io_uring: %s", strerror(-result));
            return -1;
        }
        unsigned head;
        struct io_uring_cqe *completion;
        io_uring_for_each_cqe(ring, head, completion) {
            completed[count] = io_uring_cqe_get_data(completion);
            completed[count++]->result = completion->res;
        }
    }
    io_uring_cq_advance(ring, count);
    return count;
}

const struct engine uring_engine = {
    .capabilities = ENGINE_DIRECT,
    .state_size = sizeof(struct uring_state),
    .check_available = uring_check_available,
    .attach = uring_attach_channel,
    .detach = uring_detach_channel,
    .open = uring_register_file,
    .close = uring_unregister_file,
    .submit = uring_submit_request,
    .start_queued = uring_start_queued_requests,
    .reap = uring_reap_completions,
};
#else
const struct engine uring_engine = {};
#endif
