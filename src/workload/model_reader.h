// Times the loading of a model: each host reads all of its files, divided among the host's workers.
#pragma once

#include "workload/file_sweep.h"

// Fills job->point, with its `checksum` unless --verify is off. Fails if passes or hosts read different data, or with
// `has_pattern`, if a tensor's data is not the fileset's pattern.
[[nodiscard]] bool model_reader_measure_load(const struct sweep *sweep, struct io_job *job, bool has_pattern,
                                             struct error *err);
