// The rule for a training loop that waits for its batches.
#include "advice/findings/rules.h"
#include "advice/whatif/sampled_designs.h"

#include <float.h>

// What the loader did: in its worker processes, or in the loop's own thread if it has none.
struct loader_work {
    double io_seconds, cpu_seconds; // the latter includes waiting for a core
    double dataset_seconds;         // the part of `cpu_seconds` that is not the loader's own bookkeeping
    double end;
    int worker_count;
    bool lacks_cores;
};

static bool is_loader_wait(const struct profile_sample *sample, const void *)
{
    return sample->contexts & CONTEXT_LOADER;
}

static bool is_in_dataset(const struct profile_sample *sample)
{
    for (const struct profile_stack *stack = sample->python_stack; stack; stack = stack->caller) {
        const char *file = stack->frame.file ?: "";
        if (strstr(file, "torch/utils/data/dataloader.py"))
            return false;
        if (!strstr(file, "/torch/") && !strstr(file, "/lib/python3") && *file != '<')
            return true;
        if (strstr(file, "-packages/") && !strstr(file, "/torch/"))
            return true;
    }
    return false;
}

// Workers are started again for each epoch, so this counts those that were alive at `time_ns`.
static void count_workers(const struct profile *profile, const double *runnable_seconds, int64_t time_ns,
                          struct loader_work *work)
{
    double cpu_seconds = 0, total_runnable_seconds = 0;
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct profile_process *process = &profile->processes[i];
        if (runnable_seconds[i] <= 0)
            continue;
        work->worker_count += process->start_ns <= time_ns && (process->end_ns >= time_ns || process->unfinished);
        cpu_seconds += counter_convert_to_seconds(process->cpu_ns);
        total_runnable_seconds += process->cpu_ns > 0 ? runnable_seconds[i] : 0;
    }
    work->lacks_cores = cpu_seconds < 0.7 * total_runnable_seconds;
}

// Marks the file groups that the loader accessed in `is_loader_group`.
static struct loader_work measure_loader_work(const struct finding *finding, bool *is_loader_group)
{
    const struct access_analysis *analysis = finding->analysis;
    const struct profile *profile = analysis->profile;
    const struct profile_sample *dominant = finding->samples.dominant;
    struct loader_work work = {.end = finding->end};
    AUTO_FREE double *runnable_seconds = xcalloc(profile->process_count, sizeof *runnable_seconds);
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        if (profile->processes[sample->process].rank != profile->processes[dominant->process].rank)
            continue;
        bool is_worker = sample->contexts & CONTEXT_LOADER_WORKER;
        if (is_worker || call_site_has_same_function(sample_get_call_site(analysis, sample), finding->call_site))
            work.end = fmax(work.end, (double)(sample->start_ns + sample->ns) / NS_PER_S);
        if (!is_worker && !(sample->contexts & CONTEXT_LOADER))
            continue;
        double seconds = (double)sample->ns / NS_PER_S;
        const struct file_group *group = sample_get_file_group(analysis, sample);
        if (group)
            is_loader_group[group->index] = true;
        bool is_loading = sample->activity == TIME_IO || sample->activity == TIME_PAGE_FAULT || is_in_dataset(sample);
        work.io_seconds += is_loading && !sample->is_on_cpu ? seconds : 0;
        work.dataset_seconds += is_loading && sample->is_on_cpu ? seconds : 0;
        work.cpu_seconds += sample->is_on_cpu ? seconds : 0;
        if (is_worker)
            runnable_seconds[sample->process] += sample->is_on_cpu ? seconds : DBL_MIN;
    }
    count_workers(profile, runnable_seconds, dominant->start_ns + dominant->ns / 2, &work);
    return work;
}

// Every loader keeps the loop waiting for its first batch and for its workers' exit. Returns the fraction of the rest
// of the loop, up to `end`, in samples that have `function` on their stack; "*" matches all.
static double compute_steady_wait_fraction(const struct finding *finding, double end, const char *function)
{
    constexpr double WARMUP_FRACTION = 0.25;
    const struct profile_process *processes = finding->analysis->profile->processes;
    double start = finding->start + WARMUP_FRACTION * (end - finding->start), seconds = 0;
    for (size_t i = 0; i < finding->samples.count; i++) {
        const struct profile_sample *sample = finding->samples.items[i];
        if (!sample->critical_ns ||
            processes[sample->process].rank != processes[finding->samples.dominant->process].rank ||
            stack_find_function(sample->python_stack, "*_shutdown_workers") ||
            !stack_find_function(sample->python_stack, function))
            continue;
        seconds += CLAMP((double)(sample->start_ns + sample->ns) / NS_PER_S - start, 0,
                         (double)sample->critical_ns / NS_PER_S);
    }
    return seconds / (end - start);
}

