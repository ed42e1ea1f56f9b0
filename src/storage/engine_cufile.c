// GPU I/O through cuFile: synchronous, batched, or on CUDA streams.
#include "storage/gpu_slots.h"

#include "storage/gds_route.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct cufile_entry {
    struct gds_request gds; // must be first: the plug-in returns this pointer, which is cast to the entry
    struct io_request *request;
};

struct cufile_state {
    struct gpu_slots slots;
    struct device *gpu;
    const struct gds_operations *gds;
    size_t slot_size;
    int fd;
    void *file, *batch;
    int registered_slot_count, registered_stream_count;

    bool batch_sampled; // its samples have been fetched

    // One of each per slot. The entries are pinned because the GPU writes the results of stream requests.
    struct device_memory entries;
    struct device_stream *streams;

    struct gds_request **queue; // submitted requests, oldest first; on streams, includes those in flight
    int queued_count, started_count;
};

static size_t get_slot_index(const struct cufile_state *self, const char *data)
{
    return (data - self->slots.memory.data) / self->slot_size;
}

static char *get_slot_address(const struct cufile_state *self, size_t slot_index)
{
    return self->slots.memory.data + slot_index * self->slot_size;
}

static void cufile_detach_channel(struct io_channel *channel)
{
    struct cufile_state *self = channel->state;
    WATCH_DRIVER_CALL(self->gpu, "releasing cuFile's buffers");
    for (int i = 0; i < channel->config->depth; i++)
        device_close_stream(&self->streams[i]);
    bool is_responsive = !self->gpu->has_timed_out;
    if (is_responsive && self->batch)
        self->gds->close_batch(self->batch);
    for (int i = 0; is_responsive && i < self->registered_slot_count; i++)
        self->gds->deregister_buffer(get_slot_address(self, i));
    device_free_memory(&self->entries);
    gpu_slots_free_buffers(&self->slots);
    free(self->streams);
    free(self->queue);
}

// Registers each slot separately: a batch takes a slower path if a request ends over 16 MiB into a registered buffer.
[[nodiscard]] static bool register_slot_buffers(struct io_channel *channel, struct error *err)
{
    struct cufile_state *self = channel->state;
    channel->buffers = self->slots.memory.data;
    for (; !channel->gpu_params->unregistered && self->registered_slot_count < channel->config->depth;
         self->registered_slot_count++) {
        WATCH_DRIVER_CALL(self->gpu, "cuFileBufRegister");
        if (!self->gds->register_buffer(get_slot_address(self, self->registered_slot_count), self->slot_size, err)) {
            error_add_prefix(err, "cannot register %s of GPU memory (--unregistered skips registration)",
                             format_bytes((double)channel->buffers_size).text);
            return false;
        }
    }
    return true;
}

[[nodiscard]] static bool open_batch_or_streams(struct io_channel *channel, struct error *err)
{
    struct cufile_state *self = channel->state;
    enum io_route route = channel->gpu_params->route;
    int depth = channel->config->depth;
    WATCH_DRIVER_CALL(self->gpu, "cuFileBatchIOSetUp");
    if (route == ROUTE_BATCH && !self->gds->open_batch(depth, &self->batch, err)) {
        error_add_prefix(err, "cannot set up a batch of %d (cufile.json's io_batchsize is the limit)", depth);
        return false;
    }
    for (int i = 0; route == ROUTE_STREAM && i < depth; i++)
        if (!device_open_stream(self->gpu, 1, &self->streams[i], err))
            return false;
    return true;
}

[[nodiscard]] static bool cufile_attach_channel(struct io_channel *channel, struct error *err)
{
    struct cufile_state *self = channel->state;
    size_t depth = channel->config->depth;
    self->gpu = channel->gpu_params->gpu;
    self->slot_size = channel->buffers_size / depth;
    self->gds = gds_load_plugin(err);
    self->streams = xcalloc(depth, sizeof *self->streams);
    self->queue = xcalloc(depth, sizeof *self->queue);
    return self->gds && gpu_slots_allocate_buffers(channel, err) &&
           device_allocate_memory(self->gpu, MEMORY_PINNED, depth * sizeof(struct cufile_entry), &self->entries, err) &&
           register_slot_buffers(channel, err) && open_batch_or_streams(channel, err);
}

