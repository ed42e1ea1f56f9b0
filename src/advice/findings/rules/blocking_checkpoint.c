// The rule for a computation that stops for each of its checkpoints.
#include "advice/findings/rules.h"
#include "advice/whatif/sampled_designs.h"

#include <fnmatch.h>

static bool has_checkpoint_name(const char *name)
{
    static const char *const patterns[] = {"*checkpoint*", "*ckpt*",   "*chkpt*", "*restart*", "*save_state*",
                                           "*save_model*", "*state.*", "*.pt",    "*.pth",     "*.safetensors"};
    for (size_t i = 0; name && i < COUNT_OF(patterns); i++)
        if (!fnmatch(patterns[i], name, FNM_CASEFOLD))
            return true;
    return false;
}

static bool is_output_work(const struct profile_sample *sample)
{
    return sample->critical_ns && !(sample->contexts & (CONTEXT_IMPORT | CONTEXT_LOADER)) &&
           (sample->contexts & CONTEXT_CHECKPOINT || sample->activity == TIME_IO_LIBRARY ||
            (sample->activity == TIME_IO && sample->call != CALL_READ));
}

static bool is_named_checkpoint_work(const struct profile_sample *sample, const void *analysis)
{
    const struct profile_call_site *site = sample_get_call_site(analysis, sample);
    return is_output_work(sample) &&
           (sample->contexts & CONTEXT_CHECKPOINT || (site && has_checkpoint_name(site->function)) ||
            (sample->path && has_checkpoint_name(basename(sample->path))));
}

// The function that writes a checkpoint also serializes it, and often opens and syncs the file.
static bool is_checkpoint_work(const struct profile_sample *sample, const void *context)
{
    const struct finding *finding = context;
    return is_named_checkpoint_work(sample, finding->analysis) ||
           (is_output_work(sample) &&
            call_site_has_same_function(sample_get_call_site(finding->analysis, sample), finding->call_site));
}

static int compare_samples_by_start(const void *left, const void *right)
{
    const struct profile_sample *const *a = left, *const *b = right;
    return COMPARE((*a)->start_ns, (*b)->start_ns);
}

static int count_checkpoints(struct sample_selection *samples)
{
    constexpr int64_t MIN_GAP_NS = 40000000; // several sampling intervals
    SORT_ARRAY(samples->items, samples->count, compare_samples_by_start);
    int count = 1;
    int64_t end_ns = samples->items[0]->start_ns;
    for (size_t i = 0; i < samples->count; i++) {
        count += samples->items[i]->start_ns - end_ns >= MIN_GAP_NS;
        end_ns = MAX(end_ns, samples->items[i]->start_ns + samples->items[i]->ns);
    }
    return count;
}

static bool is_work_between_checkpoints(const struct profile_sample *sample, const void *context)
{
    const struct finding *finding = context;
    double start = (double)sample->start_ns / NS_PER_S;
    return start > finding->start && start < finding->end && sample->activity != TIME_IO && !is_output_work(sample);
}

static bool is_output_stream_of(const struct call_stream *stream, const void *is_checkpoint_group)
{
    return ((const bool *)is_checkpoint_group)[stream->group->index] && stream->call != CALL_READ &&
           !stream_is_nested(stream);
}

// Returns false if an earlier rule has found a fault in a large part of the calls, which is to be fixed first.
static bool attach_checkpoint_calls(struct finding *finding)
{
    const struct access_analysis *analysis = finding->analysis;
    AUTO_FREE bool *is_checkpoint_group = xcalloc(HASH_COUNT(analysis->groups.table) + 1, sizeof *is_checkpoint_group);
    for (size_t i = 0; i < finding->samples.count; i++) {
        const struct file_group *group = sample_get_file_group(analysis, finding->samples.items[i]);
        if (group)
            is_checkpoint_group[group->index] = true;
    }
    double claimed_seconds = 0;
    for_each_stream(analysis, stream)
        claimed_seconds +=
            stream->claimed && is_output_stream_of(stream, is_checkpoint_group) ? stream->load.seconds : 0;
    rule_attach_calls(finding, is_output_stream_of, is_checkpoint_group);
    return claimed_seconds <= finding->calls.load.seconds / 4;
}

static const char *get_checkpoint_advice(const struct finding *finding)
{
    if (finding->program.packages & PACKAGE_TORCH)
        return "Save in the background: clone the state_dict to the CPU and pass the copy to torch.save in a thread, "
               "or call torch.distributed.checkpoint.async_save.";
    if (finding->program.packages & PACKAGE_LAMMPS)
        return "Write restart files less often, or to a local disk from which they are copied in the background.";
    return "Copy the state to a buffer and write that in a background thread while the computation continues, or "
           "checkpoint less often.";
}

static bool check_blocking_checkpoint(const struct call_stream *, struct finding *finding)
{
    constexpr double MIN_RUN_FRACTION = 0.1;
    if (!rule_attribute_samples(finding, is_named_checkpoint_work, finding->analysis) ||
        !rule_attribute_samples(finding, is_checkpoint_work, finding) ||
        finding->seconds < MIN_RUN_FRACTION * finding->analysis->run_seconds)
        return false;
    // A background write gains nothing unless there is work to overlap it with.
    int count = count_checkpoints(&finding->samples);
    AUTO_SAMPLES work = samples_select_unclaimed(finding->analysis, is_work_between_checkpoints, finding);
    if (count < 2 || work.seconds < finding->seconds / 4 || !attach_checkpoint_calls(finding))
        return false;
    double bytes = selection_sum_load(&finding->calls, CALL_WRITE).bytes;
    bool is_single_writer = finding->program.packages & PACKAGE_MPI && finding->analysis->profile->rank_count > 1 &&
                            finding->calls.timeline_count == 1;
    if (is_single_writer || (bytes < MIB && !(finding->samples.dominant->contexts & CONTEXT_CHECKPOINT)))
        return false;
    const double *seconds = finding->samples.activity_seconds;
    finding->evidence = text_intern_format(
        "The computation stopped for %d checkpoints of %s and %s each; %.0f%% of that was in file calls.", count,
        format_bytes(bytes / count).text, format_seconds(finding->seconds / count).text,
        100 * seconds[TIME_IO] / finding->seconds);
    finding->fix = get_checkpoint_advice(finding);
    finding->fix_facts =
        (struct fix_facts){"checkpoints written in the background", finding->seconds, bytes, .recorded_count = count};
    return true;
}

const struct finding_rule blocking_checkpoint_rule = {"blocking-checkpoint", check_blocking_checkpoint,
                                                      design_background_checkpoint, .replays_without_transfers = true,
                                                      .untraced = true};
