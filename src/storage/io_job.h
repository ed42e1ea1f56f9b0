// The I/O of one workload: a pool of workers, a request source, an engine and a fileset.
#pragma once

#include "machine/buffer.h"
#include "storage/fileset.h"
#include "storage/request_stream.h"
#include "storage/writeback.h"

struct io_job {
    struct io_params params; // with all defaults resolved; `ranks` is the size of `group`
    const struct group *group;
    struct thread_pool *pool;
    struct fileset *files;

    // Optional. Replaces the generator that `params` selects.
    const struct request_source *generator;
    void *generator_context;

    // A preallocation job completes the fileset's current generation. Every other write pass starts a new one.
    bool preallocates;
    bool verifiable; // a later read may verify these writes, even if this point has --verify off

    // Each object is closed once it is read to its end, and evicted first if params.cache is CACHE_COLD, so that a pass
    // can read it again. Requires the generator's await_requests.
    bool releases_objects;

    // Optional. Worker 0, the only one that may call MPI, runs this for each sample instead of issuing requests.
    void (*coordinate_sample)(void *generator_context, struct meter *meter);

    // Optional. Receives generator_context, while no worker runs.
    void (*after_warm_up)(void *generator_context);

    // Optional results: the job's details, and a trial for each thread.
    struct point *point;
    struct trial *worker_trials;

    // Set by io_trial_run_jobs().
    const struct engine *engine;
    struct engine_config config;
    struct io_worker *workers;
    int data_rank; // the rank whose data this rank accesses
};

static inline bool io_job_has_files(const struct io_job *job)
{
    return !(job->engine->capabilities & ENGINE_NO_FILE);
}

// A worker's times in seconds. `overhead` is the part of `phase` spent generating and verifying data.
struct io_stage_times {
    double open, phase, overhead, close;
};

// The state of a request in flight.
struct io_transfer {
    struct io_request remaining; // must be first: engines return this pointer, which is cast to the transfer
    struct io_request request;
    uint64_t start_ns;
};

enum io_data_mode : uint8_t { DATA_NONE, DATA_REUSED, DATA_STAMPED, DATA_REGENERATED };

struct [[gnu::aligned(CACHE_LINE_SIZE)]] io_worker {
    const struct io_job *job;
    struct io_channel channel;
    struct engine_details details;
    struct buffer buffer;
    struct io_transfer *transfers; // one for each request in flight
    bool opened;
    int global_index; // among the job's workers on all ranks

    uint64_t pass_count;
    int file_index;                 // among the worker's files, for the current pass
    int object;                     // the number of the open file
    uint64_t pass_elapsed_ns;       // in the pass's earlier samples
    uint64_t schedule_origin_ns;    // the clock value from which a request's start_ns counts in this sample
    uint64_t collective_batch_size; // collective requests between two checks of the stop condition
    uint64_t failed_bytes;          // of a failed request: the bytes from the failed call onward
    uint64_t read_key, write_key;
    enum io_data_mode data_mode;
    bool uses_page_cache;
    bool defers_writes; // writes reach the device by writeback or by the sync that ends the sample
    bool needs_sync, is_warmed_up;
    uint64_t last_write_latency_ns; // if defers_writes
    bool has_last_write_waited;     // its latency includes a wait for the device
    struct writeback writeback;

    struct io_stage_times times;
    uint64_t bytes_written;
    uint64_t write_wait_count, context_switch_count; // bound the number of requests that waited for the device
    double cached_fraction_sum, cached_pass_count;
    struct request_stream requests;
};

// Returns the worker of a pool's thread. `context` is the trial's first job, whose workers the other jobs' follow.
static inline struct io_worker *io_job_get_worker(void *context, int index)
{
    return &((struct io_job *)context)->workers[index];
}
