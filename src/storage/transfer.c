#include "storage/transfer.h"

#include "machine/rank_timeout.h"
#include "measure/progress.h"
#include "storage/worker.h"
#include "storage/write.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

// Updates `*now`, and adds the time since its previous value to the meter's overhead.
static inline void account_overhead_time(struct meter *meter, uint64_t *now)
{
    uint64_t before = *now;
    *now = clock_get_fast_ns();
    meter->overhead_ns += *now - before;
}

static inline size_t count_request_rows(const struct io_worker *worker, const struct io_request *request)
{
    return worker->requests.pass.geometry.row_size ? request->size / worker->requests.pass.geometry.row_size : 1;
}

[[nodiscard]] static bool generate_write_data(struct io_worker *worker, const struct io_request *request, uint64_t key,
                                              struct meter *meter, uint64_t *now, struct error *err)
{
    const struct engine *engine = worker->job->engine;
    for (size_t i = 0; i < count_request_rows(worker, request); i++) {
        struct io_request row = io_request_get_row(request, worker->channel.geometry, i);
        if (!engine->fill_request)
            (worker->data_mode == DATA_REGENERATED ? pattern_fill_buffer
                                                   : pattern_fill_sample_words)(key, row.offset, row.data, row.size);
        else if (!engine->fill_request(&worker->channel, &row, key, err))
            return false;
    }
    account_overhead_time(meter, now);
    return true;
}

// The time to switch counts toward the sample, but not toward the next request's latency.
[[nodiscard]] static bool switch_object(struct io_worker *worker, int object, struct meter *meter, uint64_t *now,
                                        struct error *err)
{
    bool ok = write_sync_pending(worker, meter, err) && worker_switch_object(worker, object, err);
    *now = clock_get_fast_ns();
    return ok;
}

// Moves the stream's next request into `transfer`.
[[nodiscard]] static inline bool prepare_next_request(struct io_worker *worker, struct io_transfer *transfer,
                                                      struct meter *meter, uint64_t *now, struct error *err)
{
    const struct source_request *next = worker->requests.next++;
    // Copying a struct that was just written member by member stalls on store forwarding, so write both copies.
    transfer->request.offset = transfer->remaining.offset = next->offset;
    transfer->request.size = transfer->remaining.size = next->size;
    transfer->request.write = transfer->remaining.write = next->write;
    transfer->remaining.data = transfer->request.data;
    if ((next->object != worker->object && !switch_object(worker, next->object, meter, now, err)) ||
        (next->write && worker->data_mode > DATA_REUSED &&
         !generate_write_data(worker, &transfer->request, next->keeps_data ? worker->read_key : worker->write_key,
                              meter, now, err)))
        return false;
    transfer->start_ns = next->start_ns ? MIN(worker->schedule_origin_ns + next->start_ns, *now) : *now;
    return true;
}

[[nodiscard]] static bool add_request_error_context(const struct io_worker *worker, const struct io_request *request,
                                                    struct error *err)
{
    error_add_prefix(err, "cannot %s %s at byte %" PRIu64, request->write ? "write" : "read", worker->channel.path,
                     request->offset);
    return false;
}

static inline bool reaches_object_end(const struct io_worker *worker, uint64_t offset)
{
    return worker->requests.generator->get_object_size && offset >= worker->requests.pass.geometry.end;
}

// Removes `transferred` bytes from the start of `remaining`. Fails if it is negative, or 0 (end of file).
[[nodiscard]] static inline bool advance_request(const struct io_worker *worker, struct io_request *remaining,
                                                 ssize_t transferred, struct error *err)
{
    if (transferred == 0)
        raise_error(err, remaining->write ? "short write: 0 bytes written" : "short read: unexpected end of file");
    if (transferred <= 0)
        return add_request_error_context(worker, remaining, err);
    remaining->data += transferred;
    remaining->offset += transferred;
    remaining->size -= transferred;
    if (remaining->size > 0 && reaches_object_end(worker, remaining->offset) && !remaining->write)
        remaining->size = 0;
    return true;
}

