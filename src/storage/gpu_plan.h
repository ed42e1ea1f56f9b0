// Parameter resolution and per-point setup for `--memory gpu`.
#pragma once

#include "storage/io_params.h"

// Resolves params->memory and, for a GPU, the device, route, API and queue depth. Rejects invalid combinations.
[[nodiscard]] bool gpu_plan_resolve_params(struct io_params *params, bool depth_given, const struct group *group,
                                           struct error *err);

// Returns the GPU engine for the resolved `params`, or for host memory the engine of params->api.
[[nodiscard]] const struct engine *gpu_plan_select_engine(const struct io_params *params, struct error *err);

// Opens the GPU, if any, and starts counting cuFile's routes. Call it on the main thread, before that is pinned.
[[nodiscard]] bool gpu_plan_begin_point(const struct io_params *params, struct error *err);

// Adds the GPU and the route of a measured point. Collective, and a no-op for host memory.
void gpu_plan_record_details(const struct io_params *params, const struct group *group, struct point *point);
