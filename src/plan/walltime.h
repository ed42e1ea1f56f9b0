// A Slurm job's time limit.
#pragma once

#include "base/error.h"

// Accepts Slurm's formats, in which a bare number is minutes, and a duration with a unit. Rounds up to whole minutes,
// as Slurm does. "No limit" is INFINITY.
[[nodiscard]] bool walltime_parse(const char *text, double *seconds, struct error *err);
