// Converts gdsio's jobs into jobs of the storage worker.
#pragma once

#include "compat/gdsio_file.h"
#include "compat/gdsio_options.h"
#include "storage/io_job.h"

// The context of the job's request sources.
struct gdsio_job_plan {
    const struct gdsio_config *config;
    struct io_params params;
    struct fileset fileset;
    struct gdsio_file *files; // one for each thread
    int first_thread_index;   // among the threads of all jobs
};

// Fills one of the zeroed `plans` for each job, without modifying any file. Free them even if this fails.
[[nodiscard]] bool gdsio_plan_jobs(const struct gdsio_config *config, struct gdsio_job_plan *plans, struct error *err);
void gdsio_plan_free(struct gdsio_job_plan *plan);