[[nodiscard]] static bool cufile_close_file(struct io_channel *channel, struct error *)
{
    struct cufile_state *self = channel->state;
    WATCH_DRIVER_CALL(self->gpu, "releasing a file from cuFile");
    for (int i = 0; i < self->registered_stream_count; i++) {
        if (self->started_count > 0) // after a failure
            (void)device_synchronize_stream(&self->streams[i], IGNORE_ERROR);
        if (!self->gpu->has_timed_out)
            self->gds->deregister_stream(self->streams[i].native_stream);
    }
    self->registered_stream_count = 0;
    if (!self->gpu->has_timed_out)
        self->gds->deregister_file(self->file);
    close(self->fd);
    return true;
}

// cuFile rejects a descriptor that has O_NOFOLLOW, and fcntl() cannot clear that flag.
static int reopen_without_nofollow(const struct io_channel *channel)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", channel->fd);
    int fd = open(path, (fcntl(channel->fd, F_GETFL) & (O_ACCMODE | O_DIRECT | O_SYNC)) | O_CLOEXEC);
    if (fd >= 0 && channel->config->is_scattered)
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    return fd;
}

// Runs for each pass: registration declares whether all offsets and sizes are aligned, which depends on the pass.
[[nodiscard]] static bool register_streams(struct io_channel *channel, struct error *err)
{
    struct cufile_state *self = channel->state;
    for (; self->registered_stream_count < channel->config->depth; self->registered_stream_count++) {
        WATCH_DRIVER_CALL(self->gpu, "cuFileStreamRegister");
        if (!self->gds->register_stream(self->streams[self->registered_stream_count].native_stream,
                                        channel->geometry->alignment_bits % PATTERN_BLOCK_SIZE == 0, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool cufile_open_file(struct io_channel *channel, struct error *err)
{
    struct cufile_state *self = channel->state;
    WATCH_DRIVER_CALL(self->gpu, "cuFileHandleRegister");
    self->fd = reopen_without_nofollow(channel);
    if (self->fd < 0)
        return raise_error(err, "%m");
    if (!self->gds->register_file(self->fd, &self->file, err)) {
        close(self->fd);
        return false;
    }
    if (channel->gpu_params->route != ROUTE_STREAM || register_streams(channel, err))
        return true;
    (void)cufile_close_file(channel, IGNORE_ERROR);
    return false;
}

static struct gds_request build_gds_request(const struct cufile_state *self, const struct io_request *request)
{
    char *buffer = get_slot_address(self, get_slot_index(self, request->data));
    return (struct gds_request){
        .file = self->file,
        .buffer = buffer,
        .buffer_offset = request->data - buffer,
        .file_offset = (off_t)request->offset,
        .size = request->size,
        .write = request->write,
    };
}

[[nodiscard]] static ssize_t cufile_transfer_request(struct io_channel *channel, const struct io_request *request,
                                                     struct error *err)
{
    const struct cufile_state *self = channel->state;
    struct gds_request gds_request = build_gds_request(self, request);
    WATCH_DRIVER_CALL(self->gpu, request->write ? "cuFileWrite" : "cuFileRead");
    self->gds->transfer(&gds_request);
    if (gds_request.result < 0)
        self->gds->set_error(gds_request.result, err);
    return MAX(gds_request.result, -1);
}

static void cufile_submit_request(struct io_channel *channel, struct io_request *request)
{
    struct cufile_state *self = channel->state;
    struct cufile_entry *entry = (struct cufile_entry *)self->entries.data + get_slot_index(self, request->data);
    *entry = (struct cufile_entry){build_gds_request(self, request), request};
    self->queue[self->queued_count++] = &entry->gds;
}

// Reports a failed request here, because cuFile's error codes are not errno values. Returns `count`, or -1.
[[nodiscard]] static int convert_completions(struct io_channel *channel, struct gds_request **gds_requests, int count,
                                             struct io_request **completed, struct error *err)
{
    const struct cufile_state *self = channel->state;
    for (int i = 0; i < count; i++) {
        if (gds_requests[i]->result < 0) {
            self->gds->set_error(gds_requests[i]->result, err);
            error_add_prefix(err, "cannot %s %s at byte %lld", gds_requests[i]->write ? "write" : "read", channel->path,
                             (long long)gds_requests[i]->file_offset);
            return -1;
        }
        completed[i] = ((struct cufile_entry *)gds_requests[i])->request;
        completed[i]->result = gds_requests[i]->result;
    }
    return count;
}

[[nodiscard]] static int poll_batch_status(struct cufile_state *self, int completed_count, int max_count,
                                           struct error *err)
{
    WATCH_DRIVER_CALL(self->gpu, "cuFileBatchIOGetStatus");
    return self->gds->reap_batch(self->batch, self->queue + completed_count, max_count, err);
}

// A batch handle supports one batch at a time, so this waits for all of its requests before returning any.
[[nodiscard]] static int batch_reap_completions(struct io_channel *channel, struct io_request **completed,
                                                struct error *err)
{
    struct cufile_state *self = channel->state;
    int request_count = self->queued_count;
    self->queued_count = 0;
    self->batch_sampled = false;
    WATCH_DRIVER_CALL(self->gpu, "cuFileBatchIOSubmit");
    if (!self->gds->submit_batch(self->batch, self->queue, request_count, err))
        return -1;
    struct timeout timeout = driver_start_timeout("a cuFile batch", self->gpu->label);
    for (int completed_count = 0, count; completed_count < request_count; completed_count += count) {
        count = poll_batch_status(self, completed_count, request_count - completed_count, err);
        if (count > 0)
            timeout = timeout_start_countdown(timeout);
        else if (count < 0 || !device_check_timeout(self->gpu, &timeout, err))
            return -1;
    }
    return convert_completions(channel, self->queue, request_count, completed, err);
}

[[nodiscard]] static int stream_reap_completions(struct io_channel *channel, struct io_request **completed,
                                                 struct error *err)
{
    struct cufile_state *self = channel->state;
    for (; self->started_count < self->queued_count; self->started_count++) {
        struct gds_request *request = self->queue[self->started_count];
        struct device_stream *stream = &self->streams[get_slot_index(self, request->buffer)];
        WATCH_DRIVER_CALL(stream->device, request->write ? "cuFileWriteAsync" : "cuFileReadAsync");
        if (!self->gds->enqueue_request(stream->native_stream, request, err) || !device_record_event(stream, 0, err))
            return -1;
    }
    struct gds_request *oldest = self->queue[0];
    self->started_count = --self->queued_count;
    memmove(self->queue, self->queue + 1, self->queued_count * sizeof *self->queue);
    return device_wait_for_event(&self->streams[get_slot_index(self, oldest->buffer)], 0, DEVICE_WAIT_SPIN, err)
               ? convert_completions(channel, &oldest, 1, completed, err)
               : -1;
}

// No slot changes until the next batch starts, so one fetch covers the entire batch.
[[nodiscard]] static bool verify_sampled_words(const struct io_channel *channel, const struct io_request *request,
                                               uint64_t key, struct error *err)
{
    struct cufile_state *self = channel->state;
    bool is_batch = channel->gpu_params->route == ROUTE_BATCH;
    size_t offset = is_batch ? 0 : get_slot_index(self, request->data) * self->slot_size;
    if (!self->batch_sampled &&
        !gpu_slots_fetch_samples(&self->slots, offset, is_batch ? channel->buffers_size : self->slot_size, err))
        return false;
    self->batch_sampled = is_batch;
    return gpu_slots_verify_samples(channel, request, key, err);
}

[[nodiscard]] static bool cufile_verify_request(const struct io_channel *channel, const struct io_request *request,
                                                uint64_t key, struct error *err)
{
    return (channel->gpu_params->measure.verify != VERIFY_SAMPLE || verify_sampled_words(channel, request, key, err)) &&
           gpu_slots_verify_request(channel, request, key, err);
}

#define CUFILE_ENGINE                                                                                          \
    .capabilities = ENGINE_DIRECT, .state_size = sizeof(struct cufile_state), .attach = cufile_attach_channel, \
    .detach = cufile_detach_channel, .open = cufile_open_file, .close = cufile_close_file,                     \
    .fill_request = gpu_slots_fill_request, .verify_request = cufile_verify_request

const struct engine cufile_engine = {CUFILE_ENGINE, .transfer = cufile_transfer_request};
const struct engine cufile_batch_engine = {CUFILE_ENGINE, .submit = cufile_submit_request,
                                           .reap = batch_reap_completions};
const struct engine cufile_stream_engine = {CUFILE_ENGINE, .submit = cufile_submit_request,
                                            .reap = stream_reap_completions};
