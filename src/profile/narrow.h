// Reduces a profile to a time window, some files or some processes, so that every consumer sees only that part.
#pragma once

#include "profile/narrow/subset.h"

bool profile_filter_is_set(const struct profile_filter *filter);

// Checks what does not depend on a profile.
[[nodiscard]] bool profile_filter_validate(const struct profile_filter *filter, struct error *err);

// Fails if `filter` selects nothing, after which `profile` can only be freed.
[[nodiscard]] bool profile_narrow(struct profile *profile, const struct profile_filter *filter, struct error *err);

// Converts a timestamp of a narrowed profile to the time since the start of the whole run.
static inline int64_t profile_get_run_time_ns(const struct profile *profile, int64_t timestamp_ns)
{
    return timestamp_ns < 0 ? timestamp_ns : counter_add_values(timestamp_ns, profile->part.start_ns);
}

static inline double profile_get_run_seconds(const struct profile *profile, double seconds)
{
    return seconds + counter_convert_to_seconds(profile->part.start_ns);
}

// Returns the Unix time at which the whole run started.
time_t profile_get_run_start(const struct profile *profile);

// Applies profile_get_run_time_ns() to the timestamps among `counters`.
void profile_restore_timestamps(const struct profile *profile, struct profile_counters *counters);
