// A profile's findings and phases as text, for the text and HTML reports.
#pragma once

#include "advice/findings.h"
#include "report/profile_tables.h"

// The strings displayed with a finding, in addition to its evidence and fix. Interned.
struct finding_text {
    const char *title, *location, *caveats;
};

struct finding_text finding_format_text(const struct findings *findings, size_t index);

// Returns the headline, which also states if no problem was detected. Interned.
const char *findings_format_summary(const struct findings *findings);

// Prints the headline and the first `max_count` findings.
void findings_print_text(const struct findings *findings, size_t max_count, FILE *out);

// Lists the `max_count` phases with the most I/O time, in chronological order. Empty if the run has only one phase.
struct report_table *findings_build_phase_table(const struct findings *findings, size_t max_count);
