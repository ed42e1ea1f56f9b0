// Measures one point of a copy sweep on this host.
#pragma once

#include "copy/copier.h"
#include "copy/pairs.h"

// State shared by the points of a sweep.
struct copy_sweep_context {
    int64_t available_memory, buffer_budget; // of this host, before `copier` allocated its buffers
    struct copier *copier;                   // from the previous point, so that the next can reuse its buffers
    struct copy_overrides overrides;         // its max_size also covers the planned points
    struct stopping_rule rule;
};

// With several flows, `point` holds their sum and is followed by one result per flow.
[[nodiscard]] bool copy_point_measure_pairs(struct copy_sweep_context *context, struct sweep *sweep,
                                            struct copy_params *params, struct point *point, struct error *err);
