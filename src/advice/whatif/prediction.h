// Turns the times of an experiment's trials and the facts of the profile into an expected run time.
#pragma once

#include "advice/whatif/experiment.h"
#include "advice/whatif/replay_target.h"

// The times of an experiment's variants, scaled to full size.
struct trial_times {
    struct number_range replayed, fixed;
};

// Both set the outcome, the times, the basis and the notes of `record`. The second uses the experiment's `model`, and
// passes `fixed_seconds` to it.
void prediction_record_from_replay(struct whatif_record *record, const struct whatif_experiment *experiment,
                                   const struct replay_target *target, struct trial_times times);
void prediction_record_from_model(struct whatif_record *record, const struct whatif_experiment *experiment,
                                  double fixed_seconds);
