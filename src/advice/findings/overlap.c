#include "advice/findings/overlap.h"

#include "advice/findings/rules.h"

static bool is_background_io(const struct access_analysis *analysis, const struct stream_selection *calls)
{
    const struct profile_process *processes = analysis->profile->processes;
    const struct profile_process *worker = &processes[calls->slowest.process];
    return calls->slowest.thread > 0 ||
           (worker->parent != NO_INDEX && process_has_same_program(worker, &processes[worker->parent]) &&
            (double)processes[worker->parent].end_ns / NS_PER_S >= calls->end);
}

// Returns the CPU time of process `process_index` that was concurrent with `calls` and not spent in them.
static double get_concurrent_cpu_seconds(const struct access_analysis *analysis, const struct stream_selection *calls,
                                         uint32_t process_index)
{
    const struct profile_process *process = &analysis->profile->processes[process_index];
    const struct timeline_load *slowest = &calls->slowest;
    double cpu_seconds = counter_convert_to_seconds(process->cpu_ns);
    if (process_index == slowest->process) {
        double call_seconds = rule_is_storage_bound(calls->streams[0]) ? 0 : calls->load.seconds;
        return slowest->thread > 0 ? (cpu_seconds - call_seconds) / calls->timeline_count : 0;
    }
    // Other ranks busy-wait, so their CPU time is ignored.
    if (process->rank != analysis->profile->processes[slowest->process].rank ||
        (double)process->start_ns / NS_PER_S > calls->end || (double)process->end_ns / NS_PER_S < calls->start)
        return 0;
    uint32_t timeline = timelines_get_worker_index(&analysis->timelines, process_index, 0);
    for (size_t i = 0; i < calls->stream_count; i++)
        if (stream_find_timeline_load(calls->streams[i], timeline))
            return 0;
    return cpu_seconds;
}

static void limit_by_cpu_times(struct finding *finding)
{
    const struct access_analysis *analysis = finding->analysis;
    double max_compute_seconds = 0, run_seconds = fmax(analysis->run_seconds, 1e-9);
    for (uint32_t i = 0; i < analysis->profile->process_count; i++) {
        double cpu_seconds = get_concurrent_cpu_seconds(analysis, &finding->calls, i);
        double min_core_count = fmax(1, round(cpu_seconds / run_seconds));
        max_compute_seconds = fmax(max_compute_seconds, cpu_seconds / min_core_count);
    }
    finding->in_background = finding->is_upper_bound = is_background_io(analysis, &finding->calls);
    finding->max_saving = fmax(0, run_seconds - max_compute_seconds);
    finding->seconds = fmin(finding->seconds, finding->max_saving);
}

// Of one set of samples.
struct wait_ratio {
    double critical_ns, ns;
};

// The samples of one process, from those that say the most about a finding's calls to those that say the least.
struct process_waits {
    struct wait_ratio same_files, any_file, any_work;
};

// A sample is excluded if its time is priced by another rule.
static void add_to_ratio(struct wait_ratio *ratio, const struct profile_sample *sample, bool is_excluded)
{
    ratio->ns += (double)sample->ns;
    ratio->critical_ns += is_excluded ? 0 : (double)sample->critical_ns;
}

// Returns two entries for each process: for its other threads, and for its main thread.
static struct process_waits *sum_process_waits(const struct finding *finding)
{
    const struct access_analysis *analysis = finding->analysis;
    const struct profile *profile = analysis->profile;
    AUTO_FREE bool *is_selected = xcalloc(HASH_COUNT(analysis->groups.table), sizeof *is_selected);
    for (size_t i = 0; i < finding->calls.stream_count; i++)
        is_selected[finding->calls.streams[i]->group->index] = true;
    struct process_waits *waits = xcalloc(2 * profile->process_count, sizeof *waits);
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        struct process_waits *process = &waits[2 * sample->process + sample->is_main_thread];
        const struct file_group *group = sample_get_file_group(analysis, sample);
        double start = (double)sample->start_ns / NS_PER_S, end = start + (double)sample->ns / NS_PER_S;
        if (end < finding->calls.start || start > finding->calls.end)
            continue;
        bool is_claimed = analysis->sample_states[i].claimed, is_import = sample->contexts & CONTEXT_IMPORT;
        if (sample->activity == TIME_IO && group && is_selected[group->index])
            add_to_ratio(&process->same_files, sample, is_claimed || is_import);
        if (sample->activity == TIME_IO && !is_claimed)
            add_to_ratio(&process->any_file, sample, is_import);
        if (sample->activity == TIME_IO || sample->is_on_cpu)
            add_to_ratio(&process->any_work, sample, is_import);
    }
    return waits;
}

// Returns NAN if there are too few samples.
static double get_critical_fraction(const struct process_waits *waits)
{
    constexpr double MIN_SAMPLED_NS = 20e6;
    const struct wait_ratio *ratio = waits->same_files.ns >= MIN_SAMPLED_NS ? &waits->same_files
                                     : waits->any_file.ns >= MIN_SAMPLED_NS ? &waits->any_file
                                                                            : &waits->any_work;
    return ratio->ns >= MIN_SAMPLED_NS ? ratio->critical_ns / ratio->ns : NAN;
}

// Weights the time of each worker by the fraction of its samples for which the run waited. Returns false if most of
// the time belongs to workers without samples.
static bool limit_by_samples(struct finding *finding)
{
    constexpr double MIN_FOREGROUND_FRACTION = 0.9;
    const struct access_analysis *analysis = finding->analysis;
    const struct stream_selection *calls = &finding->calls;
    if (!analysis->profile->sample_count || calls->slowest.load.seconds <= 0)
        return false;
    AUTO_FREE struct process_waits *waits = sum_process_waits(finding);
    int32_t rank = analysis->timelines.ranks[calls->slowest.timeline];
    double total_seconds = 0, sampled_seconds = 0, critical_seconds = 0;
    for (size_t i = 0; i < calls->stream_count; i++)
        for (const struct timeline_load *part = calls->streams[i]->timeline_loads; part; part = part->hh.next) {
            if (analysis->timelines.ranks[part->timeline] != rank)
                continue;
            double fraction = get_critical_fraction(&waits[2 * part->process + (part->thread == 0)]);
            total_seconds += part->load.seconds;
            sampled_seconds += isnan(fraction) ? 0 : part->load.seconds;
            critical_seconds += isnan(fraction) ? 0 : fraction * part->load.seconds;
        }
    if (sampled_seconds <= total_seconds / 2)
        return false;
    double critical_fraction = critical_seconds / sampled_seconds;
    finding->max_saving =
        critical_fraction < MIN_FOREGROUND_FRACTION ? critical_fraction * total_seconds : analysis->run_seconds;
    finding->seconds *= critical_fraction * total_seconds / calls->slowest.load.seconds;
    finding->in_background = critical_fraction < MIN_FOREGROUND_FRACTION && is_background_io(analysis, calls);
    finding->is_upper_bound = finding->in_background && finding->program.packages & PACKAGE_GPU;
    return true;
}

void overlap_limit_finding_cost(struct finding *finding)
{
    if (finding->samples.count || !finding->calls.stream_count)
        finding->max_saving = finding->analysis->run_seconds;
    else if (!limit_by_samples(finding))
        limit_by_cpu_times(finding);
}
