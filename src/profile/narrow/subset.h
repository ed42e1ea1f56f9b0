// A filter, resolved to the files, processes and times of one profile.
#pragma once

#include "profile/model.h"

struct profile_filter {
    double from_seconds, to_seconds; // since the start of the run; negative if not given
    const char *const *paths;        // shell patterns; null-terminated, or null for all files
    const char *const *processes;    // "PID", "RANK", "pid:PID", "rank:RANK" or a program's name; as `paths`
};

struct profile_subset {
    int64_t start_ns, end_ns; // `end_ns` is exclusive, and INT64_MAX for the end of the run
    bool *has_file;           // by file index
    size_t process_count;     // before narrowing
    // The number of selected processes before each index, up to `process_count`: for a selected one, its new index.
    uint32_t *process_indices;
    bool has_all_files;
};

[[nodiscard]] bool subset_resolve_filter(struct profile_subset *subset, const struct profile *profile,
                                         const struct profile_filter *filter, struct error *err);
void subset_free(struct profile_subset *subset);

bool filter_matches_path(const struct profile_filter *filter, const char *path);

static inline bool subset_has_window(const struct profile_subset *subset)
{
    return subset->start_ns > 0 || subset->end_ns < INT64_MAX;
}

// Counts the selected ones among the `count` processes from index `first`.
static inline uint32_t subset_count_processes(const struct profile_subset *subset, uint32_t first, uint32_t count)
{
    return subset->process_indices[first + count] - subset->process_indices[first];
}

// Calls on an unknown file are selected only if all files are.
static inline bool subset_has_calls(const struct profile_subset *subset, uint32_t file, uint32_t process)
{
    return (file == NO_INDEX ? subset->has_all_files : subset->has_file[file]) &&
           subset_count_processes(subset, process, 1);
}

// Returns the fraction of the interval that is in the window. An instant is either inside or outside.
double subset_get_overlap(const struct profile_subset *subset, int64_t start_ns, int64_t end_ns);

// Clamps `timestamp_ns` to the window, and makes it relative to that. Preserves ABSENT.
int64_t subset_convert_timestamp(const struct profile_subset *subset, int64_t timestamp_ns);

// Returns `value` times `fraction`, rounded. Preserves ABSENT.
int64_t counter_scale_value(int64_t value, double fraction);
