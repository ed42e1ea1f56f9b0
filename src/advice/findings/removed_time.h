// Finds from the samples how much of the run goes away with a finding's calls.
#pragma once

#include "advice/findings/finding.h"

// Returns the time for which the run waited in the calls and in the CPU work that each of them costs in the language's
// runtime, a library or the recorder. Returns 0 without samples.
double removed_time_measure_seconds(const struct finding *finding);

// For a finding whose fix removes nearly all its calls: adds that CPU work to `finding->seconds`.
void removed_time_add_to_cost(struct finding *finding);
