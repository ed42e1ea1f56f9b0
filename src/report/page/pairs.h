// Matrix charts of points measured between two ranks or two GPUs. A chart is empty unless it has several ordered pairs.
#pragma once

#include "report/page/results_view.h"

// Selects the pairs among `points`, and draws a panel for each combination of the parameters that vary.
struct chart plot_pair_matrices(const struct results_view *results, const struct point_list *points);

// Draws a panel for each group of links between hosts.
struct chart plot_link_matrices(const struct point_groups *panels);
