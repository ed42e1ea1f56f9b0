#include "profile/narrow.h"

#include "base/text.h"
#include "base/units.h"
#include "profile/arrays.h"
#include "profile/narrow/records.h"
#include "profile/narrow/trace.h"
#include "profile/samples.h"

#include <math.h>

bool profile_filter_is_set(const struct profile_filter *filter)
{
    return filter->from_seconds >= 0 || filter->to_seconds >= 0 || filter->paths || filter->processes;
}

bool profile_filter_validate(const struct profile_filter *filter, struct error *err)
{
    double from_seconds = fmax(filter->from_seconds, 0);
    return filter->to_seconds < 0 || filter->to_seconds > from_seconds ||
           raise_usage_error(err, "--to-time %s is not after --from-time %s", format_seconds(filter->to_seconds).text,
                             format_seconds(from_seconds).text);
}

time_t profile_get_run_start(const struct profile *profile)
{
    int64_t second_ns = NS_PER_S;
    return profile->start_time.tv_sec -
           (profile->part.start_ns - profile->start_time.tv_nsec + second_ns - 1) / second_ns;
}

void profile_restore_timestamps(const struct profile *profile, struct profile_counters *counters)
{
    for (enum profile_counter counter = COUNTER_FIRST_READ_NS; counter_is_timestamp(counter); counter++)
        counters->values[counter] = profile_get_run_time_ns(profile, counters->values[counter]);
}

// Returns whether an activity was divided.
static bool narrow_activities(struct profile_activity *activities, size_t *count, const struct profile_subset *subset)
{
    bool is_divided = false;
    size_t kept_count = 0;
    for (size_t i = 0; i < *count; i++) {
        struct profile_activity calls = activities[i];
        double fraction = subset_get_overlap(subset, calls.start_ns, calls.end_ns);
        if (fraction == 0 || !subset_has_calls(subset, calls.file, calls.process))
            continue;
        is_divided |= fraction < 1;
        calls.process = subset->process_indices[calls.process];
        calls.start_ns = subset_convert_timestamp(subset, calls.start_ns);
        calls.end_ns = subset_convert_timestamp(subset, calls.end_ns);
        calls.ns = counter_scale_value(calls.ns, fraction);
        if (calls.count > 0) // whole calls are kept, so that their size stays the same
            fraction = fmax(round((double)calls.count * fraction), 1) / (double)calls.count;
        int64_t *const sums[] = {&calls.count, &calls.bytes, &calls.strided_count, &calls.random_count};
        for (size_t sum = 0; sum < COUNT_OF(sums); sum++)
            *sums[sum] = counter_scale_value(*sums[sum], fraction);
        activities[kept_count++] = calls;
    }
    *count = kept_count;
    return is_divided;
}

// Returns whether a time bucket was divided. Within a window, the timeline also serves as the sums by call site.
static bool narrow_timeline(struct profile *profile, const struct profile_subset *subset)
{
    bool is_divided = narrow_activities(profile->timeline, &profile->timeline_count, subset);
    if (!subset_has_window(subset) || !profile->by_call_site_count) {
        narrow_activities(profile->by_call_site, &profile->by_call_site_count, subset);
        return is_divided;
    }
    free(profile->by_call_site);
    profile->by_call_site = nullptr;
    profile->by_call_site_count = 0;
    for (size_t i = 0; i < profile->timeline_count; i++)
        *APPEND(profile->by_call_site, profile->by_call_site_count) = profile->timeline[i];
    return is_divided;
}

static void narrow_samples(struct profile *profile, const struct profile_subset *subset)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < profile->sample_count; i++) {
        struct profile_sample sample = profile->samples[i];
        double fraction = subset_get_overlap(subset, sample.start_ns, counter_add_values(sample.start_ns, sample.ns));
        if (fraction == 0 || !subset_count_processes(subset, sample.process, 1))
            continue;
        sample.process = subset->process_indices[sample.process];
        sample.start_ns = subset_convert_timestamp(subset, MAX(sample.start_ns, 0));
        sample.ns = counter_scale_value(sample.ns, fraction);
        sample.critical_ns = counter_scale_value(sample.critical_ns, fraction);
        profile->samples[kept_count++] = sample;
    }
    profile->sample_count = kept_count;
}

