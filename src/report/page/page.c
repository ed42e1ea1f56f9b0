#include "report/page/page.h"

#include "report/page/assets.h"

#include <math.h>

#define GENERATOR_META_PREFIX "<meta name=\"generator\" content=\"iohop "

constexpr int MAX_UNWRAPPED_CELL_WIDTH = 48; // in characters; wider cells may wrap
constexpr int MAX_TABLE_ROWS = 5000;

struct page {
    const char *title;
    FILE *body; // memory stream that writes to `html`
    char *html;
    size_t length, header_length;
    const char *section_title; // of the current section
    bool is_section_open;
    struct string_list section_titles;
    struct serialized_chart_list charts;
};

struct page *page_create_document(const char *title)
{
    struct page *page = xcalloc(1, sizeof *page);
    page->title = text_intern(title);
    page->body = xopen_memstream(&page->html, &page->length);
    return page;
}

void page_free_document(struct page *page)
{
    fclose(page->body);
    free(page->html);
    free(page->section_titles.items);
    LIST_FOR_EACH(&page->charts, chart)
        free(chart->json);
    free(page->charts.items);
    free(page);
}

static void write_escaped_text(FILE *out, const char *text)
{
    AUTO_FREE char *printable = text_escape_unprintable(text);
    for (const char *cursor = printable; *cursor; cursor++) {
        if (*cursor == '<' || *cursor == '&')
            fputs(*cursor == '<' ? "&lt;" : "&amp;", out);
        else
            putc_unlocked(*cursor, out);
    }
}

static void write_element(FILE *out, const char *tag, const char *class, const char *text)
{
    fprintf(out, class ? "<%s class=\"%s\">" : "<%s>", tag, class);
    write_escaped_text(out, text);
    fprintf(out, "</%s>\n", tag);
}

// Returns the body stream, first opening the pending section. Opening it lazily omits empty sections.
static FILE *prepare_body_stream(struct page *page)
{
    if (!page->section_title || page->is_section_open)
        return page->body;
    if (page->section_titles.count == 0)
        page->header_length = ftell(page->body);
    else
        fputs("</section>\n", page->body);
    string_list_append(&page->section_titles, page->section_title);
    fprintf(page->body, "<section id=\"section-%zu\">\n", page->section_titles.count);
    write_element(page->body, "h2", nullptr, page->section_title);
    page->is_section_open = true;
    return page->body;
}

void page_begin_section(struct page *page, const char *format, ...)
{
    AUTO_FREE char *title = FORMAT_ARGUMENTS(format);
    page->section_title = text_intern(title);
    page->is_section_open = false;
}

void page_add_text(struct page *page, enum page_text_style style, const char *format, ...)
{
    static const struct {
        const char *tag, *class;
    } elements[] = {{"p"}, {"p", "muted"}, {"p", "ok"}, {"p", "warning"}, {"p", "failure"}, {"h1"}, {"h3"}, {"pre"}};
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    write_element(prepare_body_stream(page), elements[style].tag, elements[style].class, text);
}

void page_add_text_section(struct page *page, const char *title,
                           void (*print)(const struct record_list *records, FILE *out),
                           const struct record_list *records)
{
    AUTO_FREE char *text = nullptr;
    size_t length;
    FILE *text_stream = xopen_memstream(&text, &length);
    print(records, text_stream);
    fclose(text_stream);
    page_begin_section(page, "%s", title);
    if (length == 0)
        return;
    FILE *out = prepare_body_stream(page);
    fputs("<pre class=\"text-report\" tabindex=\"0\">", out);
    for (char *remaining = text; remaining && *remaining; fputc('\n', out))
        write_escaped_text(out, strsep(&remaining, "\n"));
    fputs("</pre>\n", out);
}

static void write_table_cell(FILE *out, const struct table_column *column, const struct table_cell *cell,
                             bool is_header)
{
    fputs(is_header ? "<th" : "<td", out);
    if (column->alignment == ALIGN_RIGHT)
        fputs(" class=\"numeric\"", out);
    else if (text_count_columns(cell->text) > MAX_UNWRAPPED_CELL_WIDTH)
        fputs(" class=\"wrap\"", out);
    if (isfinite(cell->value))
        fprintf(out, " data-value=\"%.15g\"", cell->value);
    bool is_sortable = is_header && *cell->text;
    fputs(is_sortable ? "><button>" : ">", out);
    write_escaped_text(out, cell->text);
    fputs(is_sortable ? "</button></th>" : is_header ? "</th>" : "</td>", out);
}

