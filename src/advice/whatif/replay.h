// Times a pattern with the storage benchmarks: at full size if that is fast, otherwise a fraction that runs for at
// least 1 s. Collective.
#pragma once

#include "advice/whatif/pattern.h"
#include "advice/whatif/replay_target.h"

struct replay_context {
    struct session *session;
    const struct replay_target *target;
    bool uses_ranks;       // the recorded workers were ranks, so they are distributed over this job's ranks
    double budget_seconds; // per pattern, including setup and calibration trials
    struct whatif_trial_record_list *trials; // receives a description of each final trial
    bool truncated;                          // set if the time budget limits a trial to under 1 s
};

// Extrapolates `*seconds` to the full pattern.
[[nodiscard]] bool replay_measure_pattern(struct replay_context *context, const struct replay_pattern *pattern,
                                          double *seconds, struct error *err);
