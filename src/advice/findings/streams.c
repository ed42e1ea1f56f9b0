#include "advice/findings/streams.h"

#include "advice/findings/estimate.h"
#include "base/string_map.h"
#include "base/text.h"

#include <libgen.h>
#include <math.h>

void file_scope_merge(struct file_scope *scope, const struct file_scope *other)
{
    if (!scope->file) {
        *scope = *other;
        return;
    }
    uint32_t length = MIN(scope->prefix_length, other->prefix_length);
    if (other->file != scope->file) {
        const char *a = scope->file->path, *b = other->file->path;
        uint32_t matched_length = 0;
        while (matched_length < length && a[matched_length] && a[matched_length] == b[matched_length])
            matched_length++;
        length = matched_length;
    }
    bool multiple_files = scope->multiple_files || other->multiple_files || other->file != scope->file;
    if (other->file_seconds > scope->file_seconds)
        *scope = *other;
    scope->prefix_length = length;
    scope->multiple_files = multiple_files;
}

const char *file_scope_get_directory(const struct file_scope *scope)
{
    const struct profile_file *file = scope->file;
    if (file->rolled_up && !scope->multiple_files)
        return file->path;
    size_t length = strnlen(file->path, scope->prefix_length);
    const char *slash = memrchr(file->path, '/', length);
    return slash && slash > file->path + strspn(file->path, "/")
               ? text_intern_format("%.*s", (int)(slash - file->path), file->path)
               : file->path;
}

const char *file_get_parent_directory(const struct profile_file *file)
{
    AUTO_FREE char *copy = xstrdup(file->path);
    return text_intern(dirname(copy));
}

const char *stream_describe_pattern(const struct call_stream *stream)
{
    static const char *const orders[] = {"consecutive ", "strided ", "random "};
    static const char *const layers[LAYER_COUNT] = {
        [LAYER_MPIIO] = "MPI-IO ", [LAYER_HDF5] = "HDF5 ", [LAYER_PNETCDF] = "PnetCDF ", [LAYER_CUFILE] = "cuFile "};
    const char *layer = layers[stream->layer] ?: "";
    if (stream->call == CALL_OTHER)
        return text_intern_format("%smetadata calls", layer);
    if (!stream_transfers_data(stream))
        return text_intern_format("%s%s%s calls", stream->flags & CALL_FAILED ? "failed " : "", layer,
                                  call_type_get_name(stream->call));
    const char *qualifier = stream->flags & CALL_COLLECTIVE         ? "collective "
                            : stream->size_class < SIZE_CLASS_LARGE ? orders[stream->order]
                                                                    : "";
    return text_intern_format("%s%s%ss of %s", qualifier, layer, call_type_get_name(stream->call),
                              format_bytes(io_load_get_mean_size(&stream->load)).text);
}

static enum size_class classify_request_size(const struct profile_activity *calls)
{
    int64_t size = calls->bytes / calls->count;
    return size < 4 * KIB    ? SIZE_CLASS_TINY
           : size < 64 * KIB ? SIZE_CLASS_SMALL
           : size < MIB      ? SIZE_CLASS_MEDIUM
                             : SIZE_CLASS_LARGE;
}

// A seek on every third request already defeats readahead.
static enum access_order classify_access_order(const struct profile_activity *calls)
{
    int64_t strided = counter_clamp_to_zero(calls->strided_count), random = counter_clamp_to_zero(calls->random_count);
    if (3 * ((double)strided + (double)random) < (double)calls->count)
        return ORDER_CONSECUTIVE;
    return random > strided ? ORDER_RANDOM : ORDER_STRIDED;
}

static struct call_stream *find_or_add_stream(struct access_analysis *analysis, const struct profile_activity *calls)
{
    struct file_group *group = analysis->groups.by_file[calls->file];
    struct call_stream probe = {.group = group, .layer = calls->layer, .call = calls->call, .flags = calls->flags};
    if (calls->call_site != NO_INDEX)
        probe.call_site = &analysis->profile->call_sites[calls->call_site];
    if (calls->call <= CALL_WRITE) {
        probe.size_class = classify_request_size(calls);
        probe.order = classify_access_order(calls);
    }
    // If the source does not record nesting, all layers but the file's top layer count as nested.
    if (group->kernel_counters.values[COUNTER_NESTED_NS] == ABSENT && layer_get_group(calls->layer) != group->top_layer)
        probe.flags |= CALL_NESTED;
    return HASH_FIND_OR_ADD(analysis->streams, probe.key, .analysis = analysis, .start = INFINITY);
}

