// The samples that were taken during a finding's calls, whose stacks tell how the program makes them.
#pragma once

#include "advice/findings/finding.h"

bool finding_has_call_sample(const struct finding *finding, const struct profile_sample *sample);

// Includes claimed samples.
struct sample_selection finding_select_call_samples(const struct finding *finding);

// Whether a native function that matches the shell pattern is on the stack for a fifth of the time or more.
bool samples_have_caller(const struct sample_selection *samples, const char *pattern);
