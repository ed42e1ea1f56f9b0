#include "copy/copy_stream.h"

#include "base/interrupt.h"

// One batch executes while the next is queued. There is an event for each, and one for the start of the sample.
constexpr int BATCHES_IN_FLIGHT = 2;
constexpr int START_EVENT = BATCHES_IN_FLIGHT;
constexpr int EVENT_COUNT = START_EVENT + 1;

// Long enough for the host to sleep during a batch, and well within a driver's queue capacity.
constexpr double BATCH_SECONDS = 4e-3;
constexpr int MAX_BATCH_SIZE = 256;

constexpr double LATENCY_SECONDS = 3e-3;
constexpr int MAX_LATENCY_SAMPLES = 1000;

bool copy_stream_allocate_resources(struct copy_stream *stream, const struct copy_flow *flow, int64_t capacity,
                                    bool pageable, struct error *err)
{
    stream->flow = flow;
    enum memory_kind remote_kind = flow->peer ? MEMORY_DEVICE : pageable ? MEMORY_PAGEABLE : MEMORY_PINNED;
    return device_allocate_memory(flow->device, MEMORY_DEVICE, capacity, &stream->local, err) &&
           device_allocate_memory(flow->peer ?: flow->device, remote_kind, capacity, &stream->remote, err) &&
           device_open_stream(flow->device, EVENT_COUNT, &stream->queue, err) &&
           (!flow->peer || device_open_stream(flow->peer, 0, &stream->peer_queue, err));
}

void copy_stream_release_resources(struct copy_stream *stream)
{
    device_close_stream(&stream->queue);
    device_close_stream(&stream->peer_queue);
    device_free_memory(&stream->local);
    device_free_memory(&stream->remote);
}

static struct device_buffer_ref get_source_ref(const struct copy_stream *stream, size_t offset)
{
    bool source_is_local = stream->flow->peer || stream->flow->to_host;
    return (struct device_buffer_ref){source_is_local ? &stream->local : &stream->remote, offset};
}

static struct device_buffer_ref get_destination_ref(const struct copy_stream *stream, size_t offset)
{
    bool destination_is_local = get_source_ref(stream, 0).memory == &stream->remote;
    return (struct device_buffer_ref){destination_is_local ? &stream->local : &stream->remote, offset};
}

[[nodiscard]] static bool enqueue_copy_at_offset(struct copy_stream *stream, size_t offset, size_t size,
                                                 struct error *err)
{
    return device_enqueue_copy(&stream->queue, get_destination_ref(stream, offset), get_source_ref(stream, offset),
                               size, err);
}

[[nodiscard]] static bool enqueue_copies(struct copy_stream *stream, uint64_t count, struct error *err)
{
    int64_t offset = (int64_t)(stream->queued_count % (stream->volume / stream->size)) * stream->size;
    for (stream->queued_count += count; count > 0; count--) {
        if (!enqueue_copy_at_offset(stream, offset, stream->size, err))
            return false;
        offset = offset + stream->size < stream->volume ? offset + stream->size : 0;
    }
    return true;
}

[[nodiscard]] static bool measure_latency(struct copy_stream *stream, struct error *err)
{
    stream->latency = (struct histogram){};
    uint64_t start_ns = clock_get_ns();
    for (int i = 0; i == 0 || (i < MAX_LATENCY_SAMPLES && clock_get_seconds_since(start_ns) < LATENCY_SECONDS); i++) {
        uint64_t before = clock_get_ns();
        if (!enqueue_copies(stream, 1, err) || !device_synchronize_stream(&stream->queue, err))
            return false;
        histogram_add_value(&stream->latency, clock_get_ns() - before);
    }
    double copies_per_batch = BATCH_SECONDS * NS_PER_S / (double)MAX(histogram_get_quantile(&stream->latency, 0.5), 1);
    stream->batch_size = (int64_t)CLAMP(copies_per_batch, 1, MAX_BATCH_SIZE);
    return true;
}

bool copy_stream_warm_up(struct copy_stream *stream, int64_t min_copies, double min_seconds, struct error *err)
{
    // Touch any new part of the buffers, since some drivers allocate physical memory on first use.
    int64_t touch_offset = stream->touched_bytes;
    stream->touched_bytes = MAX(touch_offset, stream->volume);
    bool ok = touch_offset == stream->touched_bytes ||
              (enqueue_copy_at_offset(stream, touch_offset, stream->touched_bytes - touch_offset, err) &&
               device_synchronize_stream(&stream->queue, err));
    for (uint64_t start_ns = clock_get_ns(); ok && (min_copies > 0 || clock_get_seconds_since(start_ns) < min_seconds);
         min_copies--)
        ok = enqueue_copies(stream, 1, err) && device_synchronize_stream(&stream->queue, err) &&
             interrupt_check_signal(err);
    if (!ok || !measure_latency(stream, err))
        return false;
    stream->queued_count = 0;
    return device_fill_pattern(&stream->queue, get_source_ref(stream, 0), stream->key, 0, stream->volume, err);
}

