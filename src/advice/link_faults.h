// Attributes flaps, outages and packet loss to nodes, from a check's link_errors and link_probes records.
#pragma once

#include "advice/cluster_evaluation.h"

// Call it before any other pass. It adds the verdicts, and removes the failed nodes' links from the results, so that
// their partners are evaluated without them.
void cluster_evaluate_link_faults(struct cluster_evaluation *evaluation, const struct record_list *records);
