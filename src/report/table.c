#include "report/table.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

struct report_table *table_create_empty()
{
    return xcalloc(1, sizeof(struct report_table));
}

void table_free(struct report_table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i].text);
    free(table->cells);
    free(table->columns);
    free(table);
}

void table_add_column(struct report_table *table, const char *title, enum table_alignment alignment)
{
    char *text = text_escape_unprintable(title);
    *APPEND(table->cells, table->cell_count) = (struct table_cell){text, NAN};
    *APPEND(table->columns, table->column_count) = (struct table_column){alignment, text_count_columns(text)};
    table->has_header |= *title != '\0';
}

void table_add_columns(struct report_table *table, const char *titles)
{
    AUTO_FREE char *copy = xstrdup(titles);
    for (char *remaining = copy, *title; (title = strsep(&remaining, ","));)
        table_add_column(table, title + (*title == '>'), *title == '>' ? ALIGN_RIGHT : ALIGN_LEFT);
}

struct report_table *table_create_with_columns(const char *titles)
{
    struct report_table *table = table_create_empty();
    table_add_columns(table, titles);
    return table;
}

void table_add_numeric_cell(struct report_table *table, double value, const char *text)
{
    struct table_column *column = &table->columns[table->cell_count % table->column_count];
    char *printable = text_escape_unprintable(text);
    *APPEND(table->cells, table->cell_count) = (struct table_cell){printable, *text ? value : NAN};
    column->width = MAX(column->width, text_count_columns(printable));
    column->has_content |= *text != '\0';
}

void table_add_text_cell(struct report_table *table, const char *text)
{
    table_add_numeric_cell(table, NAN, text ?: "");
}

void table_add_cell(struct report_table *table, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    table_add_text_cell(table, text);
}

void table_add_percent_cell(struct report_table *table, double percent)
{
    AUTO_FREE char *text = isnan(percent) ? nullptr : xasprintf("%.0f%%", percent);
    table_add_text_cell(table, text);
}

void table_add_list_cell(struct report_table *table, const char *const *items, size_t count)
{
    constexpr size_t MAX_LISTED_ITEMS = 8;
    AUTO_FREE char *text = nullptr;
    for (size_t i = 0; i < MIN(count, MAX_LISTED_ITEMS); i++)
        text_append(&text, ", ", "%s", items[i]);
    if (count > MAX_LISTED_ITEMS)
        text_append(&text, " ", "and %zu more", count - MAX_LISTED_ITEMS);
    table_add_text_cell(table, text ?: "-");
}

size_t table_count_rows(const struct report_table *table)
{
    return table->column_count ? table->cell_count / table->column_count - 1 : 0;
}

static void print_row(const struct report_table *table, const struct table_cell *cells, FILE *out, int indent)
{
    int pending_spaces = indent; // written only before text, which avoids trailing whitespace
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (!column->has_content)
            continue;
        int padding = column->width - text_count_columns(cells[i].text);
        int left_padding = column->alignment == ALIGN_RIGHT ? padding : 0;
        if (*cells[i].text)
            fprintf(out, "%*s%s", pending_spaces + left_padding, "", cells[i].text);
        pending_spaces = (*cells[i].text ? padding - left_padding : pending_spaces + padding) + 2;
    }
    fputc('\n', out);
}

void table_print_and_free(struct report_table *table, FILE *out, int indent)
{
    size_t row_count = table_count_rows(table);
    for (size_t row = table->has_header ? 0 : 1; row_count > 0 && row <= row_count; row++)
        print_row(table, table->cells + row * table->column_count, out, indent);
    table_free(table);
}

void titled_table_print_and_free(struct report_table *table, FILE *out)
{
    if (table_count_rows(table) > 0)
        fprintf(out, "\n%s\n", table->title);
    table_print_and_free(table, out, 2);
}

void print_escaped_line(FILE *out, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format), *printable = text_escape_unprintable(text);
    fprintf(out, "%s\n", printable);
}