[[nodiscard]] static inline bool verify_host_data(const struct io_worker *worker, const struct io_request *request,
                                                  struct error *err)
{
    const struct io_job *job = worker->job;
    uint64_t mismatch_offset;
    return pattern_verify_buffer(job->params.measure.verify, worker->read_key, request->offset, request->data,
                                 request->size, &mismatch_offset) ||
           raise_error(err,
                       "data mismatch in %s at byte offset %" PRIu64 "%s: the data read differs from the data written",
                       worker->channel.path, mismatch_offset,
                       job->engine->capabilities & ENGINE_OWN_FORMAT ? " of its datasets" : "");
}

// A GPU engine samples its buffers only within a time budget, so any copy in host memory is sampled as well.
[[nodiscard]] static bool verify_completed_read(struct io_worker *worker, const struct io_request *request,
                                                struct meter *meter, uint64_t *now, struct error *err)
{
    const struct engine *engine = worker->job->engine;
    enum verify_mode mode = worker->job->params.measure.verify;
    if (mode == VERIFY_OFF)
        return true;
    bool verifies_host = !engine->verify_request || (engine->capabilities & ENGINE_HOST_COPY && mode == VERIFY_SAMPLE);
    for (size_t i = 0; i < count_request_rows(worker, request); i++) {
        struct io_request row = io_request_get_row(request, worker->channel.geometry, i);
        if ((verifies_host && !verify_host_data(worker, &row, err)) ||
            (engine->verify_request && !engine->verify_request(&worker->channel, &row, worker->read_key, err)))
            return false;
    }
    account_overhead_time(meter, now);
    return true;
}

// For a pass that spans objects. Only the bytes within the object count.
[[nodiscard]] static bool complete_object_read(struct io_worker *worker, struct io_request request, uint64_t latency,
                                               struct meter *meter, uint64_t *now, struct error *err)
{
    const struct request_stream *stream = &worker->requests;
    bool is_last = reaches_object_end(worker, request.offset + request.size);
    if (is_last)
        request.size = stream->pass.geometry.end - request.offset;
    meter_record_op(meter, request.size, latency);
    bool ok = stream->generator->consume_read
                  ? stream->generator->consume_read(&stream->pass, stream->generator_state, worker->object,
                                                    &worker->channel, &request, err)
                  : verify_completed_read(worker, &request, meter, now, err);
    if (stream->generator->consume_read)
        account_overhead_time(meter, now);
    return ok && (!is_last || !worker->job->releases_objects || worker_release_object(worker, err));
}

[[nodiscard]] static inline bool complete_request(struct io_worker *worker, const struct io_request *request,
                                                  uint64_t latency, struct meter *meter, uint64_t *now,
                                                  struct error *err)
{
    if (worker->data_mode != DATA_NONE && request->write)
        return write_complete_request(worker, request, latency, meter, now, err);
    if (worker->data_mode != DATA_NONE && worker->requests.generator->get_object_size)
        return complete_object_read(worker, *request, latency, meter, now, err);
    meter_record_op(meter, request->size, latency);
    return worker->data_mode == DATA_NONE || verify_completed_read(worker, request, meter, now, err);
}

// Updates `*now` after a refill, so that the time for a whole batch does not count as one request's latency.
static inline bool has_next_request(struct io_worker *worker, struct meter *meter, uint64_t *now)
{
    while (worker->requests.next == worker->requests.end) {
        bool is_in_pass = request_stream_refill_batch(&worker->requests);
        *now = clock_get_fast_ns();
        if (!is_in_pass || (worker->requests.next == worker->requests.end && !meter_should_continue(meter, *now)))
            return false;
    }
    return true;
}

