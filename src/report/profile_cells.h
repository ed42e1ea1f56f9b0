// Formats profile values as table cells. ABSENT is formatted as "-".
#pragma once

#include "base/units.h"
#include "profile/summary.h"
#include "report/table.h"

struct short_text cell_format_count(int64_t count);
struct short_text cell_format_bytes(int64_t bytes);
struct short_text cell_format_duration_ns(int64_t ns);
struct short_text cell_format_date(time_t seconds); // "2026-01-02 17:35:36", local time

// Adds a sortable cell with the text `format_value(value)`.
void table_add_integer_cell(struct report_table *table, int64_t value,
                            struct short_text (*format_value)(int64_t value));

// Adds five cells: the time, and then those of USAGE_COLUMNS.
#define USAGE_COLUMNS ">Reads,>Read,>Writes,>Written"
void table_add_usage_cells(struct report_table *table, const struct io_usage *usage);

// Returns "4 KiB", "4 KiB to 8 KiB" or "over 1 GiB". Interned.
const char *cell_format_bin_range(const struct profile_bin *bin, struct short_text (*format_value)(int64_t value));

// Returns the directory part of `path`, or "<none>". The caller frees it.
char *cell_format_directory(const char *path);
