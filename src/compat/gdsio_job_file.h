// gdsio's job files: a [global] section, and one for each job.
#pragma once

#include "compat/gdsio_options.h"

// Prints every diagnostic except the last to standard error, and returns the last in `err`.
[[nodiscard]] bool gdsio_read_job_file(const char *path, struct gdsio_config *config, struct error *err);
