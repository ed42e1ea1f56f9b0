// A profile in the Trace Event format of Perfetto, with a track for each process and thread. Without a trace, the
// slices are the timeline's buckets, or without a timeline, each file's interval from first to last access.
#include "base/text.h"
#include "measure/json.h"
#include "profile/narrow.h"
#include "report/digits.h"
#include "report/profile.h"
#include "report/profile_cells.h"

#include <string.h>

struct perfetto_writer {
    FILE *out;
    const struct profile *profile;
    uint32_t *named_thread_counts;    // indexed by process
    const char **paths, **call_sites; // interned JSON strings, cached on first use
    uint64_t async_slice_count;       // also the id of the latest async slice
};

static const char *quote_json_string(const char *text)
{
    AUTO_UNREF json_object *value = json_new_string(text);
    return text_intern(json_serialize_line(value));
}

// Ids start at 1, since Perfetto reserves 0 for the kernel. As on Linux, thread ids are unique across processes, and a
// main thread's id equals its process id.
static int64_t compute_track_id(const struct perfetto_writer *writer, uint32_t process, uint32_t thread)
{
    return (int64_t)writer->profile->process_count * thread + process + 1;
}

static void write_track_names(struct perfetto_writer *writer, uint32_t index, uint32_t thread)
{
    const struct profile_process *process = &writer->profile->processes[index];
    uint32_t *named_count = &writer->named_thread_counts[index];
    if (!*named_count) {
        AUTO_FREE char *name = xasprintf("rank %d", process->rank);
        if (process->pid != ABSENT)
            text_append(&name, ", ", "pid %s", cell_format_count(process->pid).text);
        if (process->host)
            text_append(&name, " ", "on %s", process->host);
        fprintf(writer->out, ",\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%u,\"args\":{\"name\":%s}}", index + 1,
                quote_json_string(name));
    }
    for (; *named_count <= thread; ++*named_count)
        fprintf(writer->out,
                ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%u,\"tid\":%jd,\"args\":{\"name\":\"thread %u\"}}",
                index + 1, (intmax_t)compute_track_id(writer, index, *named_count), *named_count);
}

static char *append_number_member(char *cursor, const char *key, int64_t value, int decimals)
{
    return value < 0 ? cursor : digits_write_scaled(stpcpy(cursor, key), value, decimals);
}

// Appends the members of the event that precede "args". `phase` is "X" for a complete slice, or "b" or "e" for the
// beginning or end of an async one. The format's timestamps are in microseconds.
static char *append_event_prefix(char *cursor, const char *phase, const struct perfetto_writer *writer,
                                 const struct profile_operation *operation)
{
    int64_t ns = *phase == 'e' ? operation->end_ns : operation->start_ns;
    cursor = stpcpy(stpcpy(stpcpy(cursor, ",\n{\"ph\":\""), phase), "\",\"cat\":\"");
    cursor = stpcpy(stpcpy(cursor, layer_get_name(operation->layer)), "\",\"name\":\"");
    if (operation->layer != LAYER_POSIX)
        cursor = stpcpy(stpcpy(cursor, layer_get_name(operation->layer)), " ");
    cursor = stpcpy(cursor, call_type_get_name(operation->call));
    cursor = append_number_member(cursor, "\",\"pid\":", operation->process + 1, 0);
    cursor =
        append_number_member(cursor, ",\"tid\":", compute_track_id(writer, operation->process, operation->thread), 0);
    cursor = append_number_member(cursor,
                                  ",\"ts\":", profile_get_run_time_ns(writer->profile, counter_clamp_to_zero(ns)), 3);
    if (*phase != 'X')
        return stpcpy(append_number_member(cursor, ",\"id2\":{\"local\":\"", writer->async_slice_count, 0), "\"}");
    return append_number_member(cursor, ",\"dur\":", counter_clamp_to_zero(operation->end_ns - operation->start_ns), 3);
}

static void write_file_and_call_site(struct perfetto_writer *writer, uint32_t file, uint32_t call_site)
{
    if (file != NO_INDEX) {
        writer->paths[file] = writer->paths[file] ?: quote_json_string(writer->profile->files[file].path);
        fputs_unlocked(",\"file\":", writer->out);
        fputs_unlocked(writer->paths[file], writer->out);
        if (writer->profile->files[file].is_sampled)
            fputs_unlocked(",\"sampled\":true", writer->out);
    }
    if (call_site != NO_INDEX) {
        if (!writer->call_sites[call_site]) {
            AUTO_FREE char *label = call_site_format_label(&writer->profile->call_sites[call_site]);
            writer->call_sites[call_site] = quote_json_string(label);
        }
        fputs_unlocked(",\"site\":", writer->out);
        fputs_unlocked(writer->call_sites[call_site], writer->out);
    }
}