// Sleeps, and then spins, until the next request is due. Returns false if the sample ends first.
static bool wait_for_scheduled_time(const struct io_worker *worker, struct meter *meter, uint64_t *now)
{
    constexpr uint64_t SPIN_NS = 200000;
    constexpr uint64_t MAX_SLEEP_NS = 1000000;
    uint64_t due_ns = worker->schedule_origin_ns + worker->requests.next->start_ns;
    for (; *now < due_ns && meter_should_continue(meter, *now); *now = clock_get_fast_ns())
        if (due_ns - *now > SPIN_NS)
            clock_sleep_seconds((double)MIN(due_ns - *now - SPIN_NS, MAX_SLEEP_NS) / NS_PER_S);
    return *now >= due_ns;
}

// If other requests are in flight, returns false instead of waiting or changing the file, so that they are reaped
// first.
static inline bool can_issue_request(struct io_worker *worker, bool is_idle, struct meter *meter, uint64_t *now)
{
    if (!has_next_request(worker, meter, now) || !meter_should_continue(meter, *now))
        return false;
    const struct source_request *next = worker->requests.next;
    bool is_due = !next->start_ns || worker->schedule_origin_ns + next->start_ns <= *now;
    return is_idle ? is_due || wait_for_scheduled_time(worker, meter, now) : is_due && next->object == worker->object;
}

[[nodiscard]] static inline bool transfer_until_complete(struct io_worker *worker, struct io_request *remaining,
                                                         struct error *err)
{
    for (ssize_t transferred;
         (transferred = worker->job->engine->transfer(&worker->channel, remaining, err)) != (ssize_t)remaining->size;) {
        if (!advance_request(worker, remaining, transferred, err)) {
            worker->failed_bytes = remaining->size;
            return false;
        }
        if (remaining->size == 0)
            break;
    }
    return true;
}

[[nodiscard]] static bool transfer_tile(struct io_worker *worker, const struct io_request *request, struct error *err)
{
    const struct engine *engine = worker->job->engine;
    if (engine->transfer_tile)
        return engine->transfer_tile(&worker->channel, request, err) || add_request_error_context(worker, request, err);
    for (size_t i = 0; i < count_request_rows(worker, request); i++) {
        struct io_request row = io_request_get_row(request, worker->channel.geometry, i);
        if (!transfer_until_complete(worker, &row, err))
            return false;
    }
    return true;
}

[[nodiscard]] static inline bool execute_next_request(struct io_worker *worker, struct meter *meter, uint64_t *now,
                                                      struct error *err)
{
    const struct io_request *request = &worker->transfers->request;
    if (!prepare_next_request(worker, worker->transfers, meter, now, err))
        return false;
    if ((worker->job->params.reopen && !worker_switch_object(worker, worker->object, err)) ||
        !(worker->requests.pass.geometry.row_size
              ? transfer_tile(worker, request, err)
              : transfer_until_complete(worker, &worker->transfers->remaining, err)) ||
        (worker->job->params.sync == SYNC_EACH && request->write && !write_sync_file(worker, err)))
        return false;
    *now = clock_get_fast_ns();
    return complete_request(worker, request, *now - worker->transfers->start_ns, meter, now, err);
}

[[nodiscard]] static bool run_synchronous_requests(struct io_worker *worker, struct meter *meter, struct error *err)
{
    for (uint64_t now = clock_get_fast_ns(); can_issue_request(worker, true, meter, &now);)
        if (!execute_next_request(worker, meter, &now, err))
            return false;
    return true;
}

// After a failure, matches the other ranks' collective calls for the rest of the failed request and `request_count`
// more, so that they do not deadlock.
static void issue_empty_collective_calls(struct io_worker *worker, uint64_t request_count, const struct error *cause)
{
    const struct engine *engine = worker->job->engine;
    struct io_request empty = {worker->buffer.data, .write = worker->transfers->request.write};
    group_request_abort(worker->job->group, cause);
    uint64_t call_count = request_count * howmany(worker->job->params.size, MAX_BYTES_PER_CALL) +
                          (worker->failed_bytes ? (worker->failed_bytes - 1) / MAX_BYTES_PER_CALL : 0);
    for (; call_count > 0; call_count--) {
        if (worker->channel.geometry->row_size)
            engine->transfer_tile(&worker->channel, &empty, IGNORE_ERROR);
        else
            engine->transfer(&worker->channel, &empty, IGNORE_ERROR);
    }
}

