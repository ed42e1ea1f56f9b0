// Adds what a job's trial found to job->point. Collective.
#pragma once

#include "storage/io_job.h"

// The engine's details, the per-stage times and the state of the page cache. Requires job->workers.
void io_job_record_details(const struct io_job *job, const struct trial *trial);

// The Lustre striping of the job's files, if they have any.
void io_job_record_striping(const struct io_job *job);
