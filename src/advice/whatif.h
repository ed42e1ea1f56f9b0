// Measures the time that the fixes for a profile's costliest findings would save.
#pragma once

#include "advice/findings.h"
#include "measure/session.h"

struct whatif_options {
    const char *directory; // null selects the directory of the recorded files
    int64_t max_findings;
    double time_limit;
    bool no_launch;
};

// Adds a "whatif" record for each of the first `max_findings` findings, including skipped ones. Raises a usage error
// if all were skipped. Collective.
[[nodiscard]] bool whatif_run_experiments(struct session *session, const struct findings *findings,
                                          const struct whatif_options *options, struct error *err);
