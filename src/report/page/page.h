// An HTML report: a summary header, then sections of text, tables and charts. Only the charts need JavaScript. All
// text arguments are escaped, so they may be untrusted.
#pragma once

#include "measure/record.h"
#include "report/page/chart.h"
#include "report/table.h"

enum page_text_style : uint8_t {
    STYLE_PLAIN, // this and the next four are paragraphs
    STYLE_MUTED,
    STYLE_OK,
    STYLE_WARNING,
    STYLE_FAILURE,
    STYLE_HEADLINE, // the one-sentence summary
    STYLE_HEADING,
    STYLE_COMMAND, // a block that one click selects for copying
};

// `title` is the document title, and is also shown above the headline.
struct page *page_create_document(const char *title);
void page_free_document(struct page *page);

// Empty sections are omitted. Content added before the first section is part of the header.
PRINTF_LIKE(2) void page_begin_section(struct page *page, const char *format, ...);

PRINTF_LIKE(3) void page_add_text(struct page *page, enum page_text_style style, const char *format, ...);

// Adds a section with the output of `print(records)` as preformatted text.
void page_add_text_section(struct page *page, const char *title,
                           void (*print)(const struct record_list *records, FILE *out),
                           const struct record_list *records);

// These take ownership of `table` or `chart`, and add nothing if it is empty.
void page_add_table(struct page *page, struct report_table *table);
void page_add_chart(struct page *page, struct chart chart);

struct serialized_chart {
    const char *title;
    char *json;
};

struct serialized_chart_list {
    LIST_MEMBERS(struct serialized_chart);
};

const struct serialized_chart_list *page_get_charts(const struct page *page);

// Writes a self-contained HTML file that makes no network requests.
void page_write_html(struct page *page, FILE *out);

// Returns whether `path` has the generator tag that page_write_html() writes.
bool page_is_generated_file(const char *path);