static void write_table_row(FILE *out, const struct report_table *table, size_t row)
{
    fputs("<tr>", out);
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].has_content)
            write_table_cell(out, &table->columns[i], &table->cells[row * table->column_count + i], !row);
    fputs("</tr>\n", out);
}

void page_add_table(struct page *page, struct report_table *table)
{
    size_t row_count = table_count_rows(table);
    if (row_count > 0) {
        FILE *out = prepare_body_stream(page);
        if (table->title)
            write_element(out, "h3", nullptr, table->title);
        fputs("<div class=\"table-container\" tabindex=\"0\"><table>\n<thead>", out);
        if (table->has_header)
            write_table_row(out, table, 0);
        fputs("</thead><tbody>\n", out);
        for (size_t row = 1; row <= MIN(row_count, MAX_TABLE_ROWS); row++)
            write_table_row(out, table, row);
        fputs("</tbody></table></div>\n", out);
    }
    if (row_count > MAX_TABLE_ROWS)
        page_add_text(page, STYLE_MUTED, "Showing the first %d rows of %zu; --format csv lists all.", MAX_TABLE_ROWS,
                      row_count);
    table_free(table);
}

static void write_figure(FILE *out, const struct chart *chart, const char *json)
{
    fputs("<figure><figcaption>", out);
    write_element(out, "b", nullptr, chart->title);
    write_element(out, "span", nullptr, chart->caption ?: "");
    fputs("</figcaption>\n<script type=\"application/json\">", out);
    // '<' occurs only inside JSON strings, and is escaped so that "</script>" cannot close the element.
    for (const char *cursor = json; *cursor; cursor++) {
        if (*cursor == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(*cursor, out);
    }
    fputs("</script>\n</figure>\n", out);
}

void page_add_chart(struct page *page, struct chart chart)
{
    if (chart.panels.count > 0) {
        chart.section = page->section_title ?: page->title;
        struct serialized_chart *serialized = LIST_APPEND(&page->charts);
        *serialized = (struct serialized_chart){chart.title, chart_serialize_json(&chart)};
        if (*asset_echarts)
            write_figure(prepare_body_stream(page), &chart, serialized->json);
    }
    chart_free_panels(&chart);
}

const struct serialized_chart_list *page_get_charts(const struct page *page)
{
    return &page->charts;
}

static void write_html_head(const struct page *page, FILE *out)
{
    fputs(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n" GENERATOR_META_PREFIX IOHOP_VERSION
        "\">\n"
        "<link rel=\"icon\" href=\"data:,\">\n",
        out);
    write_element(out, "title", nullptr, page->title);
    fprintf(out, "<style>\n%s</style>\n</head>\n", asset_style);
}

static void write_page_header(const struct page *page, FILE *out)
{
    fputs("<header>\n", out);
    write_element(out, "p", "muted", page->title);
    fwrite(page->html, 1, page->header_length, out);
    if (!*asset_echarts)
        write_element(out, "p", "muted", "There are no charts: " NO_ECHARTS_MESSAGE ".");
    fputs("<noscript><p class=\"muted\">The charts need JavaScript.</p></noscript>\n<nav>\n", out);
    for (size_t i = 0; i < page->section_titles.count; i++) {
        fprintf(out, "<a href=\"#section-%zu\">", i + 1);
        write_escaped_text(out, page->section_titles.items[i]);
        fputs("</a>\n", out);
    }
    fputs("</nav>\n</header>\n", out);
}

void page_write_html(struct page *page, FILE *out)
{
    bool has_sections = page->section_titles.count > 0;
    fflush(page->body);
    if (!has_sections)
        page->header_length = page->length;
    write_html_head(page, out);
    fputs("<body>\n", out);
    write_page_header(page, out);
    fputs("<main>\n", out);
    fwrite(page->html + page->header_length, 1, page->length - page->header_length, out);
    fputs(has_sections ? "</section>\n</main>\n" : "</main>\n", out);
    fprintf(out, "<script>\n%s</script>\n", asset_table_script);
    if (*asset_echarts && page->charts.count > 0)
        fprintf(out, "<script>%s</script>\n<script>\n%s%s</script>\n", asset_echarts, asset_chart_script,
                asset_browser_script);
    fputs("</body>\n</html>\n", out);
}

bool page_is_generated_file(const char *path)
{
    char prefix[512] = "";
    FILE *file = fopen(path, "re");
    bool has_data = file && fread(prefix, 1, sizeof prefix - 1, file) > 0;
    if (file)
        fclose(file);
    return has_data && strstr(prefix, GENERATOR_META_PREFIX);
}
