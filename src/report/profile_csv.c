// A profile as one CSV table, with rows grouped according to --by. ABSENT is written as an empty cell.
#include "base/memory.h"
#include "profile/narrow.h"
#include "profile/sample_summary.h"
#include "profile/time_breakdown.h"
#include "report/csv.h"
#include "report/digits.h"
#include "report/profile.h"
#include "report/profile_cells.h"

#include <string.h>

static char *append_number_cell(char *cursor, int64_t value, int decimals)
{
    *cursor++ = ',';
    return value < 0 ? cursor : digits_write_scaled(cursor, value, decimals);
}

// Writes the `usage` cells, the remaining `counters` if not null, and `suffix`, which ends the line.
static void write_counter_cells(FILE *out, const struct io_usage *usage, const struct profile_counters *counters,
                                const char *suffix)
{
    char line[(COUNTER_COUNT + 1) * 24], *cursor = line;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        cursor = append_number_cell(cursor, usage->calls[direction], 0);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        cursor = append_number_cell(cursor, usage->bytes[direction], 0);
    cursor = append_number_cell(cursor, usage->ns, 9);
    for (enum profile_counter counter = COUNTER_READ_NS; counters && counter < COUNTER_FASTEST_RANK; counter++)
        cursor = append_number_cell(cursor, counters->values[counter], 0);
    cursor = stpcpy(cursor, suffix);
    fwrite_unlocked(line, 1, cursor - line, out);
}

static void write_header(FILE *out, const char *leading_columns, bool has_counters, const char *suffix)
{
    fprintf(out, "%s,reads,writes,bytes_read,bytes_written,seconds", leading_columns);
    for (enum profile_counter counter = COUNTER_READ_NS; has_counters && counter < COUNTER_FASTEST_RANK; counter++)
        fprintf(out, ",%s", counter_get_name(counter));
    fputs(suffix, out);
}

static void write_layer_rows(FILE *out, const struct profile *profile)
{
    struct profile_summary summary = profile_summarize(profile);
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++) {
        struct io_usage usage = counters_get_usage(&summary.layers[layer].counters);
        if (summary.layers[layer].file_count) {
            profile_restore_timestamps(profile, &summary.layers[layer].counters);
            fprintf(out, "%s,%zu", layer_get_name(layer), summary.layers[layer].file_count);
            write_counter_cells(out, &usage, &summary.layers[layer].counters, "\n");
        }
    }
}

static void write_file_row(FILE *out, const struct profile *profile, const struct summary_row *row)
{
    struct profile_counters counters = profile_sum_file_counters(profile, row->index, row->layer);
    profile_restore_timestamps(profile, &counters);
    csv_write_text_cell(out, profile->files[row->index].path);
    putc_unlocked(',', out);
    fputs_unlocked(layer_get_name(row->layer), out);
    write_counter_cells(out, &row->usage, &counters, profile->files[row->index].is_sampled ? ",1\n" : ",0\n");
}

static void write_directory_row(FILE *out, const struct profile *profile, const struct summary_row *row)
{
    AUTO_FREE char *directory = cell_format_directory(profile->files[row->index].path);
    csv_write_text_cell(out, directory);
    fprintf(out, ",%u", row->file_count);
    write_counter_cells(out, &row->usage, nullptr, "\n");
}

static void write_rank_row(FILE *out, const struct profile *, const struct summary_row *row)
{
    fprintf(out, "%d", (int32_t)row->index); // -1 means all ranks, as in Darshan
    write_counter_cells(out, &row->usage, nullptr, "\n");
}

static void write_call_site_row(FILE *out, const struct profile *profile, const struct summary_row *row)
{
    const struct profile_call_site *call_site = &profile->call_sites[row->index];
    const char *const texts[] = {call_site->function, call_site->file, call_site->module};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        csv_write_text_cell(out, texts[i]);
        fputc(',', out);
    }
    fprintf(out, "%.0d,%ju,%s", call_site->line, (uintmax_t)call_site->offset, layer_get_name(row->layer));
    write_counter_cells(out, &row->usage, nullptr, "\n");
}

static const struct csv_grouping {
    const char *leading_columns;
    struct summary_rows (*summarize)(const struct profile *profile); // null for layers
    void (*write_row)(FILE *out, const struct profile *profile, const struct summary_row *row);
    bool has_counters;
} groupings[] = {
    [GROUPING_FILE] = {"path,layer", profile_summarize_by_file, write_file_row, .has_counters = true},
    [GROUPING_LAYER] = {"layer,files", .has_counters = true},
    [GROUPING_DIRECTORY] = {"folder,files", profile_summarize_by_directory, write_directory_row},
    [GROUPING_RANK] = {"rank", profile_summarize_by_rank, write_rank_row},
    [GROUPING_CALL_SITE] = {"function,file,module,line,offset,layer", profile_summarize_by_call_site,
                            write_call_site_row},
};

static void write_time_row(FILE *out, enum time_category category, const char *part, double seconds)
{
    fprintf(out, "%s,", time_category_get_name(category));
    csv_write_text_cell(out, part);
    fprintf(out, ",%.6f\n", seconds);
}

// The rows without a `part` add up to the run; the others divide the row of their category.
[[nodiscard]] static bool write_time_rows(FILE *out, const struct profile *profile, struct error *err)
{
    struct time_breakdown breakdown = time_breakdown_compute(profile);
    if (!breakdown.is_known)
        return raise_usage_error(err, "--by time needs samples or CPU times, and %s has neither", profile->path);
    AUTO_SAMPLE_ROWS files = samples_summarize_page_faults(profile, breakdown.rank);
    fputs("category,part,seconds\n", out);
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        write_time_row(out, category, "", breakdown.seconds[category]);
    for (enum code_library library = LIBRARY_NONE + 1; library < CODE_LIBRARY_COUNT; library++)
        if (breakdown.library_seconds[library] > 0)
            write_time_row(out, TIME_IO_LIBRARY, code_library_get_name(library), breakdown.library_seconds[library]);
    for (size_t i = 0; i < files.count; i++)
        write_time_row(out, TIME_PAGE_FAULT, files.rows[i].label, files.rows[i].total_seconds);
    return true;
}

bool profile_write_csv_report(const struct report *report, const struct profile *profile, struct error *err)
{
    if (profile->incomplete)
        print_notice("%s is incomplete; --format text shows the cause", profile->path);
    if (report->grouping == GROUPING_TIME)
        return write_time_rows(report->out, profile, err);
    const struct csv_grouping *grouping = &groupings[report->grouping];
    write_header(report->out, grouping->leading_columns, grouping->has_counters,
                 report->grouping == GROUPING_FILE ? ",sampled\n" : "\n");
    if (grouping->summarize) {
        struct summary_rows rows = grouping->summarize(profile);
        for (size_t i = 0; i < rows.count; i++)
            grouping->write_row(report->out, profile, &rows.rows[i]);
        free(rows.rows);
    } else {
        write_layer_rows(report->out, profile);
    }
    return true;
}
