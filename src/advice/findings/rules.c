#include "advice/findings/rules.h"

constexpr int MAX_RANKS_PER_NODE = 128;

bool rule_is_storage_bound(const struct call_stream *stream)
{
    const double min_device_latency = 100e-6, cache_bandwidth = 500 * MIB;
    const struct file_group *group = stream->group;
    if (stream->call > CALL_WRITE)
        return stream->call == CALL_SYNC;
    if (group->direct || (group->write_through && stream->call == CALL_WRITE))
        return true;
    double typical_seconds = group->median_seconds[stream->call] ?: stream->load.seconds / stream->load.call_count;
    return typical_seconds >= min_device_latency + io_load_get_mean_size(&stream->load) / cache_bandwidth;
}

void rule_attribute_time(struct finding *finding, stream_predicate *predicate)
{
    finding->calls = selection_collect_unclaimed(finding->dominant_stream, predicate);
    finding->seconds = finding->calls.slowest.load.seconds;
}

bool rule_attribute_samples(struct finding *finding, sample_predicate *predicate, const void *context)
{
    samples_free_selection(&finding->samples);
    finding->samples = samples_select_unclaimed(finding->analysis, predicate, context);
    const struct sample_selection *samples = &finding->samples;
    finding->seconds = samples->seconds;
    finding->start = samples->start;
    finding->end = samples->end;
    finding->path = samples->path;
    finding->call_site = sample_get_call_site(finding->analysis, samples->dominant);
    if (samples->dominant)
        finding->program = finding->analysis->programs[samples->dominant->process];
    return samples->seconds > 0;
}

void rule_attach_calls(struct finding *finding, stream_filter *filter, const void *context)
{
    finding->calls = selection_filter_unclaimed(finding->analysis, filter, context);
    finding->dominant_stream = finding->calls.stream_count ? finding->calls.streams[0] : nullptr;
}

const char *rule_describe_calls(const struct call_stream *dominant, struct io_load load)
{
    return text_intern_format("%s %s took %s%s each", format_count(load.call_count).text,
                              stream_describe_pattern(dominant), dominant->estimated ? "about " : "",
                              format_seconds(load.seconds / fmax(load.call_count, 1)).text);
}

// Darshan counts stdio library calls, which libc buffers into larger requests, so they are excluded.
bool rule_has_many_requests(const struct call_stream *seed)
{
    return stream_transfers_data(seed) && seed->load.call_count >= MIN_REQUEST_COUNT &&
           !(seed->layer == LAYER_STDIO && seed->analysis->profile->stdio_library_calls);
}

// A few cached calls block on readahead or writeback, and would at any request size.
double rule_estimate_unblocked_fraction(const struct call_stream *dominant, struct io_load load)
{
    double median = dominant->group->median_seconds[dominant->call];
    bool known = median > 0 && layer_is_kernel_level(dominant->layer) && !rule_is_storage_bound(dominant);
    return known ? fmin(1, 2 * median * load.call_count / load.seconds) : 1;
}

// A mean above 1 s per call indicates waiting for the peer of a named pipe, not for a file system.
bool rule_is_likely_pipe_wait(const struct stream_selection *calls)
{
    return calls->load.seconds > calls->load.call_count;
}

// Darshan records host names only in DXT; without them, the rank count decides.
bool rule_has_multiple_hosts(const struct profile *profile)
{
    const char *first_host = nullptr;
    for (size_t i = 0; i < profile->process_count; i++) {
        const char *host = profile->processes[i].host;
        if (first_host && host && strcmp(first_host, host) != 0)
            return true;
        first_host = first_host ?: host;
    }
    return !first_host && profile->rank_count > MAX_RANKS_PER_NODE;
}
