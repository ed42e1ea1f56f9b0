// Text summary of a multi-node check: the median, worst node and best node of each step.
#pragma once

#include "advice/cluster_results.h"
#include "measure/point.h"
#include "report/table.h"

void cluster_print_table(const struct record_list *records, FILE *out);

// Returns the end (exclusive) of the consecutive series with the same hop and directory as `first`.
const struct cluster_series *cluster_find_hop_end(const struct cluster_results *cluster,
                                                  const struct cluster_series *first);

// Builds a row for each series of `first`'s hop. Appends the points whose notes should be printed to `note_points`.
struct report_table *cluster_build_hop_table(const struct cluster_results *cluster, const struct cluster_series *first,
                                             struct point_list *note_points);
