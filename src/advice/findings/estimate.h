// Estimates timeline activities from counters, for sources without a timeline (most Darshan logs).
#pragma once

#include "profile/model.h"

// Receives `calls` estimated from `record`. If `record` aggregates several ranks, so does `calls`.
typedef void estimate_visitor(const struct profile_record *record, const struct profile_activity *calls, void *context);

// Visits the reads and writes of `record`, once per size bin. The time per bin is estimated.
void estimate_transfers(const struct profile *profile, const struct profile_record *record, estimate_visitor *visitor,
                        void *context);

// Visits the syncs of `record`, then all its metadata calls as one CALL_OTHER activity.
void estimate_other_calls(const struct profile *profile, const struct profile_record *record, estimate_visitor *visitor,
                          void *context);
