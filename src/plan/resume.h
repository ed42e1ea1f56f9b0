// Finds the saved run to resume, and verifies that its plan has not changed.
#pragma once

#include "plan/plan.h"

// Returns the newest iohop-run-*.jsonl of `plan_name` in the working directory, or null. Interned.
const char *resume_find_newest_run(const char *plan_name);

// True if `path` exists and is not empty, so that its run is resumed rather than started.
bool resume_has_records(const char *path);

// Appends the records in `path` to `saved`. Fails if `plan` or `rank_count` differs from the saved run.
[[nodiscard]] bool resume_load_run(const char *path, const struct plan *plan, int rank_count, struct record_list *saved,
                                   struct error *err);
