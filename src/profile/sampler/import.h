// Adds a sampler's observations to the profile model.
#pragma once

#include "profile/model.h"
#include "profile/sampler/sample_set.h"

struct sample_origin {
    const char *host;
    uint32_t first_process; // the recorded processes of the same node are those from this index on
    int64_t time_offset_ns; // added to the set's times to obtain the profile's
};

// Also adds the processes, records and notes that only the sampler knows of.
void samples_import_set(struct profile *profile, const struct sample_set *set, struct sample_origin origin);
