// I/O that overlaps with computation may extend the run by less than its own duration.
#pragma once

#include "advice/findings/finding.h"

// Reduces the finding's `seconds` to what the run waited for, and sets `max_saving`, `in_background` and
// `is_upper_bound`. A cost that comes from samples is left as it is.
void overlap_limit_finding_cost(struct finding *finding);
