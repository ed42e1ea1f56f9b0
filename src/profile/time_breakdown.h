// Where the run time of the slowest rank went.
#pragma once

#include "profile/samples.h"

struct time_breakdown {
    bool is_known;                       // false for a source with neither samples nor CPU times, such as a Darshan log
    int32_t rank;                        // the one with the most I/O time
    double seconds[TIME_CATEGORY_COUNT]; // these add up to the run
    double library_seconds[CODE_LIBRARY_COUNT]; // these add up to seconds[TIME_IO_LIBRARY]

    // The part of the run that no sample explains. It is divided by the recorded times of calls and the CPU times of
    // processes, so its time in libraries counts as compute, and its page faults and waits as TIME_OTHER_WAIT.
    double unsampled_seconds;
};

struct time_breakdown time_breakdown_compute(const struct profile *profile);

// The time in calls, I/O libraries, page faults and waits for a data loader.
double time_breakdown_sum_io_seconds(const struct time_breakdown *breakdown);
