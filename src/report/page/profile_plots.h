// The charts of a profile. Any of them may be empty.
#pragma once

#include "profile/summary.h"
#include "report/page/chart.h"

// The time axis of a narrowed profile starts at its window.
struct chart_axis axis_create_run_time(const struct profile *profile);

struct chart plot_layer_times(const struct profile_summary *summary);
struct chart plot_call_counts(const struct profile_summary *summary);
struct chart plot_access_patterns(const struct profile_summary *summary);
struct chart plot_request_sizes(const struct profile *profile);
struct chart plot_bytes_by_mount(const struct profile *profile);
struct chart plot_activity_heat_maps(const struct profile *profile);

// Plots offset against time. Fails, leaving `chart` empty, if the trace cannot be read.
[[nodiscard]] bool plot_trace_offsets(const struct profile *profile, struct chart *chart, struct error *err);
