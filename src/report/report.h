// The destination and options of a report, which every format receives.
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

enum report_grouping : int {
    GROUPING_UNSET = -1,
    GROUPING_FILE,
    GROUPING_LAYER,
    GROUPING_DIRECTORY,
    GROUPING_RANK,
    GROUPING_CALL_SITE,
    GROUPING_TIME,
};

struct report {
    FILE *out;                     // null if `path` is a directory
    const char *path;              // path of `out`; null for standard output
    bool force;                    // overwrite existing files
    int64_t max_rows;              // maximum rows of each text table; 0: unlimited
    bool detail;                   // JSON: include every counter and histogram of each file
    enum report_grouping grouping; // CSV: the unit that each row aggregates
};
