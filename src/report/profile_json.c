// A profile as one JSON object. Large arrays are streamed row by row instead of being built in memory. Keys whose
// value is ABSENT are omitted.
#include "profile/arrays.h"
#include "profile/narrow.h"
#include "report/profile.h"
#include "report/profile_cells.h"
#include "report/profile_json_writer.h"

#include <math.h>
#include <string.h>

static void write_layer_name(struct profile_json_writer *writer, enum profile_layer layer)
{
    char quoted[32];
    stpcpy(stpcpy(stpcpy(quoted, "\""), layer_get_name(layer)), "\"");
    writer_add_raw_value(writer, "layer", quoted);
}

static void write_usage(struct profile_json_writer *writer, const struct io_usage *usage)
{
    writer_add_count(writer, "reads", usage->calls[DIRECTION_READ]);
    writer_add_count(writer, "writes", usage->calls[DIRECTION_WRITE]);
    writer_add_count(writer, "bytes_read", usage->bytes[DIRECTION_READ]);
    writer_add_count(writer, "bytes_written", usage->bytes[DIRECTION_WRITE]);
    writer_add_seconds(writer, "seconds", usage->ns);
}

static void write_histograms(struct profile_json_writer *writer, const struct profile_record *records, size_t count,
                             enum profile_layer layer)
{
    static const char *const keys[] = {"read_sizes",       "write_sizes",  "read_latency_ns",
                                       "write_latency_ns", "common_sizes", "common_strides"};
    for (size_t kind = 0; kind < COUNT_OF(keys); kind++) {
        size_t bin_count;
        AUTO_FREE struct profile_bin *bins = records_build_histogram(records, count, layer, kind, &bin_count);
        if (!bin_count || (kind >= BIN_COMMON_SIZE && !writer->detail))
            continue;
        writer_begin_container(writer, keys[kind], "[");
        for (size_t i = 0; i < bin_count; i++) {
            writer_begin_container(writer, nullptr, "{");
            writer_add_count(writer, "least", bins[i].min);
            writer_add_count(writer, "most", bins[i].max == INT64_MAX ? ABSENT : bins[i].max);
            writer_add_count(writer, "count", bins[i].count);
            writer_end_container(writer, "}");
        }
        writer_end_container(writer, "]");
    }
}

static void write_layer_totals(struct profile_json_writer *writer, const struct profile_summary *summary)
{
    writer_begin_container(writer, "totals", "{");
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (!summary->layers[layer].file_count)
            continue;
        struct profile_counters counters = summary->layers[layer].counters;
        profile_restore_timestamps(writer->profile, &counters);
        struct io_usage usage = counters_get_usage(&counters);
        writer_begin_container(writer, layer_get_name(layer), "{");
        write_usage(writer, &usage);
        writer_add_count(writer, "files", summary->layers[layer].file_count);
        for (enum profile_counter counter = COUNTER_READ_NS; counter < COUNTER_FASTEST_RANK; counter++)
            writer_add_count(writer, counter_get_name(counter), counters.values[counter]);
        write_histograms(writer, writer->profile->records, writer->profile->record_count, layer);
        writer_end_container(writer, "}");
    }
    writer_end_container(writer, "}");
}

static void write_file_attributes(struct profile_json_writer *writer, const struct profile_file *file)
{
    if (file->is_system)
        writer_add_boolean(writer, "system", true);
    if (file->is_sampled)
        writer_add_boolean(writer, "sampled", true);
    if (file->rolled_up)
        writer_add_boolean(writer, "rolled_up", true);
    writer_add_string(writer, "hints", file->hints);
    if (writer->detail && file->mount != NO_INDEX) {
        writer_add_string(writer, "mount", writer->profile->mounts[file->mount].path);
        writer_add_string(writer, "file_system", writer->profile->mounts[file->mount].type);
    }
    if (!file->striping)
        return;
    writer_add_count(writer, "stripe_size", file->striping->stripe_size);
    writer_add_count(writer, "stripe_count", file->striping->stripe_count);
    if (writer->detail && file->striping->targets) {
        writer_begin_container(writer, "stripe_targets", "[");
        for (size_t i = 0; i < file->striping->stripe_count; i++)
            writer_add_count(writer, nullptr, file->striping->targets[i]);
        writer_end_container(writer, "]");
    }
}

static bool is_call_counter(enum profile_counter counter)
{
    return (counter >= COUNTER_CONSECUTIVE_READS && counter <= COUNTER_ASYNC_WRITES) ||
           (counter >= COUNTER_OPENS && counter <= COUNTER_FAILURES);
}

