#include "advice/findings/sample_selection.h"

#include "base/string_map.h"

#include <math.h>

const struct profile_call_site *sample_get_call_site(const struct access_analysis *analysis,
                                                     const struct profile_sample *sample)
{
    return sample && sample->call_site != NO_INDEX ? &analysis->profile->call_sites[sample->call_site] : nullptr;
}

const struct file_group *sample_get_file_group(const struct access_analysis *analysis,
                                               const struct profile_sample *sample)
{
    uint32_t file = analysis->sample_states[sample - analysis->profile->samples].file;
    return file == NO_INDEX ? nullptr : analysis->groups.by_file[file];
}

bool call_site_has_same_function(const struct profile_call_site *a, const struct profile_call_site *b)
{
    return a && b && (a == b || (a->function && b->function && !strcmp(a->function, b->function)));
}

// Sums time by name, to find the name with the most.
struct time_ranking {
    struct string_map names;
    size_t count, first_index;
    struct ranking_entry {
        int64_t ns;
        const struct profile_sample *longest;
    } *entries;
};

static void ranking_add_sample(struct time_ranking *ranking, const char *name, const struct profile_sample *sample,
                               int64_t ns)
{
    size_t index = string_map_add_key(&ranking->names, name);
    struct ranking_entry *entry =
        index == ranking->count ? APPEND(ranking->entries, ranking->count) : &ranking->entries[index];
    entry->ns = counter_add_values(entry->ns, ns);
    if (!entry->longest || sample->critical_ns > entry->longest->critical_ns)
        entry->longest = sample;
    if (entry->ns > ranking->entries[ranking->first_index].ns)
        ranking->first_index = index;
}

// Frees `ranking`, and returns null if it is empty.
static const struct profile_sample *ranking_take_first(struct time_ranking *ranking)
{
    const struct profile_sample *sample = ranking->count ? ranking->entries[ranking->first_index].longest : nullptr;
    string_map_clear(&ranking->names);
    free(ranking->entries);
    return sample;
}

// Ranks functions first, because the time of one may be divided among many lines.
static const struct profile_sample *find_dominant_sample(const struct access_analysis *analysis,
                                                         const struct sample_selection *selection)
{
    struct time_ranking functions = {}, lines = {};
    for (size_t i = 0; i < selection->count; i++) {
        const struct profile_sample *sample = selection->items[i];
        const struct profile_call_site *site = sample_get_call_site(analysis, sample);
        if (site)
            ranking_add_sample(&functions, site->function ?: "", sample, sample->critical_ns);
    }
    const struct profile_call_site *function = sample_get_call_site(analysis, ranking_take_first(&functions));
    for (size_t i = 0; i < selection->count; i++) {
        const struct profile_sample *sample = selection->items[i];
        const struct profile_call_site *site = sample_get_call_site(analysis, sample);
        if (function && !(site && !strcmp(site->function ?: "", function->function ?: "")))
            continue;
        char key[32];
        snprintf(key, sizeof key, "%lld", !site ? 0 : site->line ?: (long long)site->offset);
        ranking_add_sample(&lines, key, sample, sample->critical_ns);
    }
    return ranking_take_first(&lines);
}

static const char *find_dominant_path(const struct sample_selection *selection)
{
    struct time_ranking paths = {};
    for (size_t i = 0; i < selection->count; i++)
        if (selection->items[i]->path)
            ranking_add_sample(&paths, selection->items[i]->path, selection->items[i], selection->items[i]->ns);
    const struct profile_sample *sample = ranking_take_first(&paths);
    return sample ? sample->path : nullptr;
}

static void sum_slowest_rank(const struct profile *profile, struct sample_selection *selection)
{
    AUTO_FREE double *rank_ns = xcalloc(profile->rank_count, sizeof *rank_ns);
    int32_t slowest_rank = 0;
    for (size_t i = 0; i < selection->count; i++) {
        int32_t rank = profile->processes[selection->items[i]->process].rank;
        rank_ns[rank] += (double)selection->items[i]->critical_ns;
        slowest_rank = rank_ns[rank] > rank_ns[slowest_rank] ? rank : slowest_rank;
    }
    for (size_t i = 0; i < selection->count; i++) {
        const struct profile_sample *sample = selection->items[i];
        if (profile->processes[sample->process].rank != slowest_rank)
            continue;
        double seconds = (double)sample->critical_ns / NS_PER_S;
        selection->seconds += seconds;
        selection->activity_seconds[sample->activity] += seconds;
        selection->library_seconds[sample->library] += sample->activity == TIME_IO_LIBRARY ? seconds : 0;
    }
}

static struct sample_selection select_samples(const struct access_analysis *analysis, sample_predicate *predicate,
                                              const void *context, bool include_claimed)
{
    const struct profile *profile = analysis->profile;
    struct sample_selection selection = {};
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        if ((analysis->sample_states[i].claimed && !include_claimed) || !predicate(sample, context))
            continue;
        double start = (double)sample->start_ns / NS_PER_S, seconds = (double)sample->ns / NS_PER_S;
        selection.start = selection.count ? fmin(selection.start, start) : start;
        selection.end = fmax(selection.end, start + seconds);
        selection.thread_seconds += seconds;
        *APPEND(selection.items, selection.count) = sample;
    }
    if (!selection.count)
        return selection;
    sum_slowest_rank(profile, &selection);
    selection.dominant = find_dominant_sample(analysis, &selection);
    selection.path = find_dominant_path(&selection);
    return selection;
}

struct sample_selection samples_select_all(const struct access_analysis *analysis, sample_predicate *predicate,
                                           const void *context)
{
    return select_samples(analysis, predicate, context, true);
}

struct sample_selection samples_select_unclaimed(const struct access_analysis *analysis, sample_predicate *predicate,
                                                 const void *context)
{
    return select_samples(analysis, predicate, context, false);
}

void samples_free_selection(struct sample_selection *selection)
{
    free(selection->items);
}