static void distribute_over_slices(struct call_stream *stream, double run_seconds, double start, double end,
                                   double seconds)
{
    double slice_seconds = fmax(run_seconds, 1e-9) / TIME_SLICE_COUNT;
    int first = (int)CLAMP(start / slice_seconds, 0, TIME_SLICE_COUNT - 1);
    int last = (int)CLAMP(end / slice_seconds, first, TIME_SLICE_COUNT - 1);
    for (int i = first; i <= last; i++) {
        double overlap = (i == last ? end : (i + 1) * slice_seconds) - (i == first ? start : i * slice_seconds);
        stream->slice_seconds[i] += (float)(first == last ? seconds : seconds * overlap / (end - start));
    }
}

struct timeline_load *stream_find_timeline_load(const struct call_stream *stream, uint32_t timeline)
{
    struct timeline_load *timeline_load;
    HASH_FIND(hh, stream->timeline_loads, &timeline, sizeof timeline, timeline_load);
    return timeline_load;
}

static struct io_load get_activity_load(const struct profile_activity *calls)
{
    return (struct io_load){(double)calls->count, (double)counter_clamp_to_zero(calls->bytes),
                            (double)calls->ns / NS_PER_S};
}

static struct call_stream *add_activity(struct access_analysis *analysis, const struct profile_activity *calls,
                                        uint32_t timeline, struct io_load timeline_increment)
{
    struct call_stream *stream = find_or_add_stream(analysis, calls);
    struct io_load load = get_activity_load(calls);
    double start = (double)calls->start_ns / NS_PER_S, end = (double)calls->end_ns / NS_PER_S;
    io_load_add(&stream->load, &load);
    stream->start = fmin(stream->start, start);
    stream->end = fmax(stream->end, end);
    distribute_over_slices(stream, analysis->run_seconds, start, end, load.seconds);
    struct file_scope scope = {&analysis->profile->files[calls->file], UINT32_MAX, .file_seconds = load.seconds};
    file_scope_merge(&stream->file_scope, &scope);

    struct timeline_load *timeline_load = stream_find_timeline_load(stream, timeline);
    if (!timeline_load) {
        timeline_load = xcalloc(1, sizeof *timeline_load);
        *timeline_load = (struct timeline_load){timeline, calls->process, calls->thread};
        HASH_ADD(hh, stream->timeline_loads, timeline, sizeof timeline, timeline_load);
    }
    io_load_add(&timeline_load->load, &timeline_increment);
    return stream;
}

// Returns the slowest rank's fraction of `total` in an aggregated record; 1 / process_count if it is not recorded.
static double get_slowest_rank_fraction(const struct profile_record *record, enum profile_counter slowest_counter,
                                        int64_t total)
{
    double fraction = total > 0 ? (double)record_get_counter(record, slowest_counter) / (double)total : 0;
    return CLAMP(fraction, 1.0 / record->process_count, 1);
}

static void add_estimated_activity(const struct profile_record *record, const struct profile_activity *calls,
                                   void *context)
{
    struct access_analysis *analysis = context;
    struct io_load load = get_activity_load(calls);
    uint32_t timeline = TIMELINE_ALL_RANKS;
    if (record->process_count == 1) {
        timeline = timelines_get_worker_index(&analysis->timelines, calls->process, 0);
    } else {
        double byte_fraction =
            get_slowest_rank_fraction(record, COUNTER_SLOWEST_RANK_BYTES, record_get_total_bytes(record));
        load = (struct io_load){
            load.call_count * byte_fraction, load.bytes * byte_fraction,
            load.seconds * get_slowest_rank_fraction(record, COUNTER_SLOWEST_RANK_NS, record_get_total_ns(record))};
    }
    struct call_stream *stream = add_activity(analysis, calls, timeline, load);
    stream->estimated = true;
    if (timeline == TIMELINE_ALL_RANKS)
        stream->aggregated_rank_count = fmax(stream->aggregated_rank_count, record->process_count);
}

static void add_traced_activity(struct access_analysis *analysis, const struct profile_activity *calls)
{
    add_activity(analysis, calls, timelines_get_worker_index(&analysis->timelines, calls->process, calls->thread),
                 get_activity_load(calls));
}

// Read and write counts of one file in one layer.
struct trace_coverage {
    double traced, counted, collective;
};

static bool is_usable_activity(const struct access_analysis *analysis, const struct profile_activity *calls)
{
    return calls->file != NO_INDEX && analysis->groups.by_file[calls->file] && calls->count > 0 && calls->ns != ABSENT;
}

