// Verdicts of a multi-node check. Each has a `kind`; docs/clusters.md lists them.
#pragma once

#include "measure/record.h"

struct record_list cluster_compute_verdicts(const struct record_list *records);
