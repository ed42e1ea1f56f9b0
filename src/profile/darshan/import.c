#include "profile/darshan/import.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/darshan/importer.h"
#include "profile/darshan/open_log.h"
#include "profile/darshan/records.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

constexpr int MAX_BINS = 2 * DARSHAN_SIZE_BINS + 2 * DARSHAN_COMMON_VALUES;

// Splits "FILE:OBJECT". Either part may contain colons, so the file's name record is used if it exists.
static void resolve_object_name(struct darshan_importer *importer, const struct darshan_record *source,
                                struct profile_record *record)
{
    const char *name = darshan_get_record_name(importer->log, source->key.id) ?: "";
    const char *file = darshan_get_record_name(importer->log, source->values[0].integer) ?: "";
    size_t length = strlen(file);
    bool has_file_prefix = length && strlen(name) > length && !strncmp(name, file, length) && name[length] == ':';
    const char *colon = has_file_prefix ? name + length : strstr(name, ":/") ?: strrchr(name, ':');
    if (!colon) {
        record->file = darshan_import_file(importer, source->key.id);
        return;
    }
    AUTO_FREE char *path = xasprintf("%.*s", (int)(colon - name), name);
    record->file = profile_add_file(importer->profile, path);
    record->object = colon + 1;
}

static int64_t convert_column_value(const struct darshan_column *column, union darshan_value value,
                                    struct darshan_import_base base)
{
    switch (column->type) {
    case COLUMN_LAST_BYTE:
        return value.integer < 0 ? ABSENT : counter_add_values(value.integer, 1);
    case COLUMN_SECONDS:
        return darshan_convert_to_ns(value.real);
    case COLUMN_TIMESTAMP:
        return darshan_convert_to_ns(value.real) > 0 ? base.start_ns + darshan_convert_to_ns(value.real) : ABSENT;
    default:
        return value.integer;
    }
}

static struct profile_counters convert_record_counters(const struct darshan_module *module,
                                                       const struct darshan_record *source,
                                                       struct darshan_import_base base)
{
    struct profile_counters counters = counters_create_absent();
    for (int i = 0; i < module->column_count; i++) {
        const struct darshan_column *column = &module->columns[i];
        if (column->counted_in_opens && source->values[i].integer > 0 && counters.values[COUNTER_OPENS] > 0)
            counters.values[COUNTER_OPENS] = MAX(counters.values[COUNTER_OPENS] - source->values[i].integer, 0);
        if (column->counter == COUNTER_COUNT)
            continue;
        int64_t value = convert_column_value(column, source->values[i], base);
        counters_merge_value(&counters, column->counter, value);
        if (column->subset_counter)
            counters_merge_value(&counters, column->subset_counter, value);
    }
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        if (counters.values[COUNTER_BYTES_READ + direction] == 0 &&
            counters.values[COUNTER_READ_EXTENT + direction] == 1)
            counters.values[COUNTER_READ_EXTENT + direction] = 0;
    return counters;
}

static int convert_record_bins(const struct darshan_module *module, const struct darshan_record *source,
                               struct profile_bin bins[MAX_BINS])
{
    int64_t series[SERIES_COUNT][DARSHAN_SIZE_BINS] = {};
    for (int i = 0; i < module->column_count; i++)
        series[module->columns[i].series][module->columns[i].slot] = source->values[i].integer;

    int count = 0;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        for (int i = 0; i < DARSHAN_SIZE_BINS; i++)
            if (series[SERIES_READ_SIZES + direction][i] > 0)
                bins[count++] =
                    (struct profile_bin){BIN_READ_SIZE + direction, i ? darshan_size_bin_limits[i - 1] + 1 : 0,
                                         darshan_size_bin_limits[i], series[SERIES_READ_SIZES + direction][i]};
    for (int is_stride = 0; is_stride < 2; is_stride++) {
        const int64_t *values = series[is_stride ? SERIES_COMMON_STRIDES : SERIES_COMMON_SIZES];
        const int64_t *counts = series[is_stride ? SERIES_COMMON_STRIDE_COUNTS : SERIES_COMMON_SIZE_COUNTS];
        for (int i = 0; i < DARSHAN_COMMON_VALUES; i++)
            if (values[i] > 0 && counts[i] > 0)
                bins[count++] = (struct profile_bin){is_stride ? BIN_COMMON_STRIDE : BIN_COMMON_SIZE, values[i],
                                                     values[i], counts[i]};
    }
    return count;
}

