#include "cli/input.h"

#include "advice/repeats.h"
#include "base/memory.h"
#include "machine/output.h"
#include "measure/results.h"
#include "profile/open.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

[[nodiscard]] static bool load_results(char *const *paths, int count, enum results_source source,
                                       struct record_list *records, struct error *err)
{
    for (int i = 0; i < count; i++) {
        if (profile_has_known_format(paths[i]))
            return raise_usage_error(err, "%s is a profile, and cannot be combined with results in one report",
                                     paths[i]);
        if (!results_load_file(paths[i], source, records, err))
            return false;
    }
    return true;
}

// A shell pipe (/dev/...) can be read only once, so it is not probed: only results can be loaded from a pipe.
static bool is_results_file(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return false;
    return S_ISREG(status.st_mode) ? results_is_recognized_file(path)
                                   : S_ISFIFO(status.st_mode) && !strncmp(path, "/dev/", 5);
}

static int has_results_extension(const struct dirent *entry)
{
    return fnmatch("*.jsonl", entry->d_name, FNM_PERIOD) == 0;
}

// Merges the jobs of one plan into one run, and concatenates other results. Leaves `records` empty if `directory` is
// not a directory that contains results.
[[nodiscard]] static bool load_results_directory(const char *directory, enum results_source source,
                                                 struct record_list *records, struct error *err)
{
    AUTO_FREE struct dirent **entries = nullptr;
    bool ok = true;
    for (int i = 0, count = scandir(directory, &entries, has_results_extension, versionsort); i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, entries[i]->d_name);
        if (is_results_file(path))
            output_inherit_permissions(path);
        ok = ok && (!is_results_file(path) || results_load_file(path, source, records, err));
        free(entries[i]);
    }
    if (ok)
        repeats_merge_jobs(records);
    return ok;
}

[[nodiscard]] static bool load_profile_collection(char *const *paths, int count, enum log_grouping grouping,
                                                  struct report_input *input, struct error *err)
{
    struct profile_collection *collection = collection_scan_paths((const char *const *)paths, count, err);
    if (!collection)
        return false;
    for (size_t i = 0; i < collection->member_count; i++)
        output_inherit_permissions(collection->members[i].path);
    output_restrict_stdout();
    if (grouping == GROUP_JOBS || (grouping == GROUP_AUTO && !collection->is_single_workflow)) {
        input->jobs = collection;
        return true;
    }
    input->profile = collection_merge_members(collection, paths[0], err);
    collection_free(collection);
    return input->profile;
}

bool input_load_paths(char *const *paths, int count, enum log_grouping grouping, enum results_source source,
                      struct loaded_input *input, struct error *err)
{
    for (int i = 0; i < count; i++)
        output_inherit_permissions(paths[i]);
    output_restrict_stdout();
    bool has_results_file = false;
    for (int i = 0; i < count && !has_results_file; i++)
        has_results_file = is_results_file(paths[i]);
    if (has_results_file ? !load_results(paths, count, source, &input->records, err)
                         : count == 1 && !load_results_directory(paths[0], source, &input->records, err))
        return false;
    if (input->records.count > 0) {
        input->content.results = &input->records;
        return true;
    }
    if (count > 1 || grouping == GROUP_JOBS || profile_is_collection(paths[0]))
        return load_profile_collection(paths, count, grouping, &input->content, err);
    return (input->content.profile = profile_open(paths[0], err));
}

void input_free(struct loaded_input *input)
{
    record_list_clear(&input->records);
    profile_free(input->content.profile);
    collection_free(input->content.jobs);
}
