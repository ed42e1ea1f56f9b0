// GPU I/O through a pinned host bounce buffer: a host engine does the file I/O, and a device stream does the copies.
// bounce_engine serializes the two stages; overlap_engine pipelines them.
#include "storage/gpu_slots.h"

#include "storage/engines.h"

struct bounce_state {
    struct gpu_slots slots;
    struct device_memory pinned, write_data; // write_data is where the pattern for writes is generated
    struct device_stream stream;
    const struct engine *engine;
    struct io_channel inner;

    // Used by overlap_engine. Each array has `depth` entries.
    struct io_request **copy_ring; // a request's index in the ring is also its event index
    struct io_request **io_queue;  // used if the inner engine has no submit operation
    int depth, io_count, copy_count, copy_head, io_head;
    struct error deferred_error; // from an operation that returns void; the next reap reports it
};

static void bounce_detach_channel(struct io_channel *channel)
{
    struct bounce_state *self = channel->state;
    if (self->inner.state && self->engine->detach)
        self->engine->detach(&self->inner);
    device_close_stream(&self->stream);
    device_free_memory(&self->pinned);
    device_free_memory(&self->write_data);
    gpu_slots_free_buffers(&self->slots);
    free(self->inner.state);
    free(self->copy_ring);
}

[[nodiscard]] static bool bounce_attach_channel(struct io_channel *channel, struct error *err)
{
    struct bounce_state *self = channel->state;
    struct device *gpu = channel->gpu_params->gpu;
    int depth = self->depth = channel->config->depth;
    self->copy_ring = xcalloc(2 * depth, sizeof *self->copy_ring);
    self->io_queue = self->copy_ring + depth;
    self->engine = engine_find_by_api(channel->gpu_params->api, err);
    if (!self->engine || !gpu_slots_allocate_buffers(channel, err) ||
        !device_allocate_memory(gpu, MEMORY_PINNED, channel->buffers_size, &self->pinned, err) ||
        (!channel->config->is_read_only &&
         !device_allocate_memory(gpu, MEMORY_PINNED, channel->buffers_size, &self->write_data, err)) ||
        !device_open_stream(gpu, depth, &self->stream, err))
        return false;
    channel->buffers = self->pinned.data;
    self->inner = *channel;
    self->inner.state = xcalloc(1, self->engine->state_size);
    return !self->engine->attach || self->engine->attach(&self->inner, err);
}

[[nodiscard]] static bool bounce_open_file(struct io_channel *channel, struct error *err)
{
    struct bounce_state *self = channel->state;
    self->inner.path = channel->path;
    self->inner.fd = channel->fd;
    return !self->engine->open || self->engine->open(&self->inner, err);
}

[[nodiscard]] static bool bounce_close_file(struct io_channel *channel, struct error *err)
{
    struct bounce_state *self = channel->state;
    return !self->engine->close || self->engine->close(&self->inner, err);
}

// Does not synchronize: the device-to-host copy follows on the same stream.
[[nodiscard]] static bool bounce_fill_request(const struct io_channel *channel, const struct io_request *request,
                                              uint64_t key, struct error *err)
{
    struct bounce_state *self = channel->state;
    struct device_buffer_ref gpu = gpu_slots_get_buffer_ref(channel, request), host = {&self->write_data, gpu.offset};
    pattern_fill_buffer(key, request->offset, self->write_data.data + host.offset, request->size);
    return device_enqueue_copy(&self->stream, gpu, host, request->size, err);
}

[[nodiscard]] static bool enqueue_copy(struct bounce_state *self, const struct io_request *request, size_t size,
                                       struct error *err)
{
    struct device_buffer_ref host = {&self->pinned, request->data - self->pinned.data},
                             gpu = {&self->slots.memory, host.offset};
    return request->write ? device_enqueue_copy(&self->stream, host, gpu, size, err)
                          : device_enqueue_copy(&self->stream, gpu, host, size, err);
}

[[nodiscard]] static ssize_t bounce_transfer_request(struct io_channel *channel, const struct io_request *request,
                                                     struct error *err)
{
    struct bounce_state *self = channel->state;
    if (request->write &&
        !(enqueue_copy(self, request, request->size, err) && device_synchronize_stream(&self->stream, err)))
        return -1;
    ssize_t transferred = self->engine->transfer(&self->inner, request, err);
    if (!request->write && transferred > 0 &&
        !(enqueue_copy(self, request, transferred, err) && device_synchronize_stream(&self->stream, err)))
        return -1;
    return transferred;
}

