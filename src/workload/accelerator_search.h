// Finds the most accelerators that stay at a utilization limit, in few trials.
#pragma once

#include <stdint.h>

struct accelerator_search {
    double min_utilization;
    int64_t max_count;
    int64_t fed_count;              // the most that reached min_utilization; 0 if none has
    int64_t starved_count;          // the fewest that did not; 0 if all have
    int64_t previous_starved_count; // applies again if a second trial of starved_count is fed
    bool is_confirmed;              // two trials of starved_count did not reach min_utilization
    int trial_count;
};

// Adds a trial of `count` accelerators whose workers were loading for `busy_fraction` of the time. Returns the count
// for the next trial, or 0 once fed_count is the answer. Interference only lowers utilization, so the count above the
// answer must fail twice.
int64_t search_add_trial(struct accelerator_search *search, int64_t count, double utilization, double busy_fraction);