// Without `detail`, writes only the nonzero call counters, which limits the output size for a million files.
static void write_file_row(struct profile_json_writer *writer, const struct summary_row *row)
{
    const struct profile_file *file = &writer->profile->files[row->index];
    struct profile_counters counters = profile_sum_file_counters(writer->profile, row->index, row->layer);
    profile_restore_timestamps(writer->profile, &counters);
    writer_add_string(writer, "path", file->path);
    write_layer_name(writer, row->layer);
    write_usage(writer, &row->usage);
    for (enum profile_counter counter = COUNTER_READ_NS; counter < COUNTER_COUNT; counter++)
        if (writer->detail || (counters.values[counter] > 0 && is_call_counter(counter)))
            writer_add_count(writer, counter_get_name(counter), counters.values[counter]);
    write_file_attributes(writer, file);
    if (writer->detail)
        write_histograms(writer, &writer->profile->records[file->first_record], file->record_count, row->layer);
}

static void write_shape(struct profile_json_writer *writer, const char *key, const int64_t *shape, int rank)
{
    writer_begin_container(writer, key, "[");
    for (int i = 0; i < rank; i++)
        writer_add_count(writer, nullptr, shape[i]);
    writer_end_container(writer, "]");
}

static void write_array_facts(struct profile_json_writer *writer, const struct profile_record *record)
{
    size_t count;
    const struct profile_array *arrays = profile_find_arrays(writer->profile, record->file, record->object, &count);
    if (!arrays)
        return;
    const struct array_layout *layout = &arrays->layout;
    int64_t stored_bytes = 0, decompressed_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        layout = arrays[i].direction == DIRECTION_READ ? &arrays[i].layout : layout;
        stored_bytes = counter_add_values(stored_bytes, arrays[i].counters.stored_bytes);
        decompressed_bytes = counter_add_values(decompressed_bytes, (int64_t)array_get_decompressed_bytes(&arrays[i]));
    }
    write_shape(writer, "shape", layout->shape, layout->rank);
    writer_add_count(writer, "element_bytes", layout->element_size);
    if (writer->profile->part.description) // the counters are those of the whole run
        stored_bytes = decompressed_bytes = ABSENT;
    writer_add_count(writer, "stored_bytes_read", stored_bytes);
    if (!*layout->chunk_shape)
        return;
    write_shape(writer, "chunk_shape", layout->chunk_shape, layout->rank);
    writer_add_string(writer, "filters", layout->filters);
    writer_add_count(writer, "chunk_cache_bytes", layout->cache_bytes);
    writer_add_count(writer, "bytes_decompressed", decompressed_bytes);
}

static void write_object_row(struct profile_json_writer *writer, const struct summary_row *row)
{
    const struct profile_record *record = &writer->profile->records[row->index];
    writer_add_string(writer, "path", writer->profile->files[record->file].path);
    writer_add_string(writer, "name", record->object);
    write_layer_name(writer, row->layer);
    write_usage(writer, &row->usage);
    write_array_facts(writer, record);
}

static void write_directory_row(struct profile_json_writer *writer, const struct summary_row *row)
{
    AUTO_FREE char *directory = cell_format_directory(writer->profile->files[row->index].path);
    writer_add_string(writer, "path", directory);
    writer_add_count(writer, "files", row->file_count);
    write_usage(writer, &row->usage);
}

static void write_rank_row(struct profile_json_writer *writer, const struct summary_row *row)
{
    if (row->index == NO_INDEX)
        writer_add_boolean(writer, "shared", true);
    else
        writer_add_count(writer, "rank", row->index);
    write_usage(writer, &row->usage);
}

static void write_call_site_row(struct profile_json_writer *writer, const struct summary_row *row)
{
    writer_add_call_site(writer, &writer->profile->call_sites[row->index]);
    write_layer_name(writer, row->layer);
    write_usage(writer, &row->usage);
}

// Frees `rows.rows`.
static void write_row_array(struct profile_json_writer *writer, const char *key, struct summary_rows rows,
                            void (*write_row)(struct profile_json_writer *writer, const struct summary_row *row))
{
    writer_begin_container(writer, key, "[\n");
    for (size_t i = 0; i < rows.count; i++) {
        writer_begin_container(writer, nullptr, "{");
        write_row(writer, &rows.rows[i]);
        writer_end_container(writer, "}");
    }
    writer_end_container(writer, "]");
    free(rows.rows);
}

