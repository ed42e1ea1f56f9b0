#include "report/profile_tables.h"

#include "base/text.h"
#include "profile/narrow.h"
#include "report/profile_cells.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *get_plural_suffix(size_t count, const char *suffix)
{
    return count == 1 ? "" : suffix;
}

const char *profile_get_stdio_note(const struct profile *profile, const struct profile_summary *summary)
{
    return profile->stdio_library_calls && summary->layers[LAYER_STDIO].file_count
               ? "In this profile the stdio layer counts library calls, not requests to the kernel."
               : nullptr;
}

const char *profile_format_command(const struct profile *profile, int max_length)
{
    const char *command = profile->command ?: profile->path;
    return text_intern_format("%.*s%s", max_length, command, strlen(command) > (size_t)max_length ? "..." : "");
}

const char *profile_format_selection(const struct profile *profile)
{
    const struct profile_part *part = &profile->part;
    return part->description ? text_intern_format("Selection: %s%s.", part->description,
                                                  part->is_approximate ? " (approximate; see the notes)" : "")
                             : nullptr;
}

const char *profile_format_origin(const struct profile *profile)
{
    AUTO_FREE char *text =
        xasprintf("%s, started %s", profile->origin, cell_format_date(profile_get_run_start(profile)).text);
    if (profile->job_id > 0)
        text_append(&text, ", ", "job %" PRId64, profile->job_id);
    if (profile->exit_status != ABSENT)
        text_append(&text, ", ", "exit status %" PRId64, profile->exit_status);
    return text_intern(text);
}

const char *profile_format_totals(const struct profile *profile, const struct profile_summary *summary,
                                  const char *separator)
{
    AUTO_FREE char *text = xasprintf("%s%zu process%s", profile->incomplete ? "Incomplete: " : "",
                                     profile->process_count, get_plural_suffix(profile->process_count, "es"));
    if (profile->rank_count > 1 && (size_t)profile->rank_count < profile->process_count)
        text_append(&text, " ", "in %d ranks", profile->rank_count);
    text_append(&text, " ", "ran for %s, read %s and wrote %s in %zu file%s.",
                cell_format_duration_ns(profile->run_ns).text,
                cell_format_bytes(counter_clamp_to_zero(summary->kernel.bytes[DIRECTION_READ])).text,
                cell_format_bytes(counter_clamp_to_zero(summary->kernel.bytes[DIRECTION_WRITE])).text,
                summary->file_count, get_plural_suffix(summary->file_count, "s"));
    if (summary->cpu_ns != ABSENT && (summary->major_faults != ABSENT || !profile->part.description))
        text_append(&text, separator, "CPU time was %s, with %s major fault%s; devices read %s and wrote %s.",
                    cell_format_duration_ns(summary->cpu_ns).text, cell_format_count(summary->major_faults).text,
                    get_plural_suffix(summary->major_faults, "s"),
                    cell_format_bytes(summary->device_bytes[DIRECTION_READ]).text,
                    cell_format_bytes(summary->device_bytes[DIRECTION_WRITE]).text);
    if (summary->unexplained_bytes > 0)
        text_append(&text, separator, "The kernel counted another %s that no recorded call explains.",
                    cell_format_bytes(summary->unexplained_bytes).text);
    return text_intern(text);
}

struct report_table *profile_build_layer_table(const struct profile *profile, const struct profile_summary *summary)
{
    static const enum profile_counter time_counters[] = {COUNTER_READ_NS, COUNTER_WRITE_NS, COUNTER_SYNC_NS,
                                                         COUNTER_META_NS};
    struct report_table *table =
        table_create_with_columns("Layer,>Time," USAGE_COLUMNS ",>Opens,>Reading,>Writing,>Syncing,>Metadata");
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++) {
        const struct profile_counters *counters = &summary->layers[layer].counters;
        if (!summary->layers[layer].file_count)
            continue;
        struct io_usage usage = counters_get_usage(counters);
        table_add_text_cell(table, layer_get_name(layer));
        table_add_usage_cells(table, &usage);
        table_add_integer_cell(table, counters->values[COUNTER_OPENS], cell_format_count);
        for (size_t i = 0; i < COUNT_OF(time_counters); i++)
            table_add_integer_cell(table, counters->values[time_counters[i]], cell_format_duration_ns);
    }
    table->title = profile->process_count > 1             ? "Layers (times are sums over the processes)"
                   : summary->kernel.ns > profile->run_ns ? "Layers (times are sums over the threads)"
                                                          : "Layers";
    return table;
}

const char *profile_format_table_title(const char *title, size_t max_rows, size_t count)
{
    return max_rows < count ? text_intern_format("%s (the top %zu of %zu by time)", title, max_rows, count) : title;
}

struct report_table *profile_build_file_table(const struct profile *profile, size_t max_rows)
{
    struct summary_rows by_file = profile_summarize_by_file(profile);
    struct report_table *table = table_create_with_columns(">Time," USAGE_COLUMNS ",Layer,Path");
    struct io_usage system = USAGE_ABSENT;
    size_t count = 0, system_count = 0;
    for (size_t i = 0; i < by_file.count; i++) {
        const struct summary_row *row = &by_file.rows[i];
        const struct profile_file *file = &profile->files[row->index];
        if (file->is_system && max_rows != SIZE_MAX) {
            usage_add(&system, &row->usage);
            system_count++;
        } else if (count++ < max_rows) {
            table_add_usage_cells(table, &row->usage);
            table_add_text_cell(table, layer_get_name(row->layer));
            table_add_cell(table, "%s%s%s", file->path, file->rolled_up ? " (aggregate of its files)" : "",
                           file->is_sampled ? " (sampled)" : "");
        }
    }
    if (system_count) {
        table_add_usage_cells(table, &system);
        table_add_text_cell(table, "");
        table_add_cell(table, "(%zu system file%s)", system_count, get_plural_suffix(system_count, "s"));
    }
    free(by_file.rows);
    table->title = profile_format_table_title("Files", max_rows, count);
    return table;
}