// The fastest-rank and slowest-rank counters are defined only in a record that aggregates several ranks.
static void map_record_ranks(const struct darshan_importer *importer, int64_t rank, struct profile_record *record,
                             struct profile_counters *counters)
{
    int64_t rank_count = importer->log->job.rank_count;
    record->process = importer->base.first_process + MAX(rank, 0);
    record->process_count = rank == DARSHAN_SHARED_RANK ? rank_count : 1;
    if (record->process_count == 1)
        for (enum profile_counter counter = COUNTER_FASTEST_RANK; counter <= COUNTER_SLOWEST_RANK_BYTES; counter++)
            counters->values[counter] = ABSENT;
    int64_t *const extremes[] = {&counters->values[COUNTER_FASTEST_RANK], &counters->values[COUNTER_SLOWEST_RANK]};
    for (size_t i = 0; i < COUNT_OF(extremes); i++)
        *extremes[i] = *extremes[i] >= 0 && *extremes[i] < rank_count ? *extremes[i] + record->process : ABSENT;
}

// Darshan records a named pipe as a file, and the wait for its peer as the time of an open. An overloaded metadata
// server may also take seconds, so such a wait alone is not enough.
static bool is_likely_named_pipe(const char *path, const struct profile_counters *counters)
{
    const int64_t *values = counters->values;
    double open_count = (double)values[COUNTER_OPENS];
    if (open_count <= 0 || values[COUNTER_SEEKS] > 0 || values[COUNTER_SYNCS] > 0 || values[COUNTER_MAPS] > 0)
        return false;
    double open_seconds = counter_convert_to_seconds(values[COUNTER_META_NS]) / open_count;
    if (!fnmatch("?(*[^a-z])@(pipe|fifo)?([^a-z]*)", basename(path), FNM_EXTMATCH | FNM_CASEFOLD))
        return open_seconds > 0.1;
    return open_seconds > 60 &&
           (double)MAX(values[COUNTER_BYTES_READ], values[COUNTER_BYTES_WRITTEN]) < open_count * PIPE_BUF;
}

static void exclude_pipe_wait(struct profile *profile, uint32_t file, struct profile_counters *counters)
{
    profile->files[file].is_system = true;
    counters->values[COUNTER_META_NS] = counters->values[COUNTER_READ_NS] = counters->values[COUNTER_WRITE_NS] = ABSENT;
    profile_add_note(profile, "Some files behave like named pipes, which Darshan records as files. They are listed as "
                              "system files, and the waits for their peers do not count as I/O time.");
}

static void import_record(struct darshan_importer *importer, const struct darshan_module *module,
                          const struct darshan_record *source)
{
    struct profile_bin bins[MAX_BINS];
    struct profile_record record = {.layer = module->layer, .bins = bins};
    record.bin_count = convert_record_bins(module, source, bins);
    if (module->has_object_names)
        resolve_object_name(importer, source, &record);
    else
        record.file = darshan_import_file(importer, source->key.id);
    struct profile_counters counters = convert_record_counters(module, source, importer->base);
    map_record_ranks(importer, source->key.rank, &record, &counters);
    if (layer_is_kernel_level(module->layer) && record.process_count == 1 &&
        is_likely_named_pipe(importer->profile->files[record.file].path, &counters))
        exclude_pipe_wait(importer->profile, record.file, &counters);
    profile_add_record(importer->profile, record, &counters);
    importer->log->memory_used +=
        sizeof record + sizeof counters + record.bin_count * sizeof *bins + strlen(record.object ?: "");
}

[[nodiscard]] static bool import_counters(struct darshan_importer *importer, enum darshan_module_id module)
{
    struct darshan_cursor cursor = darshan_open_cursor(importer->log, module, importer->err);
    for (struct darshan_record record; darshan_read_record(&cursor, &record);)
        import_record(importer, cursor.module, &record);
    if (cursor.skipped_count)
        profile_add_note(importer->profile, "Files opened with fopen are left out, as darshan-parser leaves them out: "
                                            "Darshan 3.0 mixed their stdio and POSIX counts.");
    return darshan_close_cursor(&cursor);
}

// The last component of a progressive layout is the one that holds the bulk of a large file.
static void import_layout(struct darshan_importer *importer, const struct darshan_layout *layout)
{
    struct profile *profile = importer->profile;
    if (!layout->component_count)
        return;
    const struct darshan_component *last = &layout->components[layout->component_count - 1];
    uint32_t file = darshan_import_file(importer, layout->key.id);
    if (profile->files[file].striping || last->stripe_size <= 0 || !last->stripe_count)
        return;
    size_t size = last->stripe_count * sizeof *layout->targets;
    const int64_t *targets = layout->targets + layout->target_count - last->stripe_count;
    struct profile_striping striping = {last->stripe_size, last->stripe_count,
                                        profile_copy_bytes(profile, targets, size)};
    profile->files[file].striping = profile_copy_bytes(profile, &striping, sizeof striping);
    importer->log->memory_used += size + sizeof striping + sizeof *profile->files;
}

