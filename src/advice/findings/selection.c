#include "advice/findings/selection.h"

#include <math.h>

static struct timeline_load *sum_loads_by_timeline(const struct access_analysis *analysis,
                                                   const struct stream_selection *selection)
{
    struct timeline_load *sums = xcalloc(analysis->timelines.count, sizeof *sums);
    for (size_t i = 0; i < selection->stream_count; i++)
        for (const struct timeline_load *part = selection->streams[i]->timeline_loads; part; part = part->hh.next) {
            struct timeline_load *sum = &sums[part->timeline];
            if (sum->load.call_count == 0)
                *sum = (struct timeline_load){part->timeline, part->process, part->thread};
            io_load_add(&sum->load, &part->load);
        }
    return sums;
}

static void find_slowest_timeline(const struct access_analysis *analysis, struct stream_selection *selection)
{
    AUTO_FREE struct timeline_load *sums = sum_loads_by_timeline(analysis, selection);
    double timeline_count = 0;
    for (size_t timeline = TIMELINE_ALL_RANKS + 1; timeline < analysis->timelines.count; timeline++) {
        timeline_count += sums[timeline].load.call_count > 0;
        selection->max_timeline_bytes = fmax(selection->max_timeline_bytes, sums[timeline].load.bytes);
        if (sums[timeline].load.seconds > selection->slowest.load.seconds)
            selection->slowest = sums[timeline];
    }
    io_load_add(&selection->slowest.load, &sums[TIMELINE_ALL_RANKS].load);
    selection->max_timeline_bytes += sums[TIMELINE_ALL_RANKS].load.bytes;
    selection->timeline_count = fmax(selection->timeline_count, timeline_count);

    // Darshan sums the times of a process's threads, which can exceed the run time.
    double *seconds = &selection->slowest.load.seconds;
    *seconds = fmin(*seconds, analysis->run_seconds);
}

static void add_stream(struct stream_selection *selection, struct call_stream *stream)
{
    *APPEND(selection->streams, selection->stream_count) = stream;
    io_load_add(&selection->load, &stream->load);
    selection->timeline_count = fmax(selection->timeline_count, stream->aggregated_rank_count);
    selection->start = fmin(selection->start, stream->start);
    selection->end = fmax(selection->end, stream->end);
    file_scope_merge(&selection->file_scope, &stream->file_scope);
}

static double count_selected_files(const struct access_analysis *analysis, const struct stream_selection *selection)
{
    if (!selection->file_scope.multiple_files && !selection->file_scope.file->rolled_up)
        return 1;
    AUTO_FREE bool *counted = xcalloc(HASH_COUNT(analysis->groups.table), sizeof *counted);
    double file_count = 0;
    for (size_t i = 0; i < selection->stream_count; i++) {
        const struct file_group *group = selection->streams[i]->group;
        file_count += counted[group->index] ? 0 : group->file_count;
        counted[group->index] = true;
    }
    return file_count;
}

static struct stream_selection finalize_selection(const struct access_analysis *analysis,
                                                  struct stream_selection selection)
{
    if (selection.stream_count == 0)
        return selection;
    find_slowest_timeline(analysis, &selection);
    selection.file_count = count_selected_files(analysis, &selection);
    return selection;
}

static struct stream_selection collect_matching_streams(const struct call_stream *seed, stream_predicate *predicate,
                                                        bool include_claimed)
{
    struct stream_selection selection = {.start = INFINITY};
    for_each_stream(seed->analysis, stream)
        if ((include_claimed || !stream->claimed) && predicate(stream, seed))
            add_stream(&selection, stream);
    return finalize_selection(seed->analysis, selection);
}

struct stream_selection selection_filter_unclaimed(const struct access_analysis *analysis, stream_filter *filter,
                                                   const void *context)
{
    struct stream_selection selection = {.start = INFINITY};
    for_each_stream(analysis, stream)
        if (!stream->claimed && filter(stream, context))
            add_stream(&selection, stream);
    return finalize_selection(analysis, selection);
}

struct stream_selection selection_collect_unclaimed(const struct call_stream *seed, stream_predicate *predicate)
{
    return collect_matching_streams(seed, predicate, false);
}

struct stream_selection selection_collect_all(const struct call_stream *seed, stream_predicate *predicate)
{
    return collect_matching_streams(seed, predicate, true);
}

void selection_free(struct stream_selection *selection)
{
    free(selection->streams);
}

struct io_load selection_sum_load(const struct stream_selection *selection, enum profile_call_type call)
{
    struct io_load load = {};
    for (size_t i = 0; i < selection->stream_count; i++)
        if (selection->streams[i]->call == call)
            io_load_add(&load, &selection->streams[i]->load);
    return load;
}

const struct call_stream *selection_find_dominant_stream(const struct stream_selection *selection,
                                                         enum profile_call_type call)
{
    for (size_t i = 0; i < selection->stream_count; i++)
        if (selection->streams[i]->call == call)
            return selection->streams[i];
    return nullptr;
}

struct io_load *selection_sum_by_rank(const struct access_analysis *analysis, const struct stream_selection *selection)
{
    AUTO_FREE struct timeline_load *sums = sum_loads_by_timeline(analysis, selection);
    struct io_load *rank_loads = xcalloc(analysis->profile->rank_count, sizeof *rank_loads);
    for (size_t timeline = TIMELINE_ALL_RANKS + 1; timeline < analysis->timelines.count; timeline++) {
        struct io_load *rank_load = &rank_loads[analysis->timelines.ranks[timeline]];
        double max_seconds = fmax(rank_load->seconds, sums[timeline].load.seconds);
        io_load_add(rank_load, &sums[timeline].load);
        rank_load->seconds = max_seconds;
    }
    return rank_loads;
}

bool stream_has_same_files(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream->group == seed->group && stream_is_nested(stream) == stream_is_nested(seed);
}

bool stream_is_transfer_on_same_files(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream_has_same_files(stream, seed) && stream->call <= CALL_SYNC;
}

bool stream_is_sync_on_same_files(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream_has_same_files(stream, seed) && stream->call == CALL_SYNC;
}

bool stream_has_same_pattern(const struct call_stream *stream, const struct call_stream *seed)
{
    bool same_calls = stream->group == seed->group && stream->call_site == seed->call_site &&
                      stream->layer == seed->layer && stream->call == seed->call && stream->flags == seed->flags;
    bool both_small = stream->size_class <= SIZE_CLASS_SMALL && seed->size_class <= SIZE_CLASS_SMALL;
    bool is_minor = stream->load.call_count < seed->load.call_count / 8;
    return same_calls && (stream->size_class == seed->size_class || both_small) &&
           (stream->order == seed->order || is_minor || seed->size_class == SIZE_CLASS_LARGE);
}

// Without call sites, streams are matched by direction. Data sieving also issues reads within a write.
bool stream_is_nested_in(const struct call_stream *stream, const struct call_stream *seed)
{
    bool is_data_sieving =
        stream->call == CALL_READ && seed->call == CALL_WRITE && stream->end >= seed->start && stream->end <= seed->end;
    return stream_is_nested(stream) && stream->layer < seed->layer && stream->group == seed->group &&
           stream->call_site == seed->call_site && (stream->call_site || stream->call == seed->call || is_data_sieving);
}

bool stream_is_kernel_transfer_of(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream_is_nested_in(stream, seed) && layer_is_kernel_level(stream->layer) && stream->call <= CALL_WRITE;
}

bool selection_has_file_group(const struct stream_selection *selection, const struct file_group *group)
{
    for (size_t i = 0; i < selection->stream_count; i++)
        if (selection->streams[i]->group == group)
            return true;
    return false;
}
