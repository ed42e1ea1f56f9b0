// Reads the training workload of a DLIO or MLPerf Storage configuration.
#pragma once

#include "workload/loader_params.h"

struct dlio_config {
    struct training_job job;
    const char *model_name;   // interned, or null
    const char *ignored_keys; // those that would change the result but are not emulated; interned, or null
};

// Fails with "PATH:LINE: cause" on a key that DLIO does not have, or on an invalid value.
[[nodiscard]] bool dlio_load_config(const char *path, struct dlio_config *config, struct error *err);