// A sample in a library or a data loader has no path. It is selected if its rank had a selected file in use.
static void exclude_samples_of_other_files(struct profile *profile, const struct profile_filter *filter)
{
    AUTO_FREE struct {
        int64_t start_ns, end_ns;
    } *spans = xcalloc(profile->rank_count + 1, sizeof *spans);
    for (size_t i = 0; i < profile->timeline_count; i++) {
        const struct profile_activity *calls = &profile->timeline[i];
        auto span = &spans[profile->processes[calls->process].rank];
        span->start_ns = span->end_ns ? MIN(span->start_ns, calls->start_ns) : calls->start_ns;
        span->end_ns = MAX(span->end_ns, calls->end_ns);
    }
    for (size_t i = 0; i < profile->sample_count; i++) {
        struct profile_sample *sample = &profile->samples[i];
        auto span = &spans[profile->processes[sample->process].rank];
        if (sample->path
                ? filter_matches_path(filter, sample->path)
                : sample->start_ns < span->end_ns && counter_add_values(sample->start_ns, sample->ns) > span->start_ns)
            continue;
        if (sample->activity == TIME_IO || sample->activity == TIME_PAGE_FAULT)
            sample->activity = TIME_OTHER_WAIT;
        else if (sample->activity == TIME_IO_LIBRARY)
            sample->activity = TIME_COMPUTE;
        sample->library = sample->outer_library = LIBRARY_NONE;
        sample->path = nullptr;
        sample->contexts = 0;
    }
}

// Their counters stay those of the whole run, and are used as ratios.
static void narrow_arrays(struct profile *profile, const struct profile_subset *subset)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < profile->array_count; i++) {
        struct profile_array array = profile->arrays[i];
        bool has_process = array.process < subset->process_count;
        if (!profile->files[array.file].record_count ||
            (has_process && array.name && !subset_count_processes(subset, array.process, 1)))
            continue;
        if (has_process)
            array.process = MIN(subset->process_indices[array.process], profile->process_count - 1);
        profile->arrays[kept_count++] = array;
    }
    profile->array_count = kept_count;
}

// The kernel's totals for a process cannot be divided by file or by time.
static void narrow_processes(struct profile *profile, const struct profile_subset *subset)
{
    profile->process_count = subset->process_indices[subset->process_count];
    for (uint32_t i = 0; i < subset->process_count; i++) {
        struct profile_process process = profile->processes[i];
        if (!subset_count_processes(subset, i, 1))
            continue;
        bool has_parent = process.parent != NO_INDEX && subset_count_processes(subset, process.parent, 1);
        process.parent = has_parent ? subset->process_indices[process.parent] : NO_INDEX;
        if (subset_has_window(subset) || !subset->has_all_files) {
            process.major_faults = ABSENT;
            for (int direction = 0; direction < DIRECTION_COUNT; direction++)
                process.device_bytes[direction] = process.unexplained_bytes[direction] = ABSENT;
        }
        if (subset_get_overlap(subset, process.start_ns, process.end_ns) < 1)
            process.cpu_ns = ABSENT;
        process.start_ns = subset_convert_timestamp(subset, process.start_ns);
        process.end_ns = subset_convert_timestamp(subset, process.end_ns);
        profile->processes[subset->process_indices[i]] = process;
    }
}

// Returns the bytes by rank and direction of the records of single processes.
static double *sum_rank_bytes(const struct profile *profile)
{
    double *bytes = xcalloc((size_t)profile->rank_count * DIRECTION_COUNT + 1, sizeof *bytes);
    for (const struct profile_record *record = profile->records; record < profile->records + profile->record_count;
         record++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++)
            if (record->process_count == 1 && !profile->files[record->file].is_system)
                bytes[profile->processes[record->process].rank * DIRECTION_COUNT + direction] +=
                    (double)record_get_counter_or_zero(record, COUNTER_BYTES_READ + direction);
    return bytes;
}

static bool omits_busy_ranks(const struct profile *profile, const double *original_bytes)
{
    AUTO_FREE double *bytes = sum_rank_bytes(profile);
    double selected[DIRECTION_COUNT] = {}, omitted[DIRECTION_COUNT] = {};
    for (size_t i = 0; i < (size_t)profile->rank_count * DIRECTION_COUNT; i++) {
        selected[i % DIRECTION_COUNT] += bytes[i];
        omitted[i % DIRECTION_COUNT] += bytes[i] == 0 ? original_bytes[i] : 0;
    }
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        if (selected[direction] > 0 && omitted[direction] > selected[direction] / 100)
            return true;
    return false;
}

