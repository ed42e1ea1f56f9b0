// Runs gdsio's jobs concurrently on the storage worker, as the one point of a benchmark.
#pragma once

#include "compat/gdsio_plan.h"

// The sweep state of the benchmark "gdsio", whose first two members the caller sets.
struct gdsio_run {
    const struct gdsio_config *config;
    // Called after the measured trial, and again after reading back. `point` has the details of the first job.
    void (*print_results)(const struct gdsio_run *run, const struct point *point);

    struct gdsio_job_plan *plans; // one for each job, like `jobs`
    struct io_job *jobs;
    struct trial trial; // of all jobs
};
