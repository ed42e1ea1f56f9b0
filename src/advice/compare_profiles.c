// Compares two profiles, e.g. before and after a fix. Only I/O time gets an outcome; the other changes explain it.
#include "advice/compare.h"

#include "advice/findings.h"
#include "base/clock.h"
#include "profile/summary.h"

#include <math.h>

// A profile is a single run without a confidence interval, so its noise is assumed to be this large.
constexpr double NOISE_FRACTION = 0.2;
constexpr double NOISE_SECONDS = 0.05;

constexpr int MAX_COMPARED_FILES = 10;

static double scale_or_nan(int64_t value, double unit)
{
    return value == ABSENT ? NAN : (double)value / unit;
}

static void add_io_time_change(struct comparison *comparison, double old, double new, double tolerance)
{
    double threshold = fmax(fmin(old, new) * fmax(tolerance, NOISE_FRACTION), NOISE_SECONDS);
    enum change_outcome outcome = fabs(new - old) <= threshold ? OUTCOME_SAME
                                  : new < old                  ? OUTCOME_BETTER
                                                               : OUTCOME_WORSE;
    struct change *change = comparison_add_change(comparison, "I/O time", CHANGE_SECONDS, old, new);
    change->outcome = outcome;
    change->regression = outcome == OUTCOME_WORSE;
}

static void add_layer_changes(struct comparison *comparison, enum profile_layer layer,
                              const struct profile_counters *old, const struct profile_counters *new)
{
    static const enum profile_counter counters[] = {COUNTER_READS,         COUNTER_WRITES, COUNTER_BYTES_READ,
                                                    COUNTER_BYTES_WRITTEN, COUNTER_OPENS,  COUNTER_STATS,
                                                    COUNTER_SYNCS};
    comparison_add_change(comparison, text_intern_format("%s time", layer_get_name(layer)), CHANGE_SECONDS,
                          scale_or_nan(counters_get_total_ns(old), NS_PER_S),
                          scale_or_nan(counters_get_total_ns(new), NS_PER_S));
    for (const enum profile_counter *counter = counters; counter < counters + COUNT_OF(counters); counter++) {
        const char *key = text_intern_format("%s %s", layer_get_name(layer), counter_get_name(*counter));
        bool is_byte_count = *counter == COUNTER_BYTES_READ || *counter == COUNTER_BYTES_WRITTEN;
        if (old->values[*counter] > 0 || new->values[*counter] > 0)
            comparison_add_change(comparison, key, is_byte_count ? CHANGE_BYTES : CHANGE_COUNT,
                                  scale_or_nan(old->values[*counter], 1), scale_or_nan(new->values[*counter], 1));
    }
}

static void add_finding_changes(struct comparison *comparison, struct findings *const *findings)
{
    double seconds[FINDING_KINDS][2] = {};
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < findings[side]->count; i++)
            seconds[findings[side]->items[i].kind][side] += findings[side]->items[i].seconds;
    for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
        if (seconds[kind][0] + seconds[kind][1] > 0)
            comparison_add_change(comparison, text_intern_format("finding %s", finding_get_id(kind)), CHANGE_SECONDS,
                                  seconds[kind][0], seconds[kind][1]);
}

// Sums the time of the file's records in the layers that make system calls.
static double sum_file_syscall_seconds(const struct profile *profile, const struct profile_file *file)
{
    double seconds = 0;
    for (size_t i = file->first_record; i < file->first_record + file->record_count; i++)
        if (layer_is_kernel_level(profile->records[i].layer))
            seconds += (double)counter_clamp_to_zero(record_get_total_ns(&profile->records[i])) / NS_PER_S;
    return seconds;
}

// Covers the MAX_COMPARED_FILES most expensive files of each profile.
static void add_file_changes(struct comparison *comparison, const struct profile *const *profiles)
{
    AUTO_STRING_MAP(paths);
    double seconds[2 * MAX_COMPARED_FILES][2];
    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        seconds[i][0] = seconds[i][1] = NAN;
    for (int side = 0; side < 2; side++) {
        struct summary_rows rows = profile_summarize_by_file(profiles[side]);
        for (size_t i = 0; i < MIN(rows.count, MAX_COMPARED_FILES); i++)
            if (!profiles[side]->files[rows.rows[i].index].is_system)
                string_map_add_key(&paths, profiles[side]->files[rows.rows[i].index].path);
        free(rows.rows);
    }
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < profiles[side]->file_count; i++) {
            ptrdiff_t index = string_map_find_key(&paths, profiles[side]->files[i].path);
            if (index >= 0)
                seconds[index][side] = sum_file_syscall_seconds(profiles[side], &profiles[side]->files[i]);
        }
    }
    for (size_t i = 0; i < paths.count; i++)
        comparison_add_change(comparison, text_intern_format("time in %s", paths.keys[i]), CHANGE_SECONDS,
                              seconds[i][0], seconds[i][1]);
}

static struct machine_facts collect_profile_facts(const struct profile *profile)
{
    struct machine_facts facts = {};
    machine_facts_add_value(&facts, "command", profile->command ?: "unknown");
    machine_facts_add_value(&facts, "recorded as", profile->origin);
    machine_facts_add_value(&facts, "ranks", value_from_integer(profile->rank_count).text);
    machine_facts_add_value(&facts, "complete", profile->incomplete ? "no" : "yes");
    for (size_t i = 0; i < profile->process_count; i++)
        if (profile->processes[i].host)
            machine_facts_add_value(&facts, "host name", profile->processes[i].host);
    for (const struct profile_file *file = profile->files; file < profile->files + profile->file_count; file++)
        if (!file->is_system && file->mount != NO_INDEX)
            machine_facts_add_value(&facts, "filesystem type", profile->mounts[file->mount].type);
    return facts;
}

struct comparison compare_profiles(const struct profile *before, const struct profile *after, double tolerance)
{
    struct profile_summary old = profile_summarize(before), new = profile_summarize(after);
    struct findings *findings[] = {findings_analyze_profile(before), findings_analyze_profile(after)};
    struct comparison comparison = {};
    add_io_time_change(&comparison, findings[0]->io_seconds, findings[1]->io_seconds, tolerance);
    comparison_add_change(&comparison, "run time", CHANGE_SECONDS, scale_or_nan(before->run_ns, NS_PER_S),
                          scale_or_nan(after->run_ns, NS_PER_S));
    add_finding_changes(&comparison, findings);
    comparison_add_change(&comparison, "files", CHANGE_COUNT, (double)old.file_count, (double)new.file_count);
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++)
        if (old.layers[layer].file_count || new.layers[layer].file_count)
            add_layer_changes(&comparison, layer, &old.layers[layer].counters, &new.layers[layer].counters);
    add_file_changes(&comparison, (const struct profile *const[]){before, after});
    AUTO_CLEAR_FACTS struct machine_facts old_facts = collect_profile_facts(before),
                                          new_facts = collect_profile_facts(after);
    comparison.differences = machine_facts_find_differences(&old_facts, &new_facts);
    findings_free(findings[0]);
    findings_free(findings[1]);
    return comparison;
}
