// Runs one action, and writes RVS's log lines and JSON for it.
#pragma once

#include "compat/rvs_transfers.h"
#include "measure/json.h"

#define RVS_SKIPPED_MODULE_FORMAT "module %s skipped: iohop runs only pebb and pbqt"

struct rvs_log {
    int64_t level; // lines of a higher level are dropped
    bool quiet;    // nothing goes to standard output
    FILE *file;    // or null
    json_object *results;
};

// `indexes` overrides the action's devices. A failed transfer is logged and does not stop the others; `err`
// then holds the last failure.
[[nodiscard]] bool rvs_run_action(const struct rvs_action *action, const struct device_list *devices,
                                  const struct rvs_list *indexes, const struct rvs_log *log, struct error *err);
