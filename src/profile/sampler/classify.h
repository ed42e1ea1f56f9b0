// Decides from a sample's state and stacks what its time was spent on.
#pragma once

#include "profile/sampler/frames.h"

// Sets the activity, libraries, contexts and `is_recorded` of `out`.
void sample_classify_activity(const struct sample_set *set, const struct frame_facts *facts,
                              const struct thread_sample *sample, struct profile_sample *out);

// A line that converts values to or from text also spends time on each in an interpreter or a runtime without symbols,
// which this moves from compute to text conversion. The call sites of `samples` are below `call_site_count`.
void samples_classify_text_lines(struct profile_sample *samples, size_t count, size_t call_site_count);
