#include "profile/time_breakdown.h"

#include "base/memory.h"
#include "base/units.h"

#include <math.h>

// Sums over all threads of a process, in seconds.
struct process_times {
    double recorded_io, kernel_io; // the former includes the work of libraries such as HDF5 within their calls
    double sampled_io, critical_io;
    double sampled_cpu, critical_cpu;
    double critical_wait; // for no known cause
    bool has_unsampled_child;
};

// What a rank's samples show, and the recorded time that they lack.
struct rank_times {
    struct time_breakdown breakdown;
    double missed_io;                   // of sampled processes
    double unsampled_io, unsampled_cpu; // of processes that ended before they were sampled
    double child_wait;                  // for such processes
};

static void add_sample(struct process_times *process, struct time_breakdown *breakdown,
                       const struct profile_sample *sample)
{
    double seconds = (double)sample->ns / NS_PER_S, critical = (double)sample->critical_ns / NS_PER_S;
    enum time_category category = sample_get_category(sample);
    breakdown->seconds[category] += critical;
    breakdown->library_seconds[sample->library] += category == TIME_IO_LIBRARY ? critical : 0;
    process->sampled_io += sample->activity == TIME_IO ? seconds : 0;
    process->critical_io += category == TIME_IO ? critical : 0;
    process->sampled_cpu += sample->is_on_cpu ? seconds : 0;
    process->critical_cpu += sample->is_on_cpu && category != TIME_DATA_LOADER_WAIT ? critical : 0;
    process->critical_wait += category == TIME_OTHER_WAIT ? critical : 0;
}

static void add_recorded_calls(struct process_times *processes, const struct profile *profile)
{
    for (size_t i = 0; i < profile->timeline_count; i++) {
        const struct profile_activity *calls = &profile->timeline[i];
        if (calls->file == NO_INDEX || profile->files[calls->file].is_system)
            continue;
        double seconds = counter_convert_to_seconds(calls->ns);
        processes[calls->process].recorded_io += calls->flags & CALL_NESTED ? 0 : seconds;
        processes[calls->process].kernel_io +=
            layer_is_kernel_level(calls->layer) && !(calls->flags & CALL_ASYNC) ? seconds : 0;
    }
}

static bool is_sampled_process(const struct process_times *times)
{
    return times->sampled_io + times->sampled_cpu > 0;
}

static void add_process(struct rank_times *rank, const struct profile_process *process,
                        const struct process_times *times)
{
    rank->child_wait += times->has_unsampled_child ? times->critical_wait : 0;
    if (is_sampled_process(times)) {
        double critical_fraction =
            times->sampled_io > 0 ? times->critical_io / times->sampled_io : times->critical_cpu / times->sampled_cpu;
        rank->missed_io += fmax(0, times->kernel_io - times->sampled_io) * critical_fraction;
        return;
    }
    double lifetime = counter_convert_to_seconds(process->end_ns) - counter_convert_to_seconds(process->start_ns);
    double io = fmin(times->recorded_io, fmax(0, lifetime));
    rank->unsampled_io += io;
    rank->unsampled_cpu += CLAMP(counter_convert_to_seconds(process->cpu_ns) - io, 0, fmax(0, lifetime - io));
}

// Moves up to `seconds`, and returns how much it moved.
static double move_seconds(double *source, double *destination, double seconds)
{
    seconds = fmin(seconds, *source);
    *source -= seconds;
    *destination += seconds;
    return seconds;
}

static void fill_unsampled_time(struct rank_times *rank, double run_seconds)
{
    struct time_breakdown *breakdown = &rank->breakdown;
    double *seconds = breakdown->seconds, sampled = 0;
    for (int i = 0; i < TIME_CATEGORY_COUNT; i++)
        sampled += seconds[i];
    double scale = sampled > run_seconds ? run_seconds / sampled : 1; // the last poll may follow the exit
    for (int i = 0; i < TIME_CATEGORY_COUNT; i++)
        seconds[i] *= scale;
    for (int i = 0; i < CODE_LIBRARY_COUNT; i++)
        breakdown->library_seconds[i] *= scale;

    double gap = fmax(0, run_seconds - sampled), work = rank->unsampled_io + rank->unsampled_cpu;
    move_seconds(&seconds[TIME_OTHER_WAIT], &gap, CLAMP(work - gap, 0, rank->child_wait));
    breakdown->unsampled_seconds = gap;
    double concurrency = gap > 0 ? fmax(1, work / gap) : 1;
    move_seconds(&gap, &seconds[TIME_IO], rank->unsampled_io / concurrency);
    move_seconds(&gap, &seconds[TIME_COMPUTE], rank->unsampled_cpu / concurrency);
    double missed_io = rank->missed_io - move_seconds(&gap, &seconds[TIME_IO], rank->missed_io);
    move_seconds(&seconds[TIME_COMPUTE], &seconds[TIME_IO], missed_io);
    seconds[TIME_OTHER_WAIT] += gap;
}

double time_breakdown_sum_io_seconds(const struct time_breakdown *breakdown)
{
    const double *seconds = breakdown->seconds;
    return seconds[TIME_IO] + seconds[TIME_IO_LIBRARY] + seconds[TIME_PAGE_FAULT] + seconds[TIME_DATA_LOADER_WAIT];
}

struct time_breakdown time_breakdown_compute(const struct profile *profile)
{
    bool is_known = profile->sample_count > 0;
    for (size_t i = 0; i < profile->process_count; i++)
        is_known |= profile->processes[i].cpu_ns != ABSENT;
    if (!is_known)
        return (struct time_breakdown){};

    AUTO_FREE struct process_times *processes = xcalloc(profile->process_count, sizeof *processes);
    AUTO_FREE struct rank_times *ranks = xcalloc(profile->rank_count, sizeof *ranks);
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        add_sample(&processes[sample->process], &ranks[profile->processes[sample->process].rank].breakdown, sample);
    }
    add_recorded_calls(processes, profile);
    for (size_t i = profile->process_count; i-- > 0;) { // children follow their parents
        const struct profile_process *process = &profile->processes[i];
        add_process(&ranks[process->rank], process, &processes[i]);
        if (process->parent != NO_INDEX)
            processes[process->parent].has_unsampled_child |=
                !is_sampled_process(&processes[i]) || processes[i].has_unsampled_child;
    }

    struct time_breakdown *slowest = &ranks->breakdown;
    for (int32_t rank = 0; rank < profile->rank_count; rank++) {
        struct time_breakdown *breakdown = &ranks[rank].breakdown;
        breakdown->is_known = true;
        breakdown->rank = rank;
        fill_unsampled_time(&ranks[rank], (double)profile->run_ns / NS_PER_S);
        if (time_breakdown_sum_io_seconds(breakdown) > time_breakdown_sum_io_seconds(slowest))
            slowest = breakdown;
    }
    return *slowest;
}
