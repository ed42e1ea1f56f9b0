#include "storage/write.h"

#include <unistd.h>

bool write_sync_file(struct io_worker *worker, struct error *err)
{
    const struct engine *engine = worker->job->engine;
    int (*sync_function)(int) = worker->job->params.sync_call == SYNC_CALL_FSYNC ? fsync : fdatasync;
    bool ok = engine->sync ? engine->sync(&worker->channel, err)
                           : sync_function(worker->channel.fd) == 0 || raise_error(err, "%m");
    if (!ok)
        error_add_prefix(err, "cannot sync %s", worker->channel.path);
    worker->needs_sync = false;
    return ok;
}

bool write_sync_pending(struct io_worker *worker, struct meter *meter, struct error *err)
{
    if (!worker->needs_sync)
        return true;
    uint64_t start_ns = clock_get_fast_ns();
    if (!write_sync_file(worker, err))
        return false;
    uint64_t sync_ns = clock_get_fast_ns() - start_ns;
    meter_record_stall(meter, sync_ns);
    if (worker->defers_writes) {
        writeback_finish_sync(&worker->writeback, (double)sync_ns / NS_PER_S);
        meter->pending_op_count = 0;
        histogram_raise_value(&meter->latency, worker->last_write_latency_ns, worker->last_write_latency_ns + sync_ns);
        worker->write_wait_count += !worker->has_last_write_waited;
    }
    return true;
}

// The write that fills a window waits for writeback, which is part of its latency.
[[nodiscard]] static bool track_deferred_write(struct io_worker *worker, const struct io_request *request,
                                               uint64_t *latency, struct meter *meter, uint64_t *now, struct error *err)
{
    worker->has_last_write_waited = false;
    if (writeback_track_write(&worker->writeback, request->offset, request->size) &&
        worker->job->params.writeback != WRITEBACK_KERNEL) {
        if (!writeback_flush_window(&worker->writeback, worker->channel.fd, &worker->has_last_write_waited))
            return raise_error(err, "cannot write %s back to its device: %m", worker->channel.path);
        uint64_t start_ns = *now;
        *now = clock_get_fast_ns();
        *latency += *now - start_ns;
        worker->write_wait_count += worker->has_last_write_waited;
    }
    meter->pending_op_count = writeback_count_pending_requests(&worker->writeback);
    worker->last_write_latency_ns = *latency;
    return true;
}

bool write_complete_request(struct io_worker *worker, const struct io_request *request, uint64_t latency,
                            struct meter *meter, uint64_t *now, struct error *err)
{
    worker->bytes_written += request->size;
    worker->needs_sync = worker->job->params.sync == SYNC_END;
    if (worker->defers_writes && !track_deferred_write(worker, request, &latency, meter, now, err))
        return false;
    meter_record_op(meter, request->size, latency);
    return true;
}
