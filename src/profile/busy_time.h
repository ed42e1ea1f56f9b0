// Threads and processes may be in calls at the same time, so the sum of their call times can exceed the run time.
#pragma once

#include "profile/model.h"

enum busy_time_scope : uint8_t { BUSY_PER_PROCESS, BUSY_PER_RANK };

// Returns, for each process or rank, the fraction of its summed call time during which at least one of its threads was
// in a call. It is 1 if the source does not record threads. The caller frees the array.
double *busy_time_compute_fractions(const struct profile *profile, enum busy_time_scope scope);
