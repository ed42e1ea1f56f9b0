#include "plan/resume.h"

#include "advice/repeats.h"
#include "measure/results.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

// The "plan" record is the second line of a run's file.
static bool is_run_of_plan(const char *path, const char *plan_name)
{
    AUTO_FREE char *line = nullptr;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    bool has_second_line = file && getline(&line, &capacity, file) > 0 && getline(&line, &capacity, file) > 0;
    if (file)
        fclose(file);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): AUTO_FREE releases `line`
    AUTO_FREE_RECORD struct record *record = has_second_line ? record_parse_line(line, false) : nullptr;
    const struct plan_record *plan = RECORD_AS(plan_record, record);
    return plan && text_equals(plan->name, value_from_string(plan_name).text);
}

const char *resume_find_newest_run(const char *plan_name)
{
    glob_t matches = {};
    glob("iohop-run-*.jsonl", 0, nullptr, &matches);
    const char *newest = nullptr;
    double newest_mtime = 0;
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        struct stat status;
        if (stat(matches.gl_pathv[i], &status) != 0)
            continue;
        double mtime = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
        if (mtime >= newest_mtime && is_run_of_plan(matches.gl_pathv[i], plan_name)) {
            newest = text_intern(matches.gl_pathv[i]);
            newest_mtime = mtime;
        }
    }
    globfree(&matches);
    return newest;
}

bool resume_has_records(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

bool resume_load_run(const char *path, const struct plan *plan, int rank_count, struct record_list *saved,
                     struct error *err)
{
    if (!results_load_file(path, RESULTS_KEEP_SOURCE, saved, err))
        return false;
    const struct run_record *run = RECORD_AS(run_record, record_list_get(saved, 0));
    const struct plan_record *saved_plan = RECORD_AS(plan_record, record_list_get(saved, 1));
    if (!run || !saved_plan || record_list_count_type(saved, RECORD_RUN) > 1)
        return raise_usage_error(err, "%s is not a single run of a plan, so it cannot be resumed", path);
    if (run->ranks != rank_count)
        return raise_usage_error(err,
                                 "%s was started with %" PRId64 " rank(s), not %d; resume it with the same rank count",
                                 path, run->ranks, rank_count);
    AUTO_FREE_RECORD struct plan_record *current_plan = plan_create_record(plan);
    const char *change = repeats_describe_plan_change(saved_plan, current_plan);
    return !change || raise_usage_error(
                          err, "the plan has changed since %s was started: %s; revert the change, or start a new run",
                          path, change);
}
