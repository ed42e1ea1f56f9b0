// Runs a plan as Slurm jobs: generates their scripts and submits them with sbatch.
#pragma once

#include "plan/site.h"

struct slurm_batch {
    const struct plan *plan;
    const struct slurm_site *site;
    const char *arguments; // shell-quoted arguments that follow "iohop run PLAN"
    bool resume, force;
};

// Prints the script of a job that saves its records in `output`; if that is null, in a file named after the job ID.
[[nodiscard]] bool batch_print_script(const struct slurm_batch *batch, const char *output, FILE *out,
                                      struct error *err);

// Submits `job_count` jobs. `output` is a directory for their scripts, logs and records, or the .jsonl file of a single
// job; null creates a directory with a timestamped name.
[[nodiscard]] bool batch_submit_jobs(const struct slurm_batch *batch, int job_count, const char *output,
                                     struct error *err);
