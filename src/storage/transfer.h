// The timed part of a worker: issuing requests, generating and verifying their data, and syncing.
#pragma once

#include "storage/io_job.h"

// The context is the trial's first job.
[[nodiscard]] bool transfer_run_sample(void *context, int index, struct meter *meter, struct error *err);
