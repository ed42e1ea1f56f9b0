// The libaio engine, for hosts that disable io_uring.
#include "storage/engine.h"

#ifdef HAVE_AIO
#include "base/memory.h"

#include <errno.h>
#include <libaio.h>
#include <string.h>

struct aio_state {
    io_context_t context;
    int queued_count;
    int submit_error;                     // negated errno from io_submit
    struct iocb *control_blocks, **queue; // reusable, since io_submit copies each control block
    struct io_event *events;
};

[[nodiscard]] static bool aio_check_available(struct error *err)
{
    // 0 is never a valid context, so a kernel with AIO support returns EINVAL immediately.
    int result = io_destroy(nullptr);
    return result == -EINVAL ||
           raise_usage_error(err, "this host does not allow libaio (%s); use --api posix with --threads",
                             strerror(-result));
}

[[nodiscard]] static bool aio_attach_channel(struct io_channel *channel, struct error *err)
{
    struct aio_state *aio = channel->state;
    int depth = channel->config->depth, result = io_setup(depth, &aio->context);
    if (result < 0)
        return raise_error(err, "cannot set up libaio: %s; reduce --depth or increase fs.aio-max-nr",
                           strerror(-result));
    aio->control_blocks = xcalloc(depth, sizeof *aio->control_blocks);
    aio->queue = xcalloc(depth, sizeof *aio->queue);
    aio->events = xcalloc(depth, sizeof *aio->events);
    if (!channel->config->is_direct && depth > 1)
        channel->details->note = "without O_DIRECT, libaio executes one request at a time regardless of --depth";
    return true;
}

static void aio_detach_channel(struct io_channel *channel)
{
    struct aio_state *aio = channel->state;
    io_destroy(aio->context);
    free(aio->control_blocks);
    free(aio->queue);
    free(aio->events);
}

static void aio_submit_request(struct io_channel *channel, struct io_request *request)
{
    struct aio_state *aio = channel->state;
    struct iocb *block = aio->queue[aio->queued_count] = &aio->control_blocks[aio->queued_count];
    aio->queued_count++;
    (request->write ? io_prep_pwrite : io_prep_pread)(block, channel->fd, request->data, request->size,
                                                      (long long)request->offset);
    block->data = request;
}

static void aio_start_queued_requests(struct io_channel *channel)
{
    struct aio_state *aio = channel->state;
    for (int submitted_count = 0, result; submitted_count < aio->queued_count && !aio->submit_error;
         submitted_count += result) {
        result = io_submit(aio->context, aio->queued_count - submitted_count, aio->queue + submitted_count);
        aio->submit_error = MIN(result, 0);
    }
    aio->queued_count = 0;
}

[[nodiscard]] static int aio_reap_completions(struct io_channel *channel, struct io_request **completed,
                                              struct error *err)
{
    struct aio_state *aio = channel->state;
    aio_start_queued_requests(channel);
    int result = aio->submit_error;
    if (result >= 0) {
        do
            result = io_getevents(aio->context, 1, channel->config->depth, aio->events, nullptr);
        while (result == -EINTR);
    }
    if (result < 0) {
        raise_error(err, "libaio: %s", strerror(-result));
        return -1;
    }
    for (int i = 0; i < result; i++) {
        completed[i] = aio->events[i].data;
        completed[i]->result = (ssize_t)aio->events[i].res;
    }
    return result;
}

const struct engine aio_engine = {
    .capabilities = ENGINE_DIRECT | ENGINE_ASYNC_NEEDS_DIRECT,
    .state_size = sizeof(struct aio_state),
    .check_available = aio_check_available,
    .attach = aio_attach_channel,
    .detach = aio_detach_channel,
    .submit = aio_submit_request,
    .start_queued = aio_start_queued_requests,
    .reap = aio_reap_completions,
};
#else
const struct engine aio_engine = {};
#endif