[[nodiscard]] static bool import_layouts(struct darshan_importer *importer)
{
    struct darshan_cursor cursor = darshan_open_cursor(importer->log, DARSHAN_LUSTRE, importer->err);
    for (struct darshan_layout layout; darshan_read_layout(&cursor, &layout);)
        import_layout(importer, &layout);
    return darshan_close_cursor(&cursor);
}

static void import_heatmap(struct darshan_importer *importer, const struct darshan_heatmap *heatmap,
                           const int64_t *const bytes[DIRECTION_COUNT])
{
    struct profile *profile = importer->profile;
    const struct darshan_heatmap_name *name_entry = darshan_heatmap_names;
    while (name_entry->name && name_entry->id != heatmap->key.id)
        name_entry++;
    int64_t bin_ns = darshan_convert_to_ns(heatmap->bin_seconds);
    if (!name_entry->name || bin_ns <= 0 || darshan_convert_to_ns(heatmap->bin_seconds * heatmap->bin_count) < 0)
        return;
    size_t previous_count = profile->timeline_count;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        for (int64_t i = 0; i < heatmap->bin_count; i++)
            if (bytes[direction][i] > 0)
                *APPEND(profile->timeline, profile->timeline_count) = (struct profile_activity){
                    .process = importer->base.first_process + MAX(heatmap->key.rank, 0),
                    .file = NO_INDEX,
                    .call_site = NO_INDEX,
                    .layer = name_entry->layer,
                    .call = direction,
                    .start_ns = importer->base.start_ns + i * bin_ns,
                    .end_ns = importer->base.start_ns + (i + 1) * bin_ns,
                    .bytes = bytes[direction][i],
                    .count = ABSENT,
                    .ns = ABSENT,
                    .strided_count = ABSENT,
                    .random_count = ABSENT,
                };
    importer->log->memory_used += (profile->timeline_count - previous_count) * sizeof *profile->timeline;
}

[[nodiscard]] static bool import_heatmaps(struct darshan_importer *importer)
{
    struct darshan_cursor cursor = darshan_open_cursor(importer->log, DARSHAN_HEATMAP, importer->err);
    const int64_t *bytes[DIRECTION_COUNT];
    for (struct darshan_heatmap heatmap; darshan_read_heatmap(&cursor, &heatmap, bytes);)
        import_heatmap(importer, &heatmap, bytes);
    return darshan_close_cursor(&cursor);
}

// DXT is more detailed than a heat map, but may be truncated or cover only some files. For each layer, the timeline
// keeps the source that recorded more bytes.
[[nodiscard]] static bool import_timeline(struct darshan_importer *importer)
{
    struct profile *profile = importer->profile;
    size_t first = profile->timeline_count, kept_count = first;
    if (!darshan_import_traces(importer) || !import_heatmaps(importer))
        return false;
    int64_t trace_bytes[LAYER_COUNT] = {}, heatmap_bytes[LAYER_COUNT] = {};
    for (size_t i = first; i < profile->timeline_count; i++) {
        const struct profile_activity *activity = &profile->timeline[i];
        int64_t *sum = &(activity->file == NO_INDEX ? heatmap_bytes : trace_bytes)[activity->layer];
        *sum = counter_add_values(*sum, activity->bytes);
    }
    for (size_t i = first; i < profile->timeline_count; i++) {
        const struct profile_activity *activity = &profile->timeline[i];
        if ((activity->file == NO_INDEX) == (heatmap_bytes[activity->layer] > trace_bytes[activity->layer]))
            profile->timeline[kept_count++] = *activity;
    }
    profile->timeline_count = kept_count;
    return true;
}

static void add_missing_data_notes(struct profile *profile, const struct darshan_log *log)
{
    for (int module = 0; module < DARSHAN_SLOT_COUNT; module++) {
        const char *name = darshan_get_module_name(module);
        if (darshan_is_module_partial(log, module)) {
            profile->incomplete = true;
            profile_add_note(profile, "Darshan's %s module ran out of memory, and lost what came after.", name);
        }
        if (darshan_has_module(log, module) && (module >= DARSHAN_MODULE_COUNT || !darshan_modules[module].version))
            profile_add_note(profile, "Darshan's %s module is skipped.", name);
    }
    if (log->format == 320)
        profile_add_note(profile, "Darshan 3.2.0 wrote this log, and may have corrupted some counters.");
}

