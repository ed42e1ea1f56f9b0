// Starts cuFile and detects the route that its requests take. Call these on the main thread, with no I/O in flight.
#pragma once

#include "storage/gds.h"
#include "storage/io_params.h"

// Returns null and sets `err` on failure.
[[nodiscard]] const struct gds_operations *gds_load_plugin(struct error *err);

// The first call opens the cuFile driver. Requires a loaded plug-in and an open `device`.
[[nodiscard]] bool gds_route_start_counting(struct device *device, struct error *err);

// Counting slows cuFile down, so gds_route_poll_counts, first called after the warm-up, stops it as soon as any request
// has been counted. gds_route_stop_counting stops it unconditionally. Both are no-ops without cuFile.
void gds_route_poll_counts();
void gds_route_stop_counting();

static const char GDS_ROUTE_COMPATIBILITY[] = "compatibility", GDS_ROUTE_MIXED[] = "mixed";

// Sets the point's route, aggregated over all ranks, and adds notes on the causes of a fallback. Collective.
void gds_route_record_details(const struct io_params *params, const struct group *group, struct point *point);