// By the host clock, the device finished between last_busy_seconds and completion_seconds; it may have started late.
static bool is_device_time_plausible(double device_seconds, double last_busy_seconds, double completion_seconds)
{
    return device_seconds > 0 && device_seconds <= 1.02 * completion_seconds + 20e-6 &&
           device_seconds >= 0.8 * last_busy_seconds - 20e-3;
}

// Times the sample up to the completed event `event_index`. The host's delay in detecting the completion is also
// excluded from the time series.
[[nodiscard]] static bool update_sample_time(struct copy_stream *stream, struct meter *meter, int event_index,
                                             uint64_t start_ns, struct error *err)
{
    double seconds, wall_seconds = clock_get_seconds_since(start_ns);
    if (!device_get_elapsed_seconds(&stream->queue, START_EVENT, event_index, &seconds, err))
        return false;
    double last_busy_seconds = (double)(int64_t)(stream->queue.last_busy_ns - start_ns) / NS_PER_S;
    stream->sample =
        (struct copy_stream_time){wall_seconds, !is_device_time_plausible(seconds, last_busy_seconds, wall_seconds)};
    meter->device_seconds = stream->sample.clock_mismatch ? wall_seconds : seconds;
    meter->excluded_ns = (uint64_t)(MAX(wall_seconds - meter->device_seconds, 0) * NS_PER_S);
    return true;
}

bool copy_stream_run_sample(struct copy_stream *stream, struct meter *meter, uint64_t max_copies,
                            void (*after_batch)(void *context), void *context, struct error *err)
{
    uint64_t batch_sizes[BATCHES_IN_FLIGHT], submitted = 0, completed = 0, start_ns = clock_get_ns();
    // A batch of MAX_BATCH_SIZE copies may finish sooner than the shortest sleep, so spin in that case.
    enum device_wait_mode wait_mode = stream->batch_size < MAX_BATCH_SIZE ? DEVICE_WAIT_SLEEP : DEVICE_WAIT_SPIN;
    if (!device_record_event(&stream->queue, START_EVENT, err))
        return false;
    for (bool running = true; running || completed < submitted; completed++) {
        // Count a completed batch before submitting the next; the host backend always completes synchronously.
        for (bool is_complete = false; running && submitted - completed < BATCHES_IN_FLIGHT && !is_complete;
             submitted++) {
            uint64_t count = batch_sizes[submitted % BATCHES_IN_FLIGHT] = MIN(max_copies, (uint64_t)stream->batch_size);
            if (!enqueue_copies(stream, count, err) ||
                !device_record_event(&stream->queue, submitted % BATCHES_IN_FLIGHT, err) ||
                !device_query_event(&stream->queue, completed % BATCHES_IN_FLIGHT, &is_complete, err))
                return false;
            max_copies -= count;
            running = max_copies > 0;
        }
        if (!device_wait_for_event(&stream->queue, completed % BATCHES_IN_FLIGHT, wait_mode, err) ||
            !update_sample_time(stream, meter, completed % BATCHES_IN_FLIGHT, start_ns, err))
            return false;
        int64_t bytes = (int64_t)batch_sizes[completed % BATCHES_IN_FLIGHT] * stream->size;
        meter->op_count += batch_sizes[completed % BATCHES_IN_FLIGHT];
        meter->byte_count += bytes;
        running &= meter_should_continue(meter, clock_get_fast_ns());
        stream->unreported_bytes += bytes;
        if (after_batch)
            after_batch(context);
    }
    stream->measured.wall_seconds += stream->sample.wall_seconds;
    stream->measured.clock_mismatch |= stream->sample.clock_mismatch;
    return true;
}

bool copy_stream_enqueue_untimed_batch(struct copy_stream *stream, struct error *err)
{
    return enqueue_copies(stream, stream->batch_size, err);
}

bool copy_stream_verify_destination(struct copy_stream *stream, enum verify_mode verify_mode, struct error *err)
{
    size_t size = MIN(stream->queued_count, (uint64_t)(stream->volume / stream->size)) * stream->size;
    return device_synchronize_stream(&stream->queue, err) &&
           device_verify_pattern(stream->flow->peer ? &stream->peer_queue : &stream->queue,
                                 get_destination_ref(stream, 0), verify_mode, stream->key, 0, size, err);
}
