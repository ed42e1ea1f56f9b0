#include "profile/sample_summary.h"

#include "base/memory.h"
#include "base/string_map.h"
#include "profile/summary.h"

#include <string.h>

bool sample_is_critical(const struct profile *profile, const struct profile_sample *sample, int32_t rank)
{
    return sample->critical_ns > 0 && sample->ns > 0 && profile->processes[sample->process].rank == rank;
}

static size_t find_or_append_row(struct sample_rows *rows, struct string_map *labels, const char *label,
                                 const struct profile_call_site *call_site)
{
    size_t index = string_map_add_key(labels, label);
    if (index == rows->count)
        *APPEND(rows->rows, rows->count) = (struct sample_row){xstrdup(label), call_site};
    return index;
}

static void add_sample(struct sample_row *row, const struct profile_sample *sample)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a label that is known has a row
    row->seconds[sample_get_category(sample)] += counter_convert_to_seconds(sample->critical_ns);
    row->total_seconds += counter_convert_to_seconds(sample->critical_ns);
}

static int compare_rows_by_time(const void *left, const void *right)
{
    const struct sample_row *a = left, *b = right;
    return COMPARE(b->total_seconds, a->total_seconds) ?: strcmp(a->label, b->label);
}

// Without debug information, the addresses in one function make one row.
static char *format_line_label(const struct profile_call_site *call_site)
{
    return call_site->line || !call_site->function
               ? call_site_format_label(call_site)
               : xasprintf("%s (%s)", call_site->function, basename(call_site->module ?: "?"));
}

struct sample_rows samples_summarize_by_line(const struct profile *profile, int32_t rank)
{
    struct sample_rows rows = {};
    AUTO_STRING_MAP(labels);
    AUTO_FREE size_t *slots = xcalloc(profile->call_site_count + 1, sizeof *slots); // a row index plus 1
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        if (sample->call_site == NO_INDEX || !sample_is_critical(profile, sample, rank))
            continue;
        if (!slots[sample->call_site]) {
            const struct profile_call_site *call_site = &profile->call_sites[sample->call_site];
            AUTO_FREE char *label = format_line_label(call_site);
            slots[sample->call_site] = find_or_append_row(&rows, &labels, label, call_site) + 1;
        }
        add_sample(&rows.rows[slots[sample->call_site] - 1], sample);
    }
    SORT_ARRAY(rows.rows, rows.count, compare_rows_by_time);
    return rows;
}

struct sample_rows samples_summarize_page_faults(const struct profile *profile, int32_t rank)
{
    struct sample_rows rows = {};
    AUTO_STRING_MAP(paths);
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        if (sample_get_category(sample) != TIME_PAGE_FAULT || !sample_is_critical(profile, sample, rank))
            continue;
        size_t index = find_or_append_row(&rows, &paths, sample->path ?: "<unknown>", nullptr);
        add_sample(&rows.rows[index], sample);
    }
    SORT_ARRAY(rows.rows, rows.count, compare_rows_by_time);
    return rows;
}

void sample_rows_free(struct sample_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        free(rows->rows[i].label);
    free(rows->rows);
}
