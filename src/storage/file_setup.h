// Untimed I/O before a point: probing the target, preallocating files and warming the page cache. Each function is
// collective, and takes the job that is about to be measured.
#pragma once

#include "storage/io_job.h"

// Estimates the synced write throughput of all the job's workers from 0.25 s of writing.
[[nodiscard]] bool file_setup_probe_write_rate(const struct io_job *job, int64_t max_volume, double *bytes_per_s,
                                               struct error *err);

// Writes pattern data to the part of the job's volume that is outside job->files->valid.
[[nodiscard]] bool file_setup_preallocate_files(const struct io_job *job, struct error *err);

// Likewise for the requests of `generator`, which gets each job's generator_context. `label` names the progress bar.
[[nodiscard]] bool file_setup_write_requests(const struct io_job *jobs, size_t job_count,
                                             const struct request_source *generator, const char *label,
                                             struct error *err);

// Reads the job's volume into the page cache.
[[nodiscard]] bool file_setup_warm_cache(const struct io_job *job, struct error *err);
