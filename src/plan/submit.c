// Submits a plan's jobs with sbatch. A job's script, log and records share one path stem.
#include "plan/batch.h"

#include "base/text.h"
#include "machine/output.h"
#include "plan/resume.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// sbatch itself prints the job ID or its error message.
[[nodiscard]] static bool run_sbatch(const char *script, struct error *err)
{
    pid_t child;
    int status = 0;
    fflush(stdout);
    errno =
        posix_spawnp(&child, "sbatch", nullptr, nullptr, (char *[]){"sbatch", "--", (char *)script, nullptr}, environ);
    if (errno != 0)
        return raise_usage_error(err, "cannot start sbatch: %m; --sbatch prints the script without it");
    return (waitpid(child, &status, 0) == child && status == 0) ||
           raise_usage_error(err, "sbatch rejected the job; --sbatch prints its script");
}

// A timeout also writes an end record: with a reason, or after the failed point that it left unfinished.
static bool is_run_complete(const struct record_list *saved)
{
    const struct record *end = record_list_get(saved, saved->count - 1);
    const struct point *point = RECORD_AS(point, record_list_get(saved, saved->count - 2));
    bool timed_out = end->reason || (point && point->status == STATUS_FAILED && !point->finishes);
    return end->type == RECORD_END && end->status != STATUS_INTERRUPTED && !timed_out;
}

// Checks that the job's files can be written or resumed. Appends `stem` to `pending` unless its saved run is complete.
[[nodiscard]] static bool validate_job_files(const struct slurm_batch *batch, const char *stem,
                                             struct string_list *pending, struct error *err)
{
    AUTO_FREE char *records = xasprintf("%s.jsonl", stem), *script = xasprintf("%s.sh", stem);
    AUTO_CLEAR_RECORDS struct record_list saved = {};
    bool is_resumed = batch->resume && resume_has_records(records), replace = batch->force || batch->resume;
    int rank_count = (int)(batch->site->nodes * batch->site->ranks_per_node);
    bool ok = is_resumed ? resume_load_run(records, batch->plan, rank_count, &saved, err)
                         : output_validate_path(records, replace, err) && output_validate_path(script, replace, err);
    if (ok && is_resumed && is_run_complete(&saved))
        print_notice("%s is complete", records);
    else
        string_list_append(pending, stem);
    return ok;
}

[[nodiscard]] static bool submit_job(const struct slurm_batch *batch, const char *stem, struct error *err)
{
    AUTO_FREE char *records = xasprintf("%s.jsonl", stem), *script = xasprintf("%s.sh", stem);
    FILE *file = output_create_file(script, batch->force || batch->resume, err);
    if (!file)
        return false;
    bool printed = batch_print_script(batch, records, file, err);
    bool ok = output_close_file(file, script, printed ? err : IGNORE_ERROR) && printed && run_sbatch(script, err);
    if (!ok)
        unlink(script);
    return ok;
}

bool batch_submit_jobs(const struct slurm_batch *batch, int job_count, const char *output, struct error *err)
{
    AUTO_FREE char *default_output = output_make_timestamped_name("run", "jobs");
    output = output ?: default_output;
    const char *extension = strrchr(output, '.');
    bool is_directory = !extension || strcmp(extension, ".jsonl") != 0;
    if (!is_directory && job_count > 1)
        return raise_usage_error(err, "%d jobs cannot share %s; name a directory with -o", job_count, output);
    while (batch->resume && is_directory && access(text_intern_format("%s/job%d.sh", output, job_count + 1), F_OK) == 0)
        job_count++;
    bool created = is_directory && mkdir(output, 0777) == 0;
    if (is_directory && !created && errno != EEXIST)
        return raise_usage_error(err, "cannot create %s: %m; choose another directory with -o", output);
    AUTO_FREE_LIST struct string_list pending = {};
    bool ok = true;
    for (int job = 1; ok && job <= job_count; job++) {
        AUTO_FREE char *stem =
            is_directory ? xasprintf("%s/job%d", output, job) : xasprintf("%.*s", (int)(extension - output), output);
        ok = validate_job_files(batch, stem, &pending, err);
    }
    LIST_FOR_EACH(&pending, stem)
        ok = ok && submit_job(batch, *stem, err);
    if (!ok) {
        if (created)
            rmdir(output); // fails harmlessly if it holds a submitted job's files
        return false;
    }
    AUTO_FREE char *quoted_output = text_quote_for_shell(output);
    print_notice("see the results with: iohop report %s", quoted_output);
    return true;
}
