#include "profile/sampler/classify.h"

#include "base/memory.h"

static void add_library_frame(struct profile_sample *out, enum code_library library)
{
    // printf ends in a stream's buffer, and MPI-IO in messages.
    bool is_subordinate =
        out->library == LIBRARY_STREAM || (out->library == LIBRARY_COMMUNICATION && library == LIBRARY_MPIIO);
    if (library && (!out->library || is_subordinate))
        out->library = library;
    out->outer_library = library ?: out->outer_library;
}

// Returns false once it has reached the user's code: a library that called back into that is not at work.
static bool scan_library_frames(const struct sample_set *set, const struct frame_facts *facts, uint32_t stack,
                                bool stops_at_interpreter, struct profile_sample *out)
{
    bool is_in_call = false;
    for (uint32_t node = stack; node != EMPTY_STACK; node = set->nodes[node].caller) {
        struct frame_facts frame = facts[set->nodes[node].frame];
        if (frame.owner == OWNER_USER && !stops_at_interpreter)
            return false;
        if (frame.owner == OWNER_INTERPRETER)
            break;
        is_in_call |= frame.is_recorder;
        if (is_in_call && frame.library == LIBRARY_TEXT) // the formatter has finished, and is writing its output
            frame.library = LIBRARY_STREAM;
        add_library_frame(out, frame.needs_callee && node == stack ? LIBRARY_NONE : frame.library);
    }
    return true;
}

// A forked worker inherits the frames of the call that started it, and a module that is being imported may run the
// whole program. A loader, though, calls the user's own dataset.
static uint8_t find_contexts(const struct sample_set *set, const struct frame_facts *facts, uint32_t stack)
{
    uint8_t contexts = 0, ignored = 0;
    for (uint32_t node = stack; node != EMPTY_STACK && !(contexts & CONTEXT_LOADER_WORKER);
         node = set->nodes[node].caller) {
        struct frame_facts frame = facts[set->nodes[node].frame];
        contexts |= frame.contexts & ~ignored;
        ignored |= frame.owner == OWNER_USER ? CONTEXT_IMPORT : 0;
    }
    return contexts & CONTEXT_LOADER_WORKER ? contexts & ~CONTEXT_LOADER : contexts;
}

static enum time_category find_activity(const struct thread_sample *sample, const struct profile_sample *out)
{
    bool is_in_gpu_runtime = out->library == LIBRARY_GPU || out->outer_library == LIBRARY_GPU;
    bool is_communicating = out->library == LIBRARY_COMMUNICATION || out->outer_library == LIBRARY_COMMUNICATION;
    if (sample->state == THREAD_IN_PAGE_FAULT)
        return TIME_PAGE_FAULT;
    if (out->library == LIBRARY_MPIIO || out->outer_library == LIBRARY_CUFILE ||
        (sample->state == THREAD_IN_FILE_CALL && !(is_communicating && !sample->path)))
        return TIME_IO;
    if (is_communicating)
        return TIME_COMMUNICATION_WAIT;
    if (is_in_gpu_runtime)
        return TIME_GPU_WAIT;
    if (sample->state != THREAD_RUNNING)
        return TIME_OTHER_WAIT;
    return out->library ? TIME_IO_LIBRARY : TIME_COMPUTE;
}

void sample_classify_activity(const struct sample_set *set, const struct frame_facts *facts,
                              const struct thread_sample *sample, struct profile_sample *out)
{
    bool has_python_stack = sample->python_stack != EMPTY_STACK;
    out->contexts = find_contexts(set, facts, sample->python_stack);
    if (!(out->contexts & CONTEXT_IMPORT) &&
        scan_library_frames(set, facts, sample->native_stack, has_python_stack, out))
        scan_library_frames(set, facts, sample->python_stack, false, out);
    out->activity = find_activity(sample, out);
    out->call = sample->state == THREAD_IN_FILE_CALL ? sample->call : CALL_OTHER;
    out->is_recorded = !(set->processes[set->threads[sample->thread].process].flags & SAMPLED_UNRECORDED);
}

void samples_classify_text_lines(struct profile_sample *samples, size_t count, size_t call_site_count)
{
    constexpr double MIN_TEXT_FRACTION = 0.2;
    AUTO_FREE struct line_times {
        double text_ns, cpu_ns;
    } *lines = xcalloc(call_site_count + 1, sizeof *lines);
    for (struct profile_sample *sample = samples; sample < samples + count; sample++) {
        if (!sample->is_on_cpu || sample->call_site == NO_INDEX)
            continue;
        lines[sample->call_site].cpu_ns += (double)sample->ns;
        lines[sample->call_site].text_ns += sample->library == LIBRARY_TEXT ? (double)sample->ns : 0;
    }
    for (struct profile_sample *sample = samples; sample < samples + count; sample++) {
        const struct line_times *line = &lines[sample->call_site == NO_INDEX ? call_site_count : sample->call_site];
        if (sample->activity == TIME_COMPUTE && !sample->contexts && line->text_ns > MIN_TEXT_FRACTION * line->cpu_ns) {
            sample->activity = TIME_IO_LIBRARY;
            sample->library = LIBRARY_TEXT;
        }
    }
}
