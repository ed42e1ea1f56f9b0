// Measures how well a dataset's storage feeds one number of accelerators.
#pragma once

#include "workload/dataset.h"

// Fills `point`, and *busy_fraction with the share of time in which the busiest rank's workers were loading. The
// default duration is multiplied by `duration_factor`. Collective, and every rank gets the same values.
[[nodiscard]] bool loader_run_trial(struct dataset *dataset, const struct loader_params *params, double duration_factor,
                                    struct point *point, double *busy_fraction, struct error *err);

// Whether the host's CPUs were contended enough to explain a point's `storage` bottleneck. The contention may have
// delayed the kernel's threads or a file system's client process, which the workers observe as slow storage.
bool loader_is_bottleneck_ambiguous(const struct point *point, double min_utilization);

// The threads that read on the rank with the most accelerators.
static inline int64_t loader_count_rank_workers(const struct loader_params *params, const struct group *group)
{
    return howmany(params->accelerators, group->size) * params->job.workers;
}
