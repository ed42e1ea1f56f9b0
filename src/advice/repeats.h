// Merges independent jobs of one plan into one run that shows the variation between them.
#pragma once

#include "measure/record.h"

// If `records` hold several runs of the same plan, replaces them with one run in which each point is the median job's,
// with `between_jobs` set.
void repeats_merge_jobs(struct record_list *records);

// Describes the first difference between the steps of two plans, or returns nullptr if they are equal. Interned.
const char *repeats_describe_plan_change(const struct plan_record *old, const struct plan_record *new);
