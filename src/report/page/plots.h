// Charts of measured points. Each assigns the varying dimensions to the x axis, series and panels.
#pragma once

#include "report/page/chart.h"
#include "report/variation.h"

// Selects the metric to plot: latency or operations/s if all measured points use it, otherwise bytes/s if they have it.
enum metric plot_select_metric(const struct point_list *points);

struct chart_axis plot_get_metric_axis(enum metric metric);

// Returns the point's value of `metric` in the unit of that metric's axis, or NAN.
double plot_get_point_value(const struct point *point, enum metric metric);

// Returns "not steady", "failed", "skipped" or "planned"; nullptr for a valid point.
const char *plot_get_point_state(const struct point *point);

// Draws PANEL_LINES over the numeric dimension `x`, or PANEL_BARS grouped by `x` with a panel for each size.
struct chart plot_by_dimension(const struct variation *variation, enum metric metric, enum panel_kind kind,
                               dimension_set x);

// One bar for each point.
struct chart plot_horizontal_bars(const struct variation *variation, enum metric metric);

// These draw a line for each point, and are empty if no point has the data.
struct chart plot_latency_percentiles(const struct variation *variation);
struct chart plot_time_series(const struct variation *variation, enum metric metric);

// For a chart limited to `shown_count` of `count` panels: the `index`th evenly spaced panel, and a note in the caption.
size_t plot_sample_panel_index(size_t index, size_t shown_count, size_t count);
void plot_note_omitted_panels(struct chart *chart, size_t shown_count, size_t count);