// All ranks must stop at the same collective request, so they run a batch and then reduce the stop condition.
[[nodiscard]] static bool run_collective_requests(struct io_worker *worker, struct meter *meter, struct error *err)
{
    constexpr double target_batch_seconds = 0.02;
    struct {
        double seconds, stop;
    } group_status = {};
    bool ok = true;
    while (!group_status.stop && request_stream_count_remaining(&worker->requests) > 0) {
        uint64_t request_count =
            MIN(MAX(worker->collective_batch_size, 1), request_stream_count_remaining(&worker->requests));
        uint64_t unissued_count = request_count, start_ns = clock_get_fast_ns(), now = start_ns;
        ranks_watch_operation("a collective request");
        for (; ok && unissued_count > 0 && has_next_request(worker, meter, &now); unissued_count--) {
            ok = execute_next_request(worker, meter, &now, err);
            group_status.stop = !meter_should_continue(meter, now) || !ok;
        }
        if (ok)
            ranks_clear_timeout();
        else
            issue_empty_collective_calls(worker, unissued_count, err);
        group_status.seconds = (double)(now - start_ns + 1) / NS_PER_S;
        group_reduce_values(worker->job->group, &group_status, 2, REDUCE_MAX_DOUBLE);
        worker->collective_batch_size =
            (uint64_t)((double)request_count * MIN(target_batch_seconds / group_status.seconds, 4));
    }
    return ok;
}

// Completes the request, or resubmits the remainder of a short transfer, in which case remaining.size stays above 0.
[[nodiscard]] static bool handle_reaped_transfer(struct io_worker *worker, struct io_transfer *transfer,
                                                 uint64_t end_ns, struct meter *meter, uint64_t *now, struct error *err)
{
    struct io_request *remaining = &transfer->remaining;
    if (remaining->result < 0)
        raise_error(err, "%s", strerror((int)-remaining->result));
    if (!advance_request(worker, remaining, remaining->result, err))
        return false;
    if (remaining->size == 0)
        return complete_request(worker, &transfer->request, end_ns - transfer->start_ns, meter, now, err);
    worker->job->engine->submit(&worker->channel, remaining);
    return true;
}

struct io_submission_queue {
    struct io_worker *worker;
    struct meter *meter;
    struct io_transfer **idle;
    int idle_count;
    int reserved_count;              // idle transfers that must not be used yet
    int unstarted_count, batch_size; // queued requests that are not yet started, and the limit on them
    uint64_t now;
};

// The first request after a wait starts immediately, so that the device is not idle while the others are prepared. The
// batch size then doubles, to save system calls.
static inline void start_batch_if_full(struct io_submission_queue *queue)
{
    const struct engine *engine = queue->worker->job->engine;
    if (!engine->start_queued || queue->unstarted_count < queue->batch_size)
        return;
    engine->start_queued(&queue->worker->channel);
    queue->unstarted_count = 0;
    queue->batch_size *= 2;
    queue->now = clock_get_fast_ns();
}

[[nodiscard]] static inline bool refill_queue(struct io_submission_queue *queue, struct error *err)
{
    struct io_worker *worker = queue->worker;
    while (queue->idle_count > queue->reserved_count &&
           can_issue_request(worker, queue->idle_count == worker->job->config.depth, queue->meter, &queue->now)) {
        start_batch_if_full(queue);
        struct io_transfer *transfer = queue->idle[queue->idle_count - 1];
        if (!prepare_next_request(worker, transfer, queue->meter, &queue->now, err))
            return false;
        queue->idle_count--;
        worker->job->engine->submit(&worker->channel, &transfer->remaining);
        queue->unstarted_count++;
    }
    return true;
}