// Skips processes without a pid: their source records only ranks, which "by_rank" already reports.
static void write_processes(struct profile_json_writer *writer)
{
    const struct profile *profile = writer->profile;
    writer_begin_container(writer, "by_process", "[\n");
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct profile_process *process = &profile->processes[i];
        if (process->pid == ABSENT)
            continue;
        writer_begin_container(writer, nullptr, "{");
        writer_add_count(writer, "rank", process->rank);
        writer_add_count(writer, "pid", process->pid);
        writer_add_string(writer, "host", process->host);
        writer_add_string(writer, "command", process->command);
        writer_add_count(writer, "threads", process->thread_count);
        writer_add_seconds(writer, "start", profile_get_run_time_ns(profile, process->start_ns));
        writer_add_seconds(writer, "end", profile_get_run_time_ns(profile, process->end_ns));
        writer_add_boolean(writer, "finished", !process->unfinished);
        writer_add_seconds(writer, "cpu_seconds", process->cpu_ns);
        writer_add_count(writer, "major_faults", process->major_faults);
        writer_add_count(writer, "device_bytes_read", process->device_bytes[DIRECTION_READ]);
        writer_add_count(writer, "device_bytes_written", process->device_bytes[DIRECTION_WRITE]);
        writer_add_count(writer, "unexplained_bytes",
                         counter_add_values(process->unexplained_bytes[DIRECTION_READ],
                                            process->unexplained_bytes[DIRECTION_WRITE]));
        writer_end_container(writer, "}");
    }
    writer_end_container(writer, "]");
}

static void write_run_summary(struct profile_json_writer *writer, const struct profile_summary *summary,
                              const struct findings *findings)
{
    const struct profile *profile = writer->profile;
    writer_add_count(writer, "ranks", profile->rank_count);
    writer_add_count(writer, "processes", profile->process_count);
    writer_add_seconds(writer, "seconds", profile->run_ns);
    writer_add_boolean(writer, "complete", !profile->incomplete);
    if (summary->unexplained_bytes == ABSENT)
        writer_add_raw_value(writer, "unexplained_bytes", "null");
    writer_add_count(writer, "unexplained_bytes", summary->unexplained_bytes);
    int64_t headline_ns = MIN(llround(fmin(findings->io_seconds * NS_PER_S, 0x1p62)), profile->run_ns);
    writer_add_seconds(writer, "io_seconds", MAX(summary->slowest_ns, headline_ns));
    writer_add_seconds(writer, "headline_seconds", headline_ns);
    writer_add_seconds(writer, "cpu_seconds", summary->cpu_ns);
    writer_add_string(writer, "source", profile->origin);
    writer_add_string(writer, "command", profile->command);
    writer_add_count(writer, "job_id", profile->job_id);
    writer_add_count(writer, "uid", profile->uid);
    writer_add_count(writer, "exit_status", profile->exit_status);
    writer_add_count(writer, "started", profile_get_run_start(profile));
    writer_add_boolean(writer, "traced", profile->trace.visit);
    writer_add_boolean(writer, "stdio_library_calls", profile->stdio_library_calls);
    if (profile->part.description) {
        writer_begin_container(writer, "selection", "{");
        writer_add_string(writer, "description", profile->part.description);
        writer_add_seconds(writer, "start", profile->part.start_ns);
        writer_add_seconds(writer, "end", profile_get_run_time_ns(profile, profile->run_ns));
        writer_add_boolean(writer, "approximate", profile->part.is_approximate);
        writer_end_container(writer, "}");
    }
    writer_begin_container(writer, "notes", "[");
    for (size_t i = 0; i < profile->note_count; i++)
        writer_add_string(writer, nullptr, profile->notes[i]);
    writer_end_container(writer, "]");
}

bool profile_write_json_report(const struct report *report, const struct profile *profile, struct error *)
{
    struct profile_json_writer writer = {report->out, profile, report->detail, .container_empty = true};
    struct profile_summary summary = profile_summarize(profile);
    writer_begin_container(&writer, nullptr, "{");
    struct findings *findings = findings_analyze_profile(profile);
    write_run_summary(&writer, &summary, findings);
    writer_add_diagnosis(&writer, findings);
    findings_free(findings);
    write_layer_totals(&writer, &summary);
    write_row_array(&writer, "files", profile_summarize_by_file(profile), write_file_row);
    write_row_array(&writer, "by_object", profile_summarize_by_object(profile), write_object_row);
    write_row_array(&writer, "by_folder", profile_summarize_by_directory(profile), write_directory_row);
    write_row_array(&writer, "by_rank", profile_summarize_by_rank(profile), write_rank_row);
    write_row_array(&writer, "by_site", profile_summarize_by_call_site(profile), write_call_site_row);
    write_processes(&writer);
    writer_end_container(&writer, "}\n");
    return true;
}