static const char *describe_selection(const struct profile *profile, const struct profile_filter *filter,
                                      const struct profile_subset *subset)
{
    AUTO_FREE char *text = xstrdup("");
    if (subset_has_window(subset))
        text_append(&text, "", "from %s to %s of a run of %s",
                    format_seconds(counter_convert_to_seconds(subset->start_ns)).text,
                    format_seconds(counter_convert_to_seconds(MIN(subset->end_ns, profile->run_ns))).text,
                    format_seconds(counter_convert_to_seconds(profile->run_ns)).text);
    for (const char *const *pattern = filter->paths; pattern && *pattern; pattern++)
        text_append(&text, ", ", "path %s", *pattern);
    for (const char *const *process = filter->processes; process && *process; process++)
        text_append(&text, ", ", "process %s", *process);
    return text_intern(*text ? text : "the whole run");
}

static void add_estimate_notes(struct profile *profile, const struct profile_filter *filter, unsigned estimates,
                               bool has_divided_bucket)
{
    size_t note_count = profile->note_count;
    if (estimates & ESTIMATED_BY_INTERVAL)
        profile_add_note(profile, "The window is approximate: files without a trace or a timeline are taken to be "
                                  "accessed evenly from their first request to their last.");
    if (estimates & ESTIMATED_BY_TIMELINE)
        profile_add_note(profile, "The window is approximate: without a complete trace, the time buckets at its edges "
                                  "are divided in proportion.");
    if (estimates & ESTIMATED_BY_RANK_COUNT)
        profile_add_note(profile, "The numbers of shared files are approximate: the log has their sums and their "
                                  "slowest rank, and the other ranks are taken to be equal.");
    for (size_t i = 0; filter->paths && i < profile->file_count; i++)
        if (profile->files[i].rolled_up && !profile->files[i].record_count)
            profile_add_note(profile, "The selection may lack files that were recorded only as their directory's sum.");
    profile->part.is_approximate = profile->note_count > note_count;
    if (has_divided_bucket && !profile->part.is_approximate)
        profile_add_note(profile, "Call sites, findings and charts divide the time buckets at the window's edges in "
                                  "proportion.");
}

static void move_time_origin(struct profile *profile, const struct profile_subset *subset)
{
    int64_t start_ns = profile->start_time.tv_nsec + subset->start_ns, second_ns = NS_PER_S;
    profile->start_time = (struct timespec){profile->start_time.tv_sec + start_ns / second_ns, start_ns % second_ns};
    profile->run_ns = subset_convert_timestamp(subset, profile->run_ns);
    profile->part.start_ns = subset->start_ns;
}

[[nodiscard]] static bool narrow_to_subset(struct profile *profile, const struct profile_filter *filter,
                                           const struct profile_subset *subset, struct error *err)
{
    unsigned estimates;
    AUTO_FREE double *original_bytes = sum_rank_bytes(profile);
    profile->part.description = describe_selection(profile, filter, subset);
    if (!records_narrow_to_subset(profile, subset, &estimates, err))
        return false;
    bool has_divided_bucket = narrow_timeline(profile, subset);
    narrow_samples(profile, subset);
    narrow_processes(profile, subset);
    if (!profile->record_count && (filter->paths || !(profile->timeline_count || profile->sample_count)))
        return raise_usage_error(err, "%s has no I/O in the selection: %s", profile->path, profile->part.description);
    narrow_arrays(profile, subset);
    if (filter->paths)
        exclude_samples_of_other_files(profile, filter);
    move_time_origin(profile, subset);
    profile->part.omits_ranks = (filter->processes && profile->process_count < subset->process_count) ||
                                omits_busy_ranks(profile, original_bytes);
    add_estimate_notes(profile, filter, estimates, has_divided_bucket);
    return true;
}

bool profile_narrow(struct profile *profile, const struct profile_filter *filter, struct error *err)
{
    struct profile_subset subset;
    bool narrowed =
        subset_resolve_filter(&subset, profile, filter, err) && narrow_to_subset(profile, filter, &subset, err);
    if (narrowed && profile->trace.visit)
        profile->trace = trace_create_narrowed_source(profile->trace, subset);
    else
        subset_free(&subset);
    return narrowed;
}
