#include "plan/batch.h"

#include "base/text.h"
#include "machine/plugin.h"
#include "plan/campaign.h"
#include "plan/walltime.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

// sbatch tokenizes a directive unlike a shell: quotes, backslashes and '#' are special, but nothing is expanded.
static void print_directive_word(const char *text, FILE *out)
{
    bool plain = !strpbrk(text, " \t\v\f\"'\\#$`");
    fputs(plain ? "" : "\"", out);
    for (; *text; text++)
        fprintf(out, "%s%c", strchr("\"\\$`", *text) ? "\\" : "", strchr("\n\r", *text) ? ' ' : *text);
    fputs(plain ? "" : "\"", out);
}

static void print_directive(const char *name, const char *value, FILE *out)
{
    if (!value)
        return;
    fprintf(out, "#SBATCH --%s=", name);
    print_directive_word(value, out);
    fputc('\n', out);
}

static void print_count_directive(const char *name, int64_t count, FILE *out)
{
    if (count > 0)
        fprintf(out, "#SBATCH --%s=%" PRId64 "\n", name, count);
}

static bool uses_storage(const struct plan *plan)
{
    bool storage = false;
    LIST_FOR_EACH(&plan->steps, step)
        storage |= step->benchmark->operand_option != nullptr;
    return storage;
}

struct batch_timing {
    double limit_seconds, warning_seconds; // the warning signal precedes the time limit by warning_seconds
};

[[nodiscard]] static bool compute_job_timing(const struct slurm_batch *batch, struct batch_timing *timing,
                                             struct error *err)
{
    const struct slurm_site *site = batch->site;
    timing->limit_seconds = 1800; // allowance for preallocation, and for points bounded by a pass count
    LIST_FOR_EACH(&batch->plan->steps, step)
        timing->limit_seconds += 2 * campaign_estimate_from_settings(step).max_seconds;
    if (site->walltime && !walltime_parse(site->walltime, &timing->limit_seconds, err))
        return false;
    timing->warning_seconds = site->warning_seconds > 0 ? site->warning_seconds : fmin(120, timing->limit_seconds / 4);
    return timing->warning_seconds < timing->limit_seconds ||
           raise_usage_error(err,
                             "a warning signal %.0f s before a time limit of %.0f s would stop the job as it starts; "
                             "increase --walltime, or reduce 'warning' in the site file",
                             timing->warning_seconds, timing->limit_seconds);
}

// Returns sbatch's --output pattern, which puts the log next to the records in `output`. The caller frees it.
static char *format_log_pattern(const char *output)
{
    if (!output)
        return xstrdup("iohop-run-%j.log");
    const char *extension = strrchr(output, '.');
    char *pattern = xstrdup("");
    for (const char *cursor = output; *cursor && !(cursor == extension && !strcmp(cursor, ".jsonl")); cursor++)
        text_append(&pattern, "", *cursor == '%' ? "%c%%" : "%c", *cursor);
    text_append(&pattern, "", "-%%j.log");
    return pattern;
}

static void print_directives(const struct slurm_batch *batch, struct batch_timing timing, const char *output, FILE *out)
{
    const struct slurm_site *site = batch->site;
    AUTO_FREE char *log = format_log_pattern(output);
    double minutes = ceil(timing.limit_seconds / 60);
    const char *limit =
        isinf(minutes) ? "UNLIMITED" : text_intern_format("%.0f:%02.0f:00", floor(minutes / 60), fmod(minutes, 60));
    print_directive("job-name", text_intern_format("iohop-%s", batch->plan->name), out);
    print_directive("account", site->account, out);
    print_directive("partition", site->partition, out);
    print_directive("qos", site->qos, out);
    print_directive("constraint", site->constraint, out);
    print_count_directive("nodes", site->nodes, out);
    print_count_directive("ntasks-per-node", site->ranks_per_node, out);
    print_count_directive("cpus-per-task", site->cpus_per_rank, out);
    print_count_directive("gpus-per-node", site->gpus_per_node, out);
    fputs(site->exclusive ? "#SBATCH --exclusive\n" : "", out);
    print_directive("time", limit, out);
    fprintf(out, "#SBATCH --signal=B:USR1@%.0f\n", timing.warning_seconds);
    print_directive("output", log, out);
    print_directive("open-mode", "append", out); // a requeued job keeps its job ID
    if (uses_storage(batch->plan))
        fputs("# Jobs with this name run one at a time, since they would compete for storage.\n"
              "#SBATCH --dependency=singleton\n",
              out);
    for (const char *const *flag = site->sbatch_flags; flag && *flag; flag++) {
        // "--mem 0" is two words, and "--comment=a b" one.
        int name_length = (int)strcspn(*flag, " =");
        const char *value = *flag + name_length;
        fputs("#SBATCH ", out);
        print_directive_word(text_intern_format("%.*s", name_length, *flag), out);
        fprintf(out, "%.1s", value);
        print_directive_word(value + !!*value, out);
        fputc('\n', out);
    }
}

