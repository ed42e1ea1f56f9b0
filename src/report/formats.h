// Output formats of `iohop report`. To add one, add a row to the table in formats.c.
#pragma once

#include "measure/results.h"
#include "report/profile.h"
#include "report/results.h"

// Exactly one member is non-null.
struct report_input {
    const struct record_list *results;
    struct profile *profile;
    struct profile_collection *jobs;
};

struct report_format {
    const char *name;
    const char *const *extensions; // null-terminated

    // Each is null if the format does not support that input type, or has `is_page`.
    profile_report_writer *write_profile;
    jobs_report_writer *write_jobs;
    results_report_writer *write_results;

    bool is_page;  // any input type is first converted to a page
    bool is_image; // shows only the page's charts: as PNG if `is_binary`, or else as SVG
    bool is_binary;
    bool has_notes;                     // shows a profile's notes
    enum results_source results_source; // how to load results for this format
};

// Finds the format by `name`, or if that is null by the extension of `path` (may be null); the default is text.
[[nodiscard]] const struct report_format *report_find_format(const char *name, const char *path, struct error *err);

// Checks that `format` is available and that the output can be created. Has no side effects.
[[nodiscard]] bool report_check_output(const struct report *report, const struct report_format *format,
                                       struct error *err);

// Writes to `report.path`, or to `report.out` if the path is null.
[[nodiscard]] bool report_write_output(struct report report, const struct report_format *format,
                                       const struct report_input *input, struct error *err);
