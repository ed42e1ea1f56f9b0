#include "advice/findings/call_samples.h"

bool finding_has_call_sample(const struct finding *finding, const struct profile_sample *sample)
{
    if (sample->activity != TIME_IO)
        return false;
    const struct file_group *group = sample_get_file_group(finding->analysis, sample);
    double start = (double)sample->start_ns / NS_PER_S, end = start + (double)sample->ns / NS_PER_S;
    for (size_t i = 0; i < finding->calls.stream_count; i++) {
        const struct call_stream *stream = finding->calls.streams[i];
        bool is_same_call = stream->call == sample->call || !layer_is_kernel_level(stream->layer);
        if (is_same_call && (!group || stream->group == group) && start <= stream->end && end >= stream->start)
            return true;
    }
    return false;
}

static bool is_selected_call(const struct profile_sample *sample, const void *finding)
{
    return finding_has_call_sample(finding, sample);
}

struct sample_selection finding_select_call_samples(const struct finding *finding)
{
    return samples_select_all(finding->analysis, is_selected_call, finding);
}

// Stacks of blocked threads are incomplete, so a majority is not required.
bool samples_have_caller(const struct sample_selection *samples, const char *pattern)
{
    double seconds = 0;
    for (size_t i = 0; i < samples->count; i++)
        if (stack_find_function(samples->items[i]->native_stack, pattern))
            seconds += (double)samples->items[i]->ns / NS_PER_S;
    return seconds > samples->thread_seconds / 5;
}