[[nodiscard]] static bool start_async_copy(struct bounce_state *self, struct io_request *request, size_t size,
                                           struct error *err)
{
    int event_index = (self->copy_head + self->copy_count++) % self->depth;
    self->copy_ring[event_index] = request;
    return enqueue_copy(self, request, size, err) && device_record_event(&self->stream, event_index, err);
}

static void submit_file_io(struct bounce_state *self, struct io_request *request)
{
    if (self->engine->submit)
        self->engine->submit(&self->inner, request);
    else
        self->io_queue[(self->io_head + self->io_count) % self->depth] = request;
    self->io_count++;
}

// With a synchronous inner engine, executes the oldest queued request now.
[[nodiscard]] static int reap_file_io(struct bounce_state *self, struct io_request **completed, struct error *err)
{
    if (self->engine->reap)
        return self->engine->reap(&self->inner, completed, err);
    completed[0] = self->io_queue[self->io_head];
    self->io_head = (self->io_head + 1) % self->depth;
    completed[0]->result = self->engine->transfer(&self->inner, completed[0], err);
    if (completed[0]->result >= 0)
        return 1;
    error_add_prefix(err, "cannot %s %s", completed[0]->write ? "write" : "read", self->inner.path);
    return -1;
}

// Advances requests whose file I/O has finished to the copy stage. Returns the number that are complete, or -1.
[[nodiscard]] static int process_io_completions(struct bounce_state *self, struct io_request **completed,
                                                struct error *err)
{
    int reaped_count = reap_file_io(self, completed, err), count = 0;
    for (int i = 0; i < reaped_count; i++, self->io_count--) {
        if (completed[i]->write || completed[i]->result <= 0)
            completed[count++] = completed[i];
        else if (!start_async_copy(self, completed[i], completed[i]->result, err))
            return -1;
    }
    return reaped_count < 0 ? -1 : count;
}

// Likewise from the copy stage to file I/O. Blocks only if no request is complete and no file I/O is in flight.
[[nodiscard]] static int process_copy_completions(struct bounce_state *self, struct io_request **completed,
                                                  struct error *err)
{
    int count = 0;
    for (bool is_complete = true; self->copy_count > 0; self->copy_count--) {
        if (!(count == 0 && self->io_count == 0
                  ? device_wait_for_event(&self->stream, self->copy_head, DEVICE_WAIT_SPIN, err)
                  : device_query_event(&self->stream, self->copy_head, &is_complete, err)))
            return -1;
        if (!is_complete)
            break;
        struct io_request *request = self->copy_ring[self->copy_head];
        self->copy_head = (self->copy_head + 1) % self->depth;
        if (request->write)
            submit_file_io(self, request);
        else
            completed[count++] = request;
    }
    return count;
}

// A read is I/O and then a copy; a write is a copy and then I/O.
static void overlap_submit_request(struct io_channel *channel, struct io_request *request)
{
    struct bounce_state *self = channel->state;
    if (request->write)
        (void)start_async_copy(self, request, request->size, &self->deferred_error);
    else
        submit_file_io(self, request);
}

static void overlap_start_queued_requests(struct io_channel *channel)
{
    struct bounce_state *self = channel->state;
    // With writes in flight, this neither blocks nor completes a request.
    if (self->deferred_error.code == ERROR_NONE && channel->gpu_params->op == OP_WRITE && self->io_count > 0)
        (void)process_copy_completions(self, nullptr, &self->deferred_error);
    if (self->engine->start_queued)
        self->engine->start_queued(&self->inner);
}

[[nodiscard]] static int overlap_reap_completions(struct io_channel *channel, struct io_request **completed,
                                                  struct error *err)
{
    struct bounce_state *self = channel->state;
    if (self->deferred_error.code != ERROR_NONE) {
        *err = self->deferred_error;
        return -1;
    }
    int count = 0;
    while (count == 0 && (count = process_copy_completions(self, completed, err)) == 0)
        count = process_io_completions(self, completed, err);
    return count;
}

#define BOUNCE_ENGINE                                                                            \
    .capabilities = ENGINE_DIRECT | ENGINE_HOST_COPY, .state_size = sizeof(struct bounce_state), \
    .attach = bounce_attach_channel, .detach = bounce_detach_channel, .open = bounce_open_file,  \
    .close = bounce_close_file, .fill_request = bounce_fill_request, .verify_request = gpu_slots_verify_request

const struct engine bounce_engine = {BOUNCE_ENGINE, .transfer = bounce_transfer_request};
const struct engine overlap_engine = {BOUNCE_ENGINE, .submit = overlap_submit_request,
                                      .start_queued = overlap_start_queued_requests, .reap = overlap_reap_completions};
