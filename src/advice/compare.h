// Finds the changes between two runs or profiles that exceed their noise.
#pragma once

#include "advice/comparison.h"
#include "profile/model.h"

// `tolerance` is the minimum relative change that is significant, as a fraction.
struct comparison compare_results(const struct record_list *before, const struct record_list *after, double tolerance);

// The first change is that of the I/O time, and only it has an outcome.
struct comparison compare_profiles(const struct profile *before, const struct profile *after, double tolerance);
