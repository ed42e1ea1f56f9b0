// Predicts the wait of a training loop for a faster data loader.
#include "advice/whatif/sampled_designs.h"
#include "base/text.h"
#include "machine/host.h"

#include <math.h>

// The times of a loader on the rank that waited longest, between its first and its last wait.
struct loader_times {
    double consumer_seconds, consumer_cpu_seconds;   // the loop outside the loader
    double handover_seconds;                         // the loop's own CPU time for receiving batches from workers
    double cpu_seconds, io_seconds, blocked_seconds; // producing batches, summed over the workers
    double collation_seconds; // the part of `cpu_seconds` that samples decoded in advance still need
};

static bool is_loader_wait(const struct profile_sample *sample, const void *)
{
    return sample->contexts & CONTEXT_LOADER;
}

static struct loader_times sum_loader_times(const struct access_analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    AUTO_SAMPLES waits = samples_select_all(analysis, is_loader_wait, nullptr);
    struct loader_times times = {};
    for (size_t i = 0; waits.dominant && i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        double start = (double)sample->start_ns / NS_PER_S, seconds = (double)sample->ns / NS_PER_S;
        if (profile->processes[sample->process].rank != profile->processes[waits.dominant->process].rank ||
            start < waits.start || start >= waits.end)
            continue;
        bool is_consumer = sample->thread == waits.dominant->thread;
        bool is_io = sample->activity == TIME_IO || sample->activity == TIME_PAGE_FAULT;
        if (is_consumer && !is_loader_wait(sample, nullptr)) {
            times.consumer_seconds += seconds;
            times.consumer_cpu_seconds += sample->is_on_cpu ? seconds : 0;
        } else if (stack_find_function(sample->python_stack, "fetch")) {
            *(is_io ? &times.io_seconds : sample->is_on_cpu ? &times.cpu_seconds : &times.blocked_seconds) += seconds;
            times.collation_seconds += stack_find_function(sample->python_stack, "*collate*") ? seconds : 0;
        } else if (is_consumer && sample->is_on_cpu) {
            times.handover_seconds += seconds;
        }
    }
    return times;
}

static double get_fixed_worker_count(const struct fix_facts *facts)
{
    return fmax(facts->recorded_count, facts->fixed_count);
}

// The other fixes remove CPU work.
static bool changes_reads(const struct fix_facts *facts)
{
    return facts->packs_files || facts->fixed_count > facts->recorded_count;
}

static bool is_worker_restart(const struct profile_sample *sample, const void *)
{
    return is_loader_wait(sample, nullptr) && (stack_find_function(sample->python_stack, "*_get_iterator") ||
                                               stack_find_function(sample->python_stack, "*_shutdown_workers"));
}

static struct model_result model_persistent_workers(const struct whatif_experiment *experiment, double)
{
    const struct finding *finding = experiment->finding;
    const struct profile *profile = finding->analysis->profile;
    AUTO_SAMPLES restarts = samples_select_all(finding->analysis, is_worker_restart, nullptr);
    double child_count = 0;
    for (size_t i = 0; i < profile->process_count; i++)
        child_count += profile->processes[i].parent == restarts.dominant->process;
    double epoch_count = fmax(1, floor(child_count / fmax(1, finding->fix_facts.recorded_count)));
    return (struct model_result){
        fmax(0, experiment->recorded_seconds - restarts.seconds * (1 - 1 / epoch_count)),
        text_intern_format("the profile: the workers were started and stopped %.0f times, in %s", epoch_count,
                           format_seconds(restarts.seconds).text)};
}

// With workers, the loop waits for as long as their work exceeds its own. `io_seconds` is that of each worker.
static struct model_result model_faster_loader(const struct whatif_experiment *experiment, double io_seconds)
{
    const struct finding *finding = experiment->finding;
    struct loader_times times = sum_loader_times(finding->analysis);
    double worker_count = get_fixed_worker_count(&finding->fix_facts), parallelism = fmax(1, worker_count);
    bool has_trial = experiment->fixed.pattern_count > 0;
    double cpu_seconds = changes_reads(&finding->fix_facts) ? times.cpu_seconds : times.collation_seconds;
    double producer_seconds =
        (cpu_seconds + times.blocked_seconds) / parallelism + (has_trial ? io_seconds : times.io_seconds / parallelism);
    double cpu_bound_seconds = (cpu_seconds + times.consumer_cpu_seconds) / host_count_usable_cpus();
    double wait_seconds =
        worker_count > 0 ? fmax(producer_seconds, cpu_bound_seconds) - times.consumer_seconds : producer_seconds;
    return (struct model_result){
        fmax(wait_seconds, times.handover_seconds),
        text_intern_format("%sthe profile: loading takes %s of CPU time, the loop's steps take %s, and this host has "
                           "%d CPUs",
                           has_trial ? "a trial of the reads, and " : "", format_seconds(cpu_seconds).text,
                           format_seconds(times.consumer_seconds).text, host_count_usable_cpus())};
}

bool design_faster_loader(struct whatif_experiment *experiment, struct error *err)
{
    const struct fix_facts *facts = &experiment->finding->fix_facts;
    struct loader_times times = sum_loader_times(experiment->finding->analysis);
    double worker_count = fmax(1, get_fixed_worker_count(facts));
    AUTO_SAMPLES restarts = samples_select_all(experiment->finding->analysis, is_worker_restart, nullptr);
    if (!changes_reads(facts) && restarts.seconds > experiment->finding->seconds / 2)
        return experiment_set_model(experiment, model_persistent_workers, "persistent workers");
    if (times.cpu_seconds + times.io_seconds + times.blocked_seconds == 0)
        return raise_usage_error(err, "the profile has no samples of the code that loads the batches");
    if (experiment->transfers && facts->packs_files) {
        experiment_add_packed_files(experiment, worker_count * experiment->finding->analysis->profile->rank_count);
    } else if (experiment->transfers && changes_reads(facts)) {
        // Only a trial shows whether the storage serves more workers any faster.
        struct replay_pattern fixed = experiment->pattern;
        double growth = worker_count / fmax(1, facts->recorded_count);
        if (experiment->transfers->group->access_class == ACCESS_CLASS_SMALL)
            fixed = experiment_make_file_pattern(experiment);
        fixed.worker_count *= growth;
        fixed.request_count /= growth;
        variant_add_cache_split(&experiment->fixed, fixed, experiment->cache_miss_bytes);
    }
    return experiment_set_model(experiment, model_faster_loader, "a faster loader");
}
