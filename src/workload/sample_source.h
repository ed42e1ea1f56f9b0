// The requests of a data loader's workers. Each worker reads a whole batch, one request at a time, as soon as its
// prefetch window allows. The workers of a rank take its files in one shuffled order, which repeats for each epoch.
#pragma once

#include "workload/dataset.h"
#include "workload/step_schedule.h"

#include <stdatomic.h>

// Seconds, summed over a rank's workers.
struct worker_times {
    double cpu, run_queue; // running, and waiting for a CPU
    double idle;           // with a full prefetch window
};

// The context of sample_source. With several ranks, thread 0 synchronizes them and is no worker.
struct sample_reader {
    const struct dataset *dataset;
    struct step_schedule *schedule;
    int64_t batch_size;
    bool shares_files; // several workers may read a file at once
    int worker_count;
    struct sample_worker *workers;
    _Atomic uint64_t *busy_files; // a bit for each
    atomic_uint_fast64_t next_position;
    struct worker_times initial_times;
    uint64_t measurement_start_ns; // in the schedule's time
};

// Takes ownership of `schedule`. Sets the generator and the hooks of `job`.
void sample_reader_init(struct sample_reader *reader, const struct dataset *dataset, struct step_schedule *schedule,
                        int64_t batch_size, struct io_job *job);
void sample_reader_free(struct sample_reader *reader);

// Since the warm-up. The job's threads must still exist.
struct worker_times sample_reader_get_times(const struct sample_reader *reader);
