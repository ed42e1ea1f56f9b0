// Detects I/O problems in a profile and estimates their cost.
#pragma once

#include "advice/findings/finding.h"
#include "advice/findings/phases.h"
#include "measure/record_types.h"
#include "profile/time_breakdown.h"

struct whatif_experiment;

struct findings {
    struct access_analysis analysis;
    struct time_breakdown breakdown;
    double io_seconds; // that the slowest rank waited for; the findings add up to at most this
    size_t count, phase_count;
    struct finding *items; // sorted by decreasing cost
    struct io_phase *phases;
};

// The result points into `profile`, which must outlive it.
struct findings *findings_analyze_profile(const struct profile *profile);
void findings_free(struct findings *findings);

const char *finding_get_id(enum finding_kind kind); // "small-requests"

// Whether I/O takes a significant part of the run time, and a sentence stating that. The caller frees the sentence.
bool findings_is_io_significant(const struct findings *findings);
char *findings_format_headline(const struct findings *findings);

// Whether the recorded I/O is insignificant, but the profile lacks I/O that may be significant.
bool findings_is_io_unknown(const struct findings *findings);

// `multiple_ranks` tells whether MPI-IO can be replayed. On failure, `err` explains why the fix cannot be tested.
[[nodiscard]] bool finding_design_experiment(const struct finding *finding, bool multiple_ranks,
                                             struct whatif_experiment *experiment, struct error *err);

// Every member is absent if `call_site` is null.
struct call_site_record findings_make_call_site_record(const struct profile_call_site *call_site);
