#include "profile/narrow/subset.h"

#include "base/memory.h"
#include "base/units.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

static int64_t convert_to_ns(double seconds)
{
    return llround(fmin(seconds * NS_PER_S, 0x1p62));
}

// A relative pattern may start at any directory, and a pattern that matches a directory matches its contents.
static bool matches_pattern(const char *pattern, const char *path)
{
    if (fnmatch(pattern, path, FNM_LEADING_DIR) == 0 || !strcmp(pattern, path))
        return true;
    const char *slash = strchr(path, '/');
    while (*pattern != '/' && slash && fnmatch(pattern, slash + 1, FNM_LEADING_DIR) != 0)
        slash = strchr(slash + 1, '/');
    return *pattern != '/' && slash;
}

static bool matches_path(const char *pattern, const char *path)
{
    pattern += strncmp(pattern, "./", 2) ? 0 : 2;
    size_t length = strlen(pattern);
    if (length < 1 || pattern[length - 1] != '/')
        return length > 0 && matches_pattern(pattern, path);
    AUTO_FREE char *contents = xasprintf("%s*", pattern);
    return matches_pattern(contents, path);
}

bool filter_matches_path(const struct profile_filter *filter, const char *path)
{
    for (const char *const *pattern = filter->paths; pattern && *pattern; pattern++)
        if (matches_path(*pattern, path))
            return true;
    return !filter->paths;
}

[[nodiscard]] static bool select_files(bool *has_file, const struct profile *profile, const char *pattern,
                                       struct error *err)
{
    bool found = false;
    for (size_t i = 0; i < profile->file_count; i++) {
        const struct profile_file *file = &profile->files[i];
        AUTO_FREE char *contents = file->rolled_up ? xasprintf("%s/*", file->path) : nullptr;
        if (matches_path(pattern, contents ?: file->path))
            found = has_file[i] = true;
    }
    return found || raise_usage_error(err, "--path '%s' matches no file in %s; '--format csv' lists its files", pattern,
                                      profile->path);
}

enum process_key : uint8_t { PROCESS_BY_PID, PROCESS_BY_RANK, PROCESS_BY_NAME };

static bool matches_process(const struct profile_process *process, enum process_key key, const char *text)
{
    if (key == PROCESS_BY_NAME) {
        const char *command = process->command ?: "";
        AUTO_FREE char *program = xasprintf("%.*s", (int)strcspn(command, " "), command);
        return *program && (fnmatch(text, basename(program), 0) == 0 || fnmatch(text, program, 0) == 0);
    }
    return *text && !text[strspn(text, "0123456789")] &&
           strtoll(text, nullptr, 10) == (key == PROCESS_BY_PID ? process->pid : process->rank);
}

[[nodiscard]] static bool select_processes(bool *has_process, const struct profile *profile, const char *text,
                                           struct error *err)
{
    static const char *const prefixes[] = {"pid:", "rank:", ""};
    for (enum process_key key = 0; key <= PROCESS_BY_NAME; key++) {
        size_t prefix_length = strncmp(text, prefixes[key], strlen(prefixes[key])) ? 0 : strlen(prefixes[key]);
        bool found = false;
        for (size_t i = 0; i < profile->process_count; i++)
            if (matches_process(&profile->processes[i], key, text + prefix_length))
                found = has_process[i] = true;
        if (found)
            return true;
    }
    return raise_usage_error(err, "--process '%s' is not a PID, a rank (0 to %d) or a program's name in %s", text,
                             MAX(profile->rank_count - 1, 0), profile->path);
}

static bool is_alive_in_window(const struct profile_subset *subset, const struct profile_process *process)
{
    return process->start_ns < subset->end_ns && (process->end_ns == ABSENT || process->end_ns >= subset->start_ns);
}

bool subset_resolve_filter(struct profile_subset *subset, const struct profile *profile,
                           const struct profile_filter *filter, struct error *err)
{
    int64_t end_ns = filter->to_seconds < 0 ? INT64_MAX : convert_to_ns(filter->to_seconds);
    *subset = (struct profile_subset){convert_to_ns(fmax(filter->from_seconds, 0)),
                                      end_ns < profile->run_ns ? end_ns : INT64_MAX,
                                      xcalloc(profile->file_count + 1, sizeof *subset->has_file),
                                      profile->process_count,
                                      xcalloc(profile->process_count + 1, sizeof *subset->process_indices),
                                      .has_all_files = !filter->paths};
    if (subset->start_ns > 0 && subset->start_ns >= profile->run_ns)
        return raise_usage_error(err, "--from-time %s is not before the end of the run, which took %s",
                                 format_seconds(filter->from_seconds).text,
                                 format_seconds(counter_convert_to_seconds(profile->run_ns)).text);
    memset(subset->has_file, !filter->paths, profile->file_count);
    for (const char *const *pattern = filter->paths; pattern && *pattern; pattern++)
        if (!select_files(subset->has_file, profile, *pattern, err))
            return false;
    AUTO_FREE bool *has_process = xcalloc(profile->process_count + 1, sizeof *has_process);
    for (const char *const *text = filter->processes; text && *text; text++)
        if (!select_processes(has_process, profile, *text, err))
            return false;
    for (size_t i = 0; i < profile->process_count; i++)
        subset->process_indices[i + 1] =
            subset->process_indices[i] +
            ((has_process[i] || !filter->processes) && is_alive_in_window(subset, &profile->processes[i]));
    return true;
}

void subset_free(struct profile_subset *subset)
{
    free(subset->has_file);
    free(subset->process_indices);
}

double subset_get_overlap(const struct profile_subset *subset, int64_t start_ns, int64_t end_ns)
{
    start_ns = MAX(start_ns, 0);
    if (end_ns <= start_ns)
        return start_ns >= subset->start_ns && start_ns < subset->end_ns;
    int64_t overlap_ns = MIN(end_ns, subset->end_ns) - MAX(start_ns, subset->start_ns);
    return (double)MAX(overlap_ns, 0) / (double)(end_ns - start_ns);
}

int64_t subset_convert_timestamp(const struct profile_subset *subset, int64_t timestamp_ns)
{
    return timestamp_ns == ABSENT ? ABSENT : CLAMP(timestamp_ns, subset->start_ns, subset->end_ns) - subset->start_ns;
}

int64_t counter_scale_value(int64_t value, double fraction)
{
    return value < 0 || fraction >= 1 ? value : llround(fmin((double)value * fraction, 0x1p62));
}