// Only a timeline with call sites is complete. Darshan's covers only some layers, may be truncated, and does not
// mark collective calls.
static void add_partial_timeline(struct access_analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    AUTO_FREE struct trace_coverage(*coverage)[LAYER_COUNT] = xcalloc(profile->file_count, sizeof *coverage);
    const struct profile_activity *timeline = profile->timeline, *end = timeline + profile->timeline_count;
    const struct profile_record *records = profile->records, *records_end = records + profile->record_count;
    for (const struct profile_activity *calls = timeline; calls < end; calls++)
        if (is_usable_activity(analysis, calls))
            coverage[calls->file][calls->layer].traced += (double)calls->count;
    for (const struct profile_record *record = records; record < records_end; record++) {
        struct trace_coverage *covered = &coverage[record->file][record->layer];
        covered->counted += (double)record_sum_counters(record, COUNTER_READS, COUNTER_WRITES);
        covered->collective += (double)record_sum_counters(record, COUNTER_COLLECTIVE_READS, COUNTER_COLLECTIVE_WRITES);
    }

    for (const struct profile_record *record = records; record < records_end; record++) {
        const struct trace_coverage *covered = &coverage[record->file][record->layer];
        if (!analysis->groups.by_file[record->file])
            continue;
        if (covered->traced < 0.9 * covered->counted || covered->traced == 0)
            estimate_transfers(profile, record, add_estimated_activity, analysis);
        estimate_other_calls(profile, record, add_estimated_activity, analysis);
    }
    for (const struct profile_activity *traced = timeline; traced < end; traced++) {
        if (!is_usable_activity(analysis, traced))
            continue;
        const struct trace_coverage *covered = &coverage[traced->file][traced->layer];
        struct profile_activity calls = *traced;
        calls.flags |= covered->collective > covered->counted / 2 ? CALL_COLLECTIVE : 0;
        if (covered->traced >= 0.9 * covered->counted)
            add_traced_activity(analysis, &calls);
    }
}

static int compare_streams_by_cost(const struct call_stream *a, const struct call_stream *b)
{
    return COMPARE(b->load.seconds, a->load.seconds);
}

static double sum_cache_miss_bytes(const struct access_analysis *analysis)
{
    int64_t device_bytes = ABSENT;
    for (size_t i = 0; i < analysis->profile->process_count; i++)
        device_bytes = counter_add_values(device_bytes, analysis->profile->processes[i].device_bytes[DIRECTION_READ]);
    double direct_bytes = 0;
    for (const struct file_group *group = analysis->groups.table; group; group = group->hh.next)
        direct_bytes += group->direct ? file_group_get_counter(group, COUNTER_BYTES_READ) : 0;
    return device_bytes == ABSENT ? NAN : fmax(0, (double)device_bytes - direct_bytes);
}

static struct sample_state *create_sample_states(const struct profile *profile)
{
    struct sample_state *states = xcalloc(profile->sample_count + 1, sizeof *states);
    AUTO_STRING_MAP(paths);
    for (size_t i = 0; i < profile->sample_count; i++)
        states[i].file = profile->samples[i].path ? string_map_add_key(&paths, profile->samples[i].path) : NO_INDEX;
    AUTO_FREE uint32_t *files = xcalloc(paths.count + 1, sizeof *files);
    memset(files, 0xff, paths.count * sizeof *files);
    for (uint32_t file = 0; paths.count && file < profile->file_count; file++) {
        ptrdiff_t index = string_map_find_key(&paths, profile->files[file].path);
        if (index >= 0)
            files[index] = file;
    }
    for (size_t i = 0; i < profile->sample_count; i++)
        states[i].file = states[i].file == NO_INDEX ? NO_INDEX : files[states[i].file];
    return states;
}

void access_analysis_init(struct access_analysis *analysis, const struct profile *profile)
{
    *analysis = (struct access_analysis){profile, (double)profile->run_ns / NS_PER_S, file_groups_create(profile),
                                         timelines_create(profile)};
    analysis->cache_miss_bytes = sum_cache_miss_bytes(analysis);
    analysis->programs = program_describe_processes(profile);
    analysis->sample_states = create_sample_states(profile);
    if (profile->by_call_site_count == 0)
        add_partial_timeline(analysis);
    else
        for (size_t i = 0; i < profile->timeline_count; i++)
            if (is_usable_activity(analysis, &profile->timeline[i]))
                add_traced_activity(analysis, &profile->timeline[i]);
    HASH_SORT(analysis->streams, compare_streams_by_cost);
    for_each_stream(analysis, stream)
        if (!stream->group->dominant_call_site)
            stream->group->dominant_call_site = stream->call_site;
}

void access_analysis_free(struct access_analysis *analysis)
{
    for_each_stream(analysis, stream)
        HASH_FREE_ALL(stream->timeline_loads);
    HASH_FREE_ALL(analysis->streams);
    free(analysis->programs);
    free(analysis->sample_states);
    timelines_free(&analysis->timelines);
    file_groups_free(&analysis->groups);
}
