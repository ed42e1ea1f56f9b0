// Verdict records: conclusions derived from the points of a check.
#pragma once

#include "measure/point.h"

// Creates a verdict that is attributed to the hosts of `point`, which may be nullptr.
PRINTF_LIKE(4)
struct verdict *verdict_create(enum verdict_level level, const char *hop, const struct point *point, const char *format,
                               ...);

// Appends a verdict that names the slowest `on_path` point of `points` to `verdicts`, if there is such a point.
void verdict_add_bottleneck(const struct point_list *points, struct record_list *verdicts);

// Returns a warning for each directory with a long stall. It needs neither peers nor a baseline.
struct record_list verdict_find_stalls(const struct record_list *records);