static bool is_data_stream_of(const struct call_stream *stream, const void *is_loader_group)
{
    return ((const bool *)is_loader_group)[stream->group->index] && !stream->group->python_module &&
           !stream_is_nested(stream) && strncmp(stream->file_scope.file->path, "/dev/shm/", strlen("/dev/shm/")) != 0;
}

static void describe_loader(struct finding *finding, const struct loader_work *work, double wait_fraction)
{
    const struct stream_selection *calls = &finding->calls;
    const char *files = "";
    if (calls->stream_count)
        files = text_intern_format(", reading %s from %s file%s",
                                   format_bytes(selection_sum_load(calls, CALL_READ).bytes).text,
                                   format_count(calls->file_count).text, calls->file_count == 1 ? "" : "s");
    const char *workers = work->worker_count == 1 ? "Its worker"
                          : work->worker_count    ? text_intern_format("Its %d workers", work->worker_count)
                                                  : "It has no worker processes, and";
    finding->evidence = text_intern_format(
        "The loop waited for its data loader %.0f%% of the time. %s spent %s waiting for data and %s on a CPU%s.",
        100 * wait_fraction, workers, format_seconds(work->io_seconds).text, format_seconds(work->cpu_seconds).text,
        files);
}

static void choose_loader_fix(struct finding *finding, const struct loader_work *work, double wait_fraction)
{
    constexpr int MAX_ADVISED_WORKERS = 16;
    struct fix_facts *facts = &finding->fix_facts;
    double step_fraction = fmax(1 - wait_fraction, 0.1);
    double required_count = (work->worker_count ?: wait_fraction) / step_fraction;
    int advised_count = (int)fmax(work->worker_count + 1, CLAMP(ceil(required_count), 2, MAX_ADVISED_WORKERS));
    bool is_torch = finding->program.packages & PACKAGE_TORCH, is_io_bound = work->io_seconds > work->cpu_seconds;
    const char *more_workers = is_torch ? text_intern_format("DataLoader(num_workers=%d)", advised_count)
                                        : text_intern_format("%d parallel readers and prefetching", advised_count);
    facts->recorded_count = facts->fixed_count = work->worker_count;
    if (compute_steady_wait_fraction(finding, work->end, "*_get_iterator") > wait_fraction / 2) {
        facts->change = "workers that persist between epochs";
        finding->fix = "The workers are started again for each epoch: pass persistent_workers=True to the DataLoader.";
    } else if (is_io_bound && finding->dominant_stream &&
               finding->dominant_stream->group->access_class == ACCESS_CLASS_SMALL) {
        facts->packs_files = true;
        facts->change = "the samples packed into shards";
        finding->fix = text_intern_format(
            "Pack the samples into shards of 100 MiB or more, such as tar files, and read each in order%s. %s helps "
            "too if the storage can serve more requests at once.",
            is_torch ? " from an IterableDataset" : "", is_torch ? more_workers : "Adding readers");
    } else if (!is_io_bound && work->lacks_cores) {
        facts->change = "samples that are decoded in advance";
        finding->fix = "The workers already wait for cores, so a larger num_workers will not help: decode and resize "
                       "the samples once and store the result, or give the job more cores.";
    } else {
        facts->fixed_count = advised_count;
        facts->change = text_intern_format("%d loader workers", advised_count);
        finding->fix = text_intern_format("Load batches while the steps run, with %s%s", more_workers,
                                          is_io_bound ? ". If the storage is already saturated, copy the data to a "
                                                        "local disk, or read it from shards in order."
                                                      : ", but no more workers than there are free cores.");
    }
}

static bool check_data_loader_wait(const struct call_stream *, struct finding *finding)
{
    constexpr double MIN_WAIT_FRACTION = 0.1;
    const struct access_analysis *analysis = finding->analysis;
    if (!rule_attribute_samples(finding, is_loader_wait, nullptr))
        return false;
    AUTO_FREE bool *is_loader_group = xcalloc(HASH_COUNT(analysis->groups.table) + 1, sizeof *is_loader_group);
    struct loader_work work = measure_loader_work(finding, is_loader_group);
    // Workers would cost more than they save if the loader only collates tensors that are in memory.
    bool only_collates = !work.worker_count && finding->program.packages & PACKAGE_TORCH &&
                         work.io_seconds + work.dataset_seconds < finding->seconds / 2;
    if (only_collates || compute_steady_wait_fraction(finding, work.end, "*") < MIN_WAIT_FRACTION)
        return false;
    finding->path = nullptr;
    rule_attach_calls(finding, is_data_stream_of, is_loader_group);
    finding->is_upper_bound = finding->program.packages & PACKAGE_GPU;
    double wait_fraction = finding->seconds / (work.end - finding->start);
    describe_loader(finding, &work, wait_fraction);
    choose_loader_fix(finding, &work, wait_fraction);
    return true;
}

const struct finding_rule data_loader_wait_rule = {"data-loader-wait", check_data_loader_wait, design_faster_loader,
                                                   .replays_without_transfers = true, .untraced = true};
