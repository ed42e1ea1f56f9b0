// The untimed part of a worker: managing its buffers, its file and the page cache.
#pragma once

#include "storage/io_job.h"

// The context is the trial's first job.
thread_pool_task worker_attach_engine, worker_begin_pass, worker_end_pass, worker_detach_engine;

// Closes the open file and opens file number `object`, within a pass. No request may be in flight.
[[nodiscard]] bool worker_switch_object(struct io_worker *worker, int object, struct error *err);

// Closes the open file, after evicting it if reads are cold. No request may be in flight.
[[nodiscard]] bool worker_release_object(struct io_worker *worker, struct error *err);
