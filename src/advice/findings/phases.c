#include "advice/findings/phases.h"

#include <math.h>

constexpr int MAX_AUXILIARY_CALLS = 500;

// A small number of opens, syncs and other metadata calls belong to the phase of the adjacent reads and writes.
static bool is_auxiliary_stream(const struct call_stream *stream)
{
    return !stream_transfers_data(stream) && stream->load.call_count < MAX_AUXILIARY_CALLS;
}

// A loop of open, write, sync and close is one phase, whichever call dominates a given slice.
static bool is_same_phase(const struct call_stream *stream, const struct call_stream *dominant)
{
    enum access_class access_class = dominant->group->access_class;
    bool is_loop = access_class != ACCESS_CLASS_REGULAR && access_class != ACCESS_CLASS_REREAD &&
                   stream->size_class < SIZE_CLASS_LARGE && dominant->size_class < SIZE_CLASS_LARGE;
    return stream == dominant || (stream->group == dominant->group && (is_loop || is_auxiliary_stream(stream)));
}

// Returns the dominant stream of `slice`; null if I/O took at most 5% of it. Streams estimated from counters have no
// timestamps and are ignored.
static const struct call_stream *find_dominant_stream(const struct access_analysis *analysis, int slice,
                                                      const struct call_stream *current)
{
    const struct call_stream *dominant = nullptr;
    double io_seconds = 0, dominant_seconds = 0, current_phase_seconds = 0;
    for_each_stream(analysis, stream) {
        double seconds = stream_is_nested(stream) || stream->estimated ? 0 : stream->slice_seconds[slice];
        io_seconds += seconds;
        current_phase_seconds += current && is_same_phase(stream, current) ? seconds : 0;
        if (seconds > dominant_seconds && !is_auxiliary_stream(stream)) {
            dominant = stream;
            dominant_seconds = seconds;
        }
    }
    if (io_seconds <= analysis->run_seconds / TIME_SLICE_COUNT / 20)
        return nullptr;
    // A new phase starts as soon as only auxiliary streams of the current one remain.
    bool continues =
        current && (dominant ? is_same_phase(dominant, current) ||
                                   (current->slice_seconds[slice] > 0 && current_phase_seconds > dominant_seconds)
                             : current_phase_seconds > 0);
    return continues ? current : dominant;
}

static struct io_phase build_phase(const struct call_stream *dominant, int first_slice, int last_slice)
{
    const struct access_analysis *analysis = dominant->analysis;
    double slice_seconds = analysis->run_seconds / TIME_SLICE_COUNT, start = INFINITY, end = 0, seconds = 0;
    const struct call_stream *costliest = nullptr;
    for_each_stream(analysis, stream) {
        if (stream_is_nested(stream) || !is_same_phase(stream, dominant))
            continue;
        costliest = costliest || is_auxiliary_stream(stream) ? costliest : stream;
        start = is_auxiliary_stream(stream) ? start : fmin(start, stream->start);
        end = fmax(end, stream->end);
        for (int slice = first_slice; slice <= last_slice; slice++)
            seconds += stream->slice_seconds[slice];
    }
    dominant = costliest ?: dominant;
    return (struct io_phase){
        fmax(start, first_slice * slice_seconds),
        fmin(end, (last_slice + 1) * slice_seconds),
        seconds,
        stream_describe_pattern(dominant),
        dominant->file_scope.multiple_files ? file_scope_get_directory(&dominant->file_scope)
                                            : dominant->file_scope.file->path,
        dominant->call_site,
    };
}

struct io_phase *phases_split_run(const struct access_analysis *analysis, size_t *count)
{
    struct io_phase *phases = nullptr;
    const struct call_stream *current = nullptr;
    *count = 0;
    for (int slice = 0, first_slice = 0, last_slice = 0; slice <= TIME_SLICE_COUNT; slice++) {
        const struct call_stream *dominant =
            slice < TIME_SLICE_COUNT ? find_dominant_stream(analysis, slice, current) : nullptr;
        if (current && (slice == TIME_SLICE_COUNT || (dominant && !is_same_phase(dominant, current)))) {
            *APPEND(phases, *count) = build_phase(current, first_slice, last_slice);
            current = nullptr;
        }
        if (dominant && !current) {
            current = dominant;
            first_slice = slice;
        }
        last_slice = dominant ? slice : last_slice;
    }
    return phases;
}
