// Finds a Lustre OST whose bandwidth is far below the median of the OSTs that a run used.
#pragma once

#include "profile/model.h"

struct slow_ost {
    int64_t index; // ABSENT if there is none
    size_t ost_count;
    double bytes_per_s, median_bytes_per_s; // per process
};

struct slow_ost ost_find_outlier(const struct profile *profile);

// `striping` may be null, and `ost_index` may be ABSENT.
bool striping_has_ost(const struct profile_striping *striping, int64_t ost_index);
