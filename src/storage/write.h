// Takes a worker's completed writes to the device, and accounts for the time that this takes.
#pragma once

#include "storage/io_job.h"

// Records a write that the engine completed after `latency` nanoseconds. Updates `*now` if it waits for writeback.
[[nodiscard]] bool write_complete_request(struct io_worker *worker, const struct io_request *request, uint64_t latency,
                                          struct meter *meter, uint64_t *now, struct error *err);

[[nodiscard]] bool write_sync_file(struct io_worker *worker, struct error *err);

// Syncs if any write still needs it. The sync is a stall, and part of the latency of the last deferred write.
[[nodiscard]] bool write_sync_pending(struct io_worker *worker, struct meter *meter, struct error *err);
