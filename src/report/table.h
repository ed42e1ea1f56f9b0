// Tables with aligned columns for a terminal. Cells may hold untrusted text: control characters are escaped.
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

enum table_alignment : uint8_t { ALIGN_LEFT, ALIGN_RIGHT };

struct report_table {
    const char *title; // or null; must outlive the table
    size_t column_count, cell_count;
    struct table_column {
        enum table_alignment alignment;
        int width;
        bool has_content;
    } *columns;
    struct table_cell {
        char *text;
        double value; // sort key in the HTML report, or NAN
    } *cells;         // row-major, starting with the header row
    bool has_header;
};

struct report_table *table_create_empty();
void table_free(struct report_table *table);

// Add every column before the first cell. If every title is empty, the header row is omitted.
void table_add_column(struct report_table *table, const char *title, enum table_alignment alignment);

// Adds a column for each of the comma-separated `titles`. A title that starts with '>' is right-aligned.
void table_add_columns(struct report_table *table, const char *titles);
struct report_table *table_create_with_columns(const char *titles);

// Cells fill each row from left to right.
PRINTF_LIKE(2) void table_add_cell(struct report_table *table, const char *format, ...);

// `text` may be null, for an empty cell.
void table_add_text_cell(struct report_table *table, const char *text);

// Adds a cell that displays `text` and sorts by the exact `value`.
void table_add_numeric_cell(struct report_table *table, double value, const char *text);

// The cell is empty if `percent` is NAN.
void table_add_percent_cell(struct report_table *table, double percent);

// Adds a cell with the first few of `count` strings and the number of the others, or with "-" if `count` is 0.
void table_add_list_cell(struct report_table *table, const char *const *items, size_t count);

// Excludes the header row.
size_t table_count_rows(const struct report_table *table);

// Omits columns whose cells are all empty.
void table_print_and_free(struct report_table *table, FILE *out, int indent);

// Also prints a blank line and the title, unless the table has no rows.
void titled_table_print_and_free(struct report_table *table, FILE *out);

// Prints one formatted line, with control characters escaped.
PRINTF_LIKE(2) void print_escaped_line(FILE *out, const char *format, ...);
