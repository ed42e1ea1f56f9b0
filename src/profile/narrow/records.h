// Narrows a profile's records, whose counters are sums over the whole run and possibly over all ranks.
#pragma once

#include "profile/narrow/shares.h"

// Call before narrowing any other part of `profile`. Sets `*estimates` to a mask of enum estimate_source.
[[nodiscard]] bool records_narrow_to_subset(struct profile *profile, const struct profile_subset *subset,
                                            unsigned *estimates, struct error *err);

bool counter_is_timestamp(enum profile_counter counter);
