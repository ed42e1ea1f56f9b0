// Tables of where a profiled run's time went, for the text and HTML reports. They are empty if that is not known.
#pragma once

#include "profile/time_breakdown.h"
#include "report/table.h"

const char *time_category_get_title(enum time_category category); // "I/O calls"

// A row for each category, followed by its `max_details` costliest libraries or mapped files.
struct report_table *time_build_breakdown_table(const struct profile *profile, const struct time_breakdown *breakdown,
                                                size_t max_details);

// A row for each of the `max_rows` lines of the user's code that take the most time.
struct report_table *time_build_line_table(const struct profile *profile, const struct time_breakdown *breakdown,
                                           size_t max_rows);