// The memory-mapped log of a killed job has no end time; its latest timestamp is used instead.
static int64_t compute_run_ns(struct darshan_importer *importer, size_t first_record)
{
    struct profile *profile = importer->profile;
    if (importer->log->job.end >= importer->log->job.start)
        return counter_clamp_to_zero(darshan_convert_to_ns(darshan_get_run_seconds(importer->log)));
    profile->incomplete = true;
    profile_add_note(profile, "The log has no end time: the job was killed, or is still running.");
    struct profile_counters sum = counters_create_absent();
    for (size_t i = first_record; i < profile->record_count; i++)
        record_merge_counters(&profile->records[i], &sum);
    int64_t last = MAX(sum.values[COUNTER_LAST_READ_NS], sum.values[COUNTER_LAST_WRITE_NS]);
    return counter_clamp_to_zero(MAX(last, sum.values[COUNTER_LAST_CLOSE_NS]) - importer->base.start_ns);
}

static void import_job(struct darshan_importer *importer)
{
    struct profile *profile = importer->profile;
    const struct darshan_log *log = importer->log;
    const char *command = *log->command ? profile_copy_string(profile, log->command) : nullptr;
    if (!profile->process_count) {
        profile->origin = text_intern_format("Darshan log %s", log->header.version);
        profile->command = command;
        profile->job_id = MAX(log->job.id, ABSENT);
        profile->uid = MAX(log->job.uid, ABSENT);
        profile->start_time = (struct timespec){log->job.start, log->job.start_ns};
        profile->stdio_library_calls = true;
    }
    importer->base.first_process = profile->process_count;
    importer->base.start_ns = counter_clamp_to_zero((log->job.start - profile->start_time.tv_sec) * (int64_t)NS_PER_S +
                                                    log->job.start_ns - profile->start_time.tv_nsec);
    for (int64_t rank = 0; rank < log->job.rank_count; rank++)
        profile_add_process(profile, profile->process_count)->command = command;
    for (size_t i = 0; i < log->mount_count; i++)
        profile_add_mount(profile, log->mounts[i].path, log->mounts[i].type);
    add_missing_data_notes(profile, log);
}

// Darshan sums the times of a process's threads, and does not record how many there were.
static void note_concurrent_threads(const struct darshan_importer *importer, size_t first_record, int64_t run_ns)
{
    struct profile *profile = importer->profile;
    AUTO_FREE int64_t *process_ns = xcalloc(importer->log->job.rank_count + 1, sizeof *process_ns);
    for (size_t i = first_record; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        int64_t *ns = &process_ns[record->process - importer->base.first_process];
        if (record->process_count == 1 && layer_is_kernel_level(record->layer) &&
            (*ns = counter_add_values(*ns, record_get_total_ns(record))) - (int64_t)NS_PER_S > run_ns) {
            profile_add_note(profile, "A process's call times add up to more than the run, so its threads overlapped. "
                                      "The time that it waited for I/O may be much less than is shown.");
            return;
        }
    }
}

[[nodiscard]] static bool import_open_log(struct darshan_importer *importer)
{
    struct profile *profile = importer->profile;
    size_t first_record = profile->record_count;
    if (profile->process_count + importer->log->job.rank_count > DARSHAN_MAX_RANKS)
        return raise_usage_error(importer->err, "the combined logs exceed the limit of %d ranks", DARSHAN_MAX_RANKS);
    import_job(importer);
    for (int module = 0; module < DARSHAN_MODULE_COUNT; module++)
        if (darshan_modules[module].columns && darshan_has_module(importer->log, module) &&
            !import_counters(importer, module))
            return false;

    int64_t end_ns = importer->base.start_ns + compute_run_ns(importer, first_record);
    profile->run_ns = MAX(profile->run_ns, end_ns);
    note_concurrent_threads(importer, first_record, end_ns - importer->base.start_ns);
    for (size_t i = importer->base.first_process; i < profile->process_count; i++) {
        profile->processes[i].start_ns = importer->base.start_ns;
        profile->processes[i].end_ns = end_ns;
    }
    return import_layouts(importer) && import_timeline(importer);
}

bool darshan_import_log(struct profile *profile, const char *path, struct error *err)
{
    struct darshan_importer importer = {profile, darshan_open_log(path, err), path, .err = err};
    bool imported = importer.log && import_open_log(&importer);
    darshan_close_log(importer.log);
    return imported;
}

static bool is_darshan_log_path(const char *path, bool is_directory)
{
    return !is_directory && darshan_is_log_file(path);
}

const struct profile_reader darshan_reader = {is_darshan_log_path, darshan_import_log};