// A slice that `overlaps` is written as an async slice on a separate track, since slices on a thread's track must nest.
static void write_slice(struct perfetto_writer *writer, const struct profile_operation *operation, int64_t call_count,
                        bool overlaps)
{
    char line[512], *cursor = line;
    write_track_names(writer, operation->process, operation->thread);
    writer->async_slice_count += overlaps;
    cursor = append_event_prefix(cursor, overlaps ? "b" : "X", writer, operation);
    cursor =
        append_number_member(cursor, ",\"args\":{\"rank\":", writer->profile->processes[operation->process].rank, 0);
    cursor = append_number_member(cursor, ",\"offset\":", operation->offset, 0);
    cursor = append_number_member(cursor, ",\"bytes\":", operation->size, 0);
    cursor = append_number_member(cursor, ",\"calls\":", call_count, 0);
    if (operation->flags & CALL_COLLECTIVE)
        cursor = stpcpy(cursor, ",\"collective\":true");
    if (operation->flags & CALL_FAILED)
        cursor = stpcpy(cursor, ",\"failed\":true");
    fwrite_unlocked(line, 1, cursor - line, writer->out);
    write_file_and_call_site(writer, operation->file, operation->call_site);
    cursor = stpcpy(line, "}}");
    if (overlaps)
        cursor = stpcpy(append_event_prefix(cursor, "e", writer, operation), "}");
    fwrite_unlocked(line, 1, cursor - line, writer->out);
}

static void write_operation_slices(const struct profile_operation *operations, size_t count, void *context)
{
    for (size_t i = 0; i < count; i++)
        write_slice(context, &operations[i], ABSENT, operations[i].flags & CALL_ASYNC);
}

static void write_timeline_slices(struct perfetto_writer *writer)
{
    for (size_t i = 0; i < writer->profile->timeline_count; i++) {
        const struct profile_activity *activity = &writer->profile->timeline[i];
        struct profile_operation operation = {activity->process, activity->thread, activity->file,  activity->call_site,
                                              activity->layer,   activity->call,   activity->flags, activity->start_ns,
                                              activity->end_ns,  ABSENT,           activity->bytes};
        write_slice(writer, &operation, activity->count, true);
    }
}

// Neither a trace nor a timeline has the calls of a sampled record, which are not counted.
static void write_file_span_slices(struct perfetto_writer *writer, bool only_sampled)
{
    for (size_t i = 0; i < writer->profile->record_count; i++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
            const struct profile_record *record = &writer->profile->records[i];
            if (only_sampled && (!writer->profile->files[record->file].is_sampled ||
                                 record_get_counter(record, COUNTER_READS + direction) != ABSENT))
                continue;
            struct profile_operation operation = {
                record->process,
                0,
                record->file,
                NO_INDEX,
                record->layer,
                direction,
                .start_ns = record_get_counter(record, COUNTER_FIRST_READ_NS + direction),
                .end_ns = record_get_counter(record, COUNTER_LAST_READ_NS + direction),
                .offset = ABSENT,
                .size = record_get_counter(record, COUNTER_BYTES_READ + direction),
            };
            if (operation.start_ns != ABSENT && operation.end_ns >= operation.start_ns)
                write_slice(writer, &operation, record_get_counter(record, COUNTER_READS + direction), true);
        }
}

bool profile_write_perfetto_trace(const struct report *report, const struct profile *profile, struct error *err)
{
    AUTO_FREE uint32_t *named_thread_counts = xcalloc(profile->process_count, sizeof *named_thread_counts);
    AUTO_FREE const char **paths = xcalloc(profile->file_count, sizeof *paths);
    AUTO_FREE const char **call_sites = xcalloc(profile->call_site_count, sizeof *call_sites);
    struct perfetto_writer writer = {report->out, profile, named_thread_counts, paths, call_sites};
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,\"args\":{\"sort_index\":0}}",
          report->out);
    bool written = profile_visit_trace(profile, write_operation_slices, &writer, err);
    if (!profile->trace.visit) {
        print_notice("%s has no trace, so each slice aggregates multiple calls", profile->path);
        write_timeline_slices(&writer);
    }
    write_file_span_slices(&writer, profile->trace.visit || profile->timeline_count);
    fputs("\n]}\n", report->out);
    return written;
}
