// The copy benchmark: host memory, host to GPU and back, and GPU to GPU. The registry has it as TEST_COPY.
#pragma once

#include "copy/params.h"

// Applies `overrides` to a sweep of this benchmark, which may then have several steps. Call it before the first.
void copy_set_overrides(struct sweep *sweep, struct copy_overrides overrides);
