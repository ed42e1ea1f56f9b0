// Shares each rank's run time among its samples. A main thread's time counts as it is, except while it waits for
// other threads or processes of the rank: that time goes in equal parts to those that are at work.
#pragma once

#include "profile/sampler/sample_set.h"
#include "profile/samples.h"

// `samples` parallels the set's, and `ranks` its processes. Sets `critical_ns`, and gives a worker without a call site
// the site and contexts of the thread that waits for it.
void critical_path_weigh_samples(const struct sample_set *set, const int32_t *ranks, struct profile_sample *samples);