static void print_shell_word(const char *prefix, const char *text, FILE *out)
{
    AUTO_FREE char *word = text_quote_for_shell(text);
    fprintf(out, "%s%s", prefix, word);
}

// Splits `text` at whitespace, as in "launcher: srun --mpi=pmi2", and quotes each word.
static void print_shell_words(const char *text, FILE *out)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, " \t"));)
        if (*word)
            print_shell_word(" ", word, out);
}

static void print_environment_setup(const struct slurm_site *site, FILE *out)
{
    for (const char *const *module = site->modules; module && *module; module++) {
        fputs("module load", out);
        print_shell_words(*module, out);
        fputs(" || exit\n", out);
    }
    for (const char *const *assignment = site->environment; assignment && *assignment; assignment++) {
        const char *value = strchr(*assignment, '=') + 1;
        fprintf(out, "export %.*s", (int)(value - *assignment), *assignment);
        print_shell_word("", value, out);
        fputc('\n', out);
    }
    if (site->cpus_per_rank > 0) // some versions of srun do not inherit it
        fprintf(out, "export SRUN_CPUS_PER_TASK=%" PRId64 "\n", site->cpus_per_rank);
}

// Returns the value of environment variable `name` in the site's `environment`, or null.
static const char *get_site_variable(const struct slurm_site *site, const char *name)
{
    const char *value = nullptr;
    size_t length = strlen(name);
    for (const char *const *pair = site->environment; pair && *pair; pair++)
        if (!strncmp(*pair, name, length) && (*pair)[length] == '=')
            value = *pair + length + 1;
    return value;
}

static void print_launcher_command(const struct slurm_site *site, FILE *out)
{
    AUTO_FREE char *words = xstrdup(site->launcher);
    for (const char *const *flag = site->launcher_flags; flag && *flag; flag++)
        text_append(&words, " ", "%s", *flag);
    print_shell_words(words, out);
    AUTO_FREE char *program = xasprintf("%.*s", (int)strcspn(words, " \t"), words);
    if (strcmp(basename(program), "srun") != 0 || strstr(words, "--mpi") || get_site_variable(site, "SLURM_MPI_TYPE") ||
        site->nodes * site->ranks_per_node == 1)
        return;
    const char *mpi = get_site_variable(site, "IOHOP_MPI") ?: plugin_select_mpi();
    fputs(strcmp(mpi, "mpich") == 0 ? " --mpi=pmi2" : " --mpi=pmix", out);
}

bool batch_print_script(const struct slurm_batch *batch, const char *output, FILE *out, struct error *err)
{
    struct batch_timing timing;
    AUTO_FREE char *program = realpath("/proc/self/exe", nullptr);
    AUTO_FREE char *directory = getcwd(nullptr, 0), *plan = realpath(batch->plan->source.path, nullptr);
    if (!compute_job_timing(batch, &timing, err))
        return false;
    if (!plan || !program || !directory)
        return raise_usage_error(err, "cannot resolve the absolute paths for a job that runs %s: %m",
                                 batch->plan->source.path);

    // The `module` command is defined only in a login shell.
    fputs(batch->site->modules ? "#!/bin/bash -l\n" : "#!/bin/bash\n", out);
    print_directives(batch, timing, output, out);
    fputc('\n', out);
    print_environment_setup(batch->site, out);
    print_shell_word("cd ", directory, out);
    fputs(" || exit\n\n# The launcher forwards the warning signal, and iohop stops in a resumable state.\nexec", out);
    print_launcher_command(batch->site, out);
    print_shell_word(" ", program, out);
    print_shell_word(" run ", plan, out);
    fputs(batch->arguments, out);
    if (output)
        print_shell_word(" -o ", output, out);
    else
        fputs(" -o \"iohop-run-$SLURM_JOB_ID.jsonl\"", out);
    fputs(batch->resume  ? " --resume\n"
          : batch->force ? " \"$([ -n \"$SLURM_RESTART_COUNT\" ] && echo --resume || echo --force)\"\n"
                         : " ${SLURM_RESTART_COUNT:+--resume}\n",
          out);
    return true;
}