[[nodiscard]] static bool run_asynchronous_requests(struct io_worker *worker, struct meter *meter, struct error *err)
{
    int depth = worker->job->config.depth;
    struct io_transfer *idle[depth];
    struct io_request *completed[depth];
    for (int i = 0; i < depth; i++)
        idle[i] = &worker->transfers[i];
    // A full queue can take far longer to drain than the warm-up lasts, so the warm-up deepens it with each completion.
    struct io_submission_queue queue = {
        worker, meter, idle, depth, worker->is_warmed_up ? 0 : depth - 1, .batch_size = 1, .now = clock_get_fast_ns()};

    // After a failure the loop only drains the queue, since the kernel still references the buffers.
    bool ok = refill_queue(&queue, err);
    for (uint64_t previous_reap_ns = meter->start_ns; queue.idle_count < depth;) {
        int count = worker->job->engine->reap(&worker->channel, completed, err);
        if (count < 0)
            return false;
        uint64_t reap_ns = queue.now = clock_get_fast_ns();
        meter_record_stall(meter, reap_ns - previous_reap_ns);
        previous_reap_ns = reap_ns;
        queue.reserved_count = MAX(queue.reserved_count - count, 0);
        queue.unstarted_count = 0;
        queue.batch_size = 1;
        for (int i = 0; i < count; i++) {
            // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): at most `depth` requests are in flight
            struct io_transfer *transfer = (struct io_transfer *)completed[i];
            start_batch_if_full(&queue);
            ok = ok && handle_reaped_transfer(worker, transfer, reap_ns, meter, &queue.now, err);
            if (!ok || transfer->remaining.size == 0)
                idle[queue.idle_count++] = transfer;
            ok = ok && refill_queue(&queue, err);
        }
    }
    return ok;
}

[[nodiscard]] static bool run_requests_and_sync(struct io_worker *worker, int index, struct meter *meter,
                                                struct error *err)
{
    const struct io_job *job = worker->job;
    bool is_collective = job->params.collective && io_count_workers_per_file(&job->params) > 1;
    if (!(job->engine->submit ? run_asynchronous_requests
          : is_collective     ? run_collective_requests
                              : run_synchronous_requests)(worker, meter, err))
        return false;
    if (!job->engine->submit) // no other request completes during a synchronous one
        meter_record_stall(meter, meter->latency.max);
    meter->pass_finished = request_stream_count_remaining(&worker->requests) == 0;
    double fraction =
        (double)request_stream_count_issued(&worker->requests) / (double)MAX(worker->requests.pass.request_count, 1);
    // Readahead does work for later requests, so a sample is unbiased only at the end of a pass.
    if (job->params.op == OP_READ && job->params.cache == CACHE_COLD && !job->config.is_scattered)
        meter->pass_fraction = fraction;
    if (job->preallocates && index == 0 && fraction > 0)
        progress_update_subtask(fraction);
    return write_sync_pending(worker, meter, err);
}

// A thread that waits for the device blocks, and one that only copies from the page cache does not.
static uint64_t count_voluntary_context_switches(const struct io_worker *worker)
{
    struct rusage usage;
    return worker->uses_page_cache && getrusage(RUSAGE_THREAD, &usage) == 0 ? (uint64_t)usage.ru_nvcsw : 0;
}

bool transfer_run_sample(void *context, int index, struct meter *meter, struct error *err)
{
    struct io_worker *worker = io_job_get_worker(context, index);
    if (index == 0 && worker->job->coordinate_sample) {
        worker->job->coordinate_sample(worker->job->generator_context, meter);
        return true;
    }
    uint64_t start_ns = clock_get_ns();
    worker->schedule_origin_ns = meter->start_ns - worker->pass_elapsed_ns;
    worker->requests.pass.deadline_ns = meter->deadline_ns;
    uint64_t initial_switch_count = count_voluntary_context_switches(worker);
    bool ok = run_requests_and_sync(worker, index, meter, err);
    worker->context_switch_count += count_voluntary_context_switches(worker) - initial_switch_count;
    worker->pass_elapsed_ns = clock_get_fast_ns() - worker->schedule_origin_ns;
    worker->times.phase += clock_get_seconds_since(start_ns);
    worker->times.overhead = (double)meter->overhead_ns / NS_PER_S;
    return ok;
}
