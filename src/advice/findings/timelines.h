// Assigns the threads and processes of each rank to timelines. Workers whose lifetimes do not overlap share a
// timeline, and their times are summed. Different timelines are concurrent, so only the longest counts.
#pragma once

#include "base/hash.h"
#include "profile/model.h"

// Represents all ranks where the source has only their sum. Its load is added to every other timeline's.
constexpr int TIMELINE_ALL_RANKS = 0;

struct worker_timelines {
    size_t count;
    int32_t *ranks; // indexed by timeline
    struct timeline_worker *workers;
};

struct worker_timelines timelines_create(const struct profile *profile);
void timelines_free(struct worker_timelines *timelines);

uint32_t timelines_get_worker_index(const struct worker_timelines *timelines, uint32_t process, uint32_t thread);
