// Reports of a profile, and of a collection of jobs.
#pragma once

#include "profile/collection.h"
#include "report/report.h"

// Prints the short summary that `iohop profile` shows when the program exits.
void profile_print_summary(const struct profile *profile, FILE *out);

typedef bool profile_report_writer(const struct report *report, const struct profile *profile, struct error *err);
[[nodiscard]] profile_report_writer profile_write_text_report, profile_write_json_report, profile_write_csv_report,
    profile_write_perfetto_trace;

typedef bool jobs_report_writer(const struct report *report, const struct profile_collection *jobs, struct error *err);
[[nodiscard]] jobs_report_writer jobs_write_text_report, jobs_write_json_report, jobs_write_csv_report;

struct report_table *jobs_build_table(const struct profile_collection *jobs);
