#include "report/time_tables.h"

#include "base/text.h"
#include "base/units.h"
#include "profile/sample_summary.h"
#include "report/profile_tables.h"

#include <math.h>

constexpr double MIN_SHOWN_FRACTION = 0.005; // of the run; less would be shown as 0%

const char *time_category_get_title(enum time_category category)
{
    static const char *const titles[TIME_CATEGORY_COUNT] = {
        [TIME_COMPUTE] = "Compute",
        [TIME_IO] = "I/O calls",
        [TIME_IO_LIBRARY] = "I/O libraries",
        [TIME_PAGE_FAULT] = "Page faults",
        [TIME_DATA_LOADER_WAIT] = "Data loader wait",
        [TIME_GPU_WAIT] = "GPU wait",
        [TIME_COMMUNICATION_WAIT] = "Communication wait",
        [TIME_OTHER_WAIT] = "Other wait",
    };
    return titles[category];
}

static bool is_shown_time(const struct profile *profile, double seconds)
{
    return seconds > MIN_SHOWN_FRACTION * counter_convert_to_seconds(profile->run_ns);
}

static void add_time_cells(struct report_table *table, const struct profile *profile, double seconds)
{
    table_add_numeric_cell(table, seconds, format_seconds(seconds).text);
    table_add_percent_cell(table, 100 * seconds / fmax(counter_convert_to_seconds(profile->run_ns), seconds));
}

static void add_breakdown_row(struct report_table *table, const struct profile *profile, double seconds,
                              const char *category, const char *detail)
{
    if (!is_shown_time(profile, seconds))
        return;
    add_time_cells(table, profile, seconds);
    table_add_cell(table, "%s%s", category, detail);
}

// The indentation sets these rows apart in a terminal, and the words do so in a page.
static const char detail_prefix[] = "  of which ";

static void add_library_rows(struct report_table *table, const struct profile *profile, struct time_breakdown breakdown,
                             size_t max_rows)
{
    double *seconds = breakdown.library_seconds;
    for (size_t row = 0; row < MIN(max_rows, CODE_LIBRARY_COUNT); row++) {
        enum code_library costliest = LIBRARY_NONE + 1;
        for (enum code_library library = costliest; library < CODE_LIBRARY_COUNT; library++)
            costliest = seconds[library] > seconds[costliest] ? library : costliest;
        add_breakdown_row(table, profile, seconds[costliest], detail_prefix, code_library_get_name(costliest));
        seconds[costliest] = 0;
    }
}

static const char *format_rank_title(const char *title, const struct profile *profile, int32_t rank)
{
    return profile->rank_count > 1 ? text_intern_format("%s on rank %d", title, rank) : title;
}

struct report_table *time_build_breakdown_table(const struct profile *profile, const struct time_breakdown *breakdown,
                                                size_t max_details)
{
    struct report_table *table = table_create_with_columns(">Time,>Share,Activity");
    AUTO_SAMPLE_ROWS files = samples_summarize_page_faults(profile, breakdown->rank);
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++) {
        add_breakdown_row(table, profile, breakdown->seconds[category], time_category_get_title(category), "");
        if (category == TIME_IO_LIBRARY)
            add_library_rows(table, profile, *breakdown, max_details);
        for (size_t i = 0; category == TIME_PAGE_FAULT && i < MIN(files.count, max_details); i++)
            add_breakdown_row(table, profile, files.rows[i].total_seconds, detail_prefix, files.rows[i].label);
    }
    table->title = format_rank_title("Where the time went", profile, breakdown->rank);
    if (breakdown->unsampled_seconds > counter_convert_to_seconds(profile->run_ns) / 10)
        table->title = text_intern_format("%s (%s not sampled, and estimated from calls and CPU time)", table->title,
                                          format_seconds(breakdown->unsampled_seconds).text);
    return table;
}

struct report_table *time_build_line_table(const struct profile *profile, const struct time_breakdown *breakdown,
                                           size_t max_rows)
{
    struct report_table *table = table_create_with_columns(">Time,>Share");
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        table_add_column(table, time_category_get_title(category), ALIGN_RIGHT);
    table_add_column(table, "Line", ALIGN_LEFT);
    AUTO_SAMPLE_ROWS lines = samples_summarize_by_line(profile, breakdown->rank);
    size_t count = 0;
    while (count < lines.count && is_shown_time(profile, lines.rows[count].total_seconds))
        count++;
    for (size_t i = 0; i < MIN(count, max_rows); i++) {
        const struct sample_row *row = &lines.rows[i];
        add_time_cells(table, profile, row->total_seconds);
        for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
            table_add_numeric_cell(table, row->seconds[category],
                                   row->seconds[category] > 0 ? format_seconds(row->seconds[category]).text : "");
        table_add_text_cell(table, row->label);
    }
    table->title = profile_format_table_title(format_rank_title("Lines of the program", profile, breakdown->rank),
                                              max_rows, count);
    return table;
}