static char *format_directory_label(const struct profile *profile, const struct summary_row *row)
{
    AUTO_FREE char *directory = cell_format_directory(profile->files[row->index].path);
    return xasprintf("%s (%" PRIu32 " file%s)", directory, row->file_count, get_plural_suffix(row->file_count, "s"));
}

static char *format_rank_label(const struct profile *profile, const struct summary_row *row)
{
    if (row->index == NO_INDEX)
        return xstrdup("all ranks (shared files)");
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct profile_process *process = &profile->processes[(row->index + i) % profile->process_count];
        if ((uint32_t)process->rank == row->index)
            return xasprintf("%" PRIu32 "%s%s", row->index, process->host ? " on " : "", process->host ?: "");
    }
    return xasprintf("%" PRIu32, row->index);
}

static char *format_call_site_label(const struct profile *profile, const struct summary_row *row)
{
    AUTO_FREE char *call_site = call_site_format_label(&profile->call_sites[row->index]);
    return xasprintf("%s, %s", call_site, layer_get_name(row->layer));
}

static char *format_object_label(const struct profile *profile, const struct summary_row *row)
{
    const struct profile_record *record = &profile->records[row->index];
    return xasprintf("%s in %s", record->object, profile->files[record->file].path);
}

static struct summary_rows summarize_multiple_ranks(const struct profile *profile)
{
    return profile->rank_count > 1 ? profile_summarize_by_rank(profile) : (struct summary_rows){};
}

static const struct usage_table_spec {
    const char *title, *label_column;
    struct summary_rows (*summarize)(const struct profile *profile);
    char *(*format_label)(const struct profile *profile, const struct summary_row *row);
} usage_tables[USAGE_TABLE_COUNT] = {
    {"Datasets and variables", "Name", profile_summarize_by_object, format_object_label},
    {"Directories", "Directory", profile_summarize_by_directory, format_directory_label},
    {"Ranks", "Rank", summarize_multiple_ranks, format_rank_label},
    {"Call sites", "Site and layer", profile_summarize_by_call_site, format_call_site_label},
};

struct report_table *profile_build_usage_table(const struct profile *profile, size_t table_index, size_t max_rows)
{
    const struct usage_table_spec *spec = &usage_tables[table_index];
    struct summary_rows rows = spec->summarize(profile);
    struct report_table *table = table_create_with_columns(">Time," USAGE_COLUMNS);
    table_add_column(table, spec->label_column, ALIGN_LEFT);
    for (size_t i = 0; i < MIN(rows.count, max_rows); i++) {
        AUTO_FREE char *label = spec->format_label(profile, &rows.rows[i]);
        table_add_usage_cells(table, &rows.rows[i].usage);
        table_add_text_cell(table, label);
    }
    free(rows.rows);
    table->title = profile_format_table_title(spec->title, max_rows, rows.count);
    return table;
}

// Returns the range of the bin that contains the median, or null if there are no bins.
static const char *format_median_range(const struct profile *profile, enum profile_layer layer,
                                       enum profile_bin_kind kind)
{
    size_t count;
    AUTO_FREE struct profile_bin *bins =
        records_build_histogram(profile->records, profile->record_count, layer, kind, &count);
    double total = 0, cumulative = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)bins[i].count;
    for (size_t i = 0; i < count; i++)
        if ((cumulative += (double)bins[i].count) >= total / 2)
            return cell_format_bin_range(&bins[i],
                                         kind <= BIN_WRITE_SIZE ? cell_format_bytes : cell_format_duration_ns);
    return nullptr;
}

struct report_table *profile_build_request_table(const struct profile *profile, const struct profile_summary *summary)
{
    static const enum profile_counter percent_counters[] = {COUNTER_CONSECUTIVE_READS, COUNTER_STRIDED_READS,
                                                            COUNTER_RANDOM_READS, COUNTER_COLLECTIVE_READS};
    struct report_table *table = table_create_with_columns(
        "Calls,>Mean size,>Median size,>Median time,>Consecutive,>Strided,>Random,>Collective");
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
            const int64_t *values = summary->layers[layer].counters.values + direction;
            if (values[COUNTER_READS] <= 0)
                continue;
            table_add_cell(table, "%s %s", layer_get_name(layer), call_type_get_name(direction));
            table_add_integer_cell(table, counter_clamp_to_zero(values[COUNTER_BYTES_READ]) / values[COUNTER_READS],
                                   cell_format_bytes);
            table_add_text_cell(table, format_median_range(profile, layer, BIN_READ_SIZE + direction));
            table_add_text_cell(table, format_median_range(profile, layer, BIN_READ_NS + direction));
            for (size_t i = 0; i < COUNT_OF(percent_counters); i++) {
                bool unknown = values[percent_counters[i]] == ABSENT ||
                               (percent_counters[i] == COUNTER_COLLECTIVE_READS && layer_is_kernel_level(layer));
                table_add_percent_cell(
                    table, unknown ? NAN : 100.0 * (double)values[percent_counters[i]] / (double)values[COUNTER_READS]);
            }
        }
    table->title = "Requests";
    return table;
}
