// Tables and sentences common to the text and HTML reports of a profile.
#pragma once

#include "profile/summary.h"
#include "report/table.h"

// Returns the note on what the stdio layer counts, or null if it does not apply.
const char *profile_get_stdio_note(const struct profile *profile, const struct profile_summary *summary);

// Returns the command, or else the profile's path, truncated to `max_length` bytes. Interned.
const char *profile_format_command(const struct profile *profile, int max_length);

// States which part of the run a narrowed profile shows; null for a whole profile. Interned.
const char *profile_format_selection(const struct profile *profile);

// Format the recording tool and start time, and the run's I/O and CPU totals. Interned.
const char *profile_format_origin(const struct profile *profile);
const char *profile_format_totals(const struct profile *profile, const struct profile_summary *summary,
                                  const char *separator);

// Returns `title`, which states that the table is truncated if `max_rows` is less than `count`.
const char *profile_format_table_title(const char *title, size_t max_rows, size_t count);

struct report_table *profile_build_layer_table(const struct profile *profile, const struct profile_summary *summary);
struct report_table *profile_build_request_table(const struct profile *profile, const struct profile_summary *summary);
struct report_table *profile_build_file_table(const struct profile *profile, size_t max_rows);

// Builds a table of the `max_rows` objects, directories, ranks or call sites with the most I/O time.
constexpr size_t USAGE_TABLE_COUNT = 4;
struct report_table *profile_build_usage_table(const struct profile *profile, size_t table_index, size_t max_rows);
