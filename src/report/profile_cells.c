#include "report/profile_cells.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static const struct short_text absent_cell = {"-"};

struct short_text cell_format_count(int64_t count)
{
    struct short_text cell = absent_cell;
    if (count != ABSENT)
        snprintf(cell.text, sizeof cell.text, "%" PRId64, count);
    return cell;
}

struct short_text cell_format_bytes(int64_t bytes)
{
    return bytes == ABSENT ? absent_cell : format_bytes((double)bytes);
}

struct short_text cell_format_duration_ns(int64_t ns)
{
    return ns == ABSENT ? absent_cell : format_seconds((double)ns / NS_PER_S);
}

struct short_text cell_format_date(time_t seconds)
{
    struct short_text cell = absent_cell;
    struct tm date;
    if (localtime_r(&seconds, &date))
        strftime(cell.text, sizeof cell.text, "%F %T", &date);
    return cell;
}

void table_add_integer_cell(struct report_table *table, int64_t value, struct short_text (*format_value)(int64_t value))
{
    table_add_numeric_cell(table, (double)value, format_value(value).text);
}

void table_add_usage_cells(struct report_table *table, const struct io_usage *usage)
{
    table_add_integer_cell(table, usage->ns, cell_format_duration_ns);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        table_add_integer_cell(table, usage->calls[direction], cell_format_count);
        table_add_integer_cell(table, usage->bytes[direction], cell_format_bytes);
    }
}

const char *cell_format_bin_range(const struct profile_bin *bin, struct short_text (*format_value)(int64_t value))
{
    if (bin->max == INT64_MAX)
        return text_intern_format("over %s", format_value(bin->min).text);
    if (bin->min == bin->max)
        return text_intern(format_value(bin->min).text);
    return text_intern_format("%s to %s", format_value(bin->min).text, format_value(bin->max).text);
}

char *cell_format_directory(const char *path)
{
    size_t length = path_get_directory_length(path);
    return length ? xasprintf("%.*s", (int)length, path) : xstrdup("<none>");
}
