// Splits a run into phases at each change of the dominant stream.
#pragma once

#include "advice/findings/streams.h"

struct io_phase {
    double start, end;
    double seconds;                            // time in the phase's calls, summed over all workers
    const char *pattern;                       // "random writes of 1.00 KiB"
    const char *path;                          // a file, or the directory of several files
    const struct profile_call_site *call_site; // or null
};

// Returns `*count` phases in chronological order.
struct io_phase *phases_split_run(const struct access_analysis *analysis, size_t *count);
