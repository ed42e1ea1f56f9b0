#include "profile/sampler/python_sites.h"

#include "base/memory.h"
#include "base/string_map.h"
#include "profile/sampler/frames.h"

#include <string.h>

constexpr int KEY_COUNT = 4;

// For each key, the site with the majority of the time, by the Boyer-Moore vote.
struct site_votes {
    struct string_map keys;
    size_t count;
    struct site_vote {
        uint32_t call_site;
        int64_t margin_ns;
    } *votes;
};

// From the most specific key to the least. Few of many small files are ever sampled, but their directories are.
static char *make_vote_key(int level, uint32_t process, enum profile_call_type call, const char *path)
{
    size_t length = strlen(path);
    for (int i = 1; i < level; i++)
        length = (char *)(memrchr(path, '/', length) ?: path) - path;
    return xasprintf("%d %u %d %.*s", level, process, level ? -1 : call, (int)length, path);
}

static void add_vote(struct site_votes *table, const char *key, const struct profile_sample *sample)
{
    size_t index = string_map_add_key(&table->keys, key);
    struct site_vote *vote = index == table->count ? APPEND(table->votes, table->count) : &table->votes[index];
    vote->margin_ns += vote->call_site == sample->call_site ? sample->ns : -sample->ns;
    if (vote->margin_ns <= 0)
        *vote = (struct site_vote){sample->call_site, -vote->margin_ns};
}

static uint32_t find_voted_site(const struct site_votes *table, const struct profile *profile,
                                const struct profile_activity *activity)
{
    for (int level = 0; level < KEY_COUNT && activity->file != NO_INDEX; level++) {
        AUTO_FREE char *key =
            make_vote_key(level, activity->process, activity->call, profile->files[activity->file].path);
        ptrdiff_t index = string_map_find_key(&table->keys, key);
        if (index >= 0)
            return table->votes[index].call_site;
    }
    return NO_INDEX;
}

static void replace_activity_sites(const struct site_votes *table, const struct profile *profile, const bool *is_kept,
                                   struct profile_activity *activities, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (profile->processes[activities[i].process].is_python &&
            (activities[i].call_site == NO_INDEX || !is_kept[activities[i].call_site]))
            activities[i].call_site = table->count ? find_voted_site(table, profile, &activities[i]) : NO_INDEX;
}

void python_sites_replace_native(struct profile *profile)
{
    struct site_votes table = {};
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        for (int level = 0; level < KEY_COUNT && sample->python_stack && sample->activity == TIME_IO && sample->path;
             level++) {
            AUTO_FREE char *key = make_vote_key(level, sample->process, sample->call, sample->path);
            add_vote(&table, key, sample);
        }
    }
    AUTO_FREE bool *is_kept = xcalloc(profile->call_site_count + 1, sizeof *is_kept);
    for (size_t i = 0; i < profile->call_site_count; i++)
        is_kept[i] = frames_is_user_library_site(&profile->call_sites[i]);
    replace_activity_sites(&table, profile, is_kept, profile->by_call_site, profile->by_call_site_count);
    replace_activity_sites(&table, profile, is_kept, profile->timeline, profile->timeline_count);
    string_map_clear(&table.keys);
    free(table.votes);
}
