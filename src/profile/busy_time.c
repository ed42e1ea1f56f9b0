#include "profile/busy_time.h"

#include "base/memory.h"

#include <math.h>

constexpr int SLICE_COUNT = 1024;

// Returns NO_INDEX for an activity that does not count.
static uint32_t get_group_index(const struct profile *profile, const struct profile_activity *activity,
                                enum busy_time_scope scope)
{
    if (activity->process >= profile->process_count || activity->flags & CALL_NESTED || activity->ns <= 0)
        return NO_INDEX;
    const struct profile_process *process = &profile->processes[activity->process];
    return process->thread_count == ABSENT ? NO_INDEX
           : scope == BUSY_PER_RANK        ? (uint32_t)process->rank
                                           : activity->process;
}

// Spreads the time of each activity evenly over its interval. A slice of the run is at most fully busy.
static double compute_busy_fraction(const struct profile_activity *const *activities, size_t count)
{
    int64_t start_ns = INT64_MAX, end_ns = 0;
    bool is_concurrent = false;
    for (size_t i = 0; i < count; i++) {
        start_ns = MIN(start_ns, activities[i]->start_ns);
        end_ns = MAX(end_ns, activities[i]->end_ns);
        is_concurrent |=
            activities[i]->process != activities[0]->process || activities[i]->thread != activities[0]->thread;
    }
    if (!is_concurrent || end_ns <= start_ns)
        return 1;
    double slice_ns = (double)(end_ns - start_ns) / SLICE_COUNT, total_ns = 0, busy_ns = 0, load_ns = 0;
    double load_changes[SLICE_COUNT + 1] = {};
    for (size_t i = 0; i < count; i++) {
        int first = (int)fmin((double)(activities[i]->start_ns - start_ns) / slice_ns, SLICE_COUNT - 1);
        int last = (int)fmax(first, fmin((double)(activities[i]->end_ns - start_ns) / slice_ns, SLICE_COUNT - 1));
        double ns_per_slice = (double)activities[i]->ns / (last - first + 1);
        load_changes[first] += ns_per_slice;
        load_changes[last + 1] -= ns_per_slice;
    }
    for (int slice = 0; slice < SLICE_COUNT; slice++) {
        load_ns += load_changes[slice];
        total_ns += load_ns;
        busy_ns += fmin(load_ns, slice_ns);
    }
    return fmax(0, fmin(busy_ns / total_ns, 1));
}

double *busy_time_compute_fractions(const struct profile *profile, enum busy_time_scope scope)
{
    size_t group_count = scope == BUSY_PER_RANK ? (size_t)profile->rank_count : profile->process_count;
    AUTO_FREE size_t *end_indices = xcalloc(group_count + 1, sizeof *end_indices);
    AUTO_FREE const struct profile_activity **sorted = xcalloc(profile->timeline_count + 1, sizeof *sorted);
    uint32_t group;
    for (size_t i = 0; i < profile->timeline_count; i++)
        if ((group = get_group_index(profile, &profile->timeline[i], scope)) != NO_INDEX)
            end_indices[group + 1]++;
    for (size_t i = 0; i < group_count; i++)
        end_indices[i + 1] += end_indices[i];
    for (size_t i = 0; i < profile->timeline_count; i++)
        if ((group = get_group_index(profile, &profile->timeline[i], scope)) != NO_INDEX)
            sorted[end_indices[group]++] = &profile->timeline[i];
    double *fractions = xcalloc(group_count + 1, sizeof *fractions);
    for (size_t i = 0, start = 0; i < group_count; start = end_indices[i++])
        fractions[i] = compute_busy_fraction(sorted + start, end_indices[i] - start);
    return fractions;
}
