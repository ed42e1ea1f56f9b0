// Runs storage jobs as the workload of a trial.
#pragma once

#include "storage/io_job.h"

// Returns the defaults of `iohop io` with the posix engine, for a job that brings its own generator.
struct io_params io_create_default_params(const struct measure_params *measure);

// Measures the jobs as one workload, and updates their filesets with the extents written. They begin every pass and
// sample together, so that none is timed while another does untimed work. Collective. The first job supplies the group,
// the optional results, and the pool, which has the threads of all jobs in order.
[[nodiscard]] bool io_trial_run_jobs(struct io_job *jobs, size_t job_count, struct stopping_rule rule,
                                     struct trial *trial, struct error *err);
