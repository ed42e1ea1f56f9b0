// iohop profile: runs a program with the recorder preloaded.
#include "report/profile.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "cli/command.h"
#include "machine/host.h"
#include "machine/sysfs.h"
#include "profile/native/attach.h"
#include "profile/native/child.h"
#include "profile/native/job.h"
#include "profile/native/live_directory.h"
#include "profile/native/recovery.h"
#include "profile/native/sample_blocks.h"
#include "profile/native/worker_process.h"
#include "profile/open.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

constexpr bool IS_SANITIZED = __has_feature(address_sanitizer); // its shadow memory exceeds any RLIMIT_DATA

constexpr double START_STALL_TIMEOUT_S = 10;
constexpr double FINISH_STALL_TIMEOUT_S = 60;
constexpr double RECOVERY_STALL_TIMEOUT_S = 2;

// A smaller spool's summary needs too little memory to be worth limiting.
constexpr uint64_t MIN_LIMITED_SPOOL_BYTES = 1 << 20;

struct profile_options {
    const char *output, *spool;
    bool force, trace, quiet;
    double delay, duration, time;
    int64_t memory, pid;
};

#define FIELD(name) offsetof(struct profile_options, name)

static const struct option_spec profile_options[] = {
    {"output", OPTION_TEXT, FIELD(output),
     "The profile's path, or a directory for it (default: a dated name in the current directory)", .short_name = 'o',
     .value_name = "PATH"},
    {"force", OPTION_FLAG, FIELD(force), "Replace an existing profile"},
    {"trace", OPTION_FLAG, FIELD(trace), "Also record every operation, with its time, offset and size"},
    {"delay", OPTION_SECONDS, FIELD(delay), "Start tracing this long after the program starts", .max = 1e9},
    {"duration", OPTION_SECONDS, FIELD(duration), "Trace for this long", .min = 1e-6, .max = 1e9},
    {"memory", OPTION_BYTES, FIELD(memory),
     "The counter memory per process, above which new files are aggregated by directory", .default_text = "2G",
     .min = 1 << 20},
    {"spool", OPTION_TEXT, FIELD(spool),
     "Record in this directory, and copy to the profile periodically (default: only if the profile "
     "is on a network file system, and then in $TMPDIR, /tmp or /dev/shm)",
     .value_name = "DIR"},
    {"pid", OPTION_COUNT, FIELD(pid), "Observe this running process and its children, instead of running a command",
     .min = 1, .max = INT32_MAX, .value_name = "PID"},
    {"time", OPTION_SECONDS, FIELD(time), "With --pid, observe for this long (default: until it exits, or Ctrl-C)",
     .min = 0.01, .max = 1e9},
    {"quiet", OPTION_FLAG, FIELD(quiet), "Print no summary", .short_name = 'q'},
    {},
};

static void configure_job(struct profile_job *job, const struct profile_options *options, char *const *command)
{
    job_init_defaults(job, command);
    job->memory_limit = options->memory;
    if (options->trace || options->delay != UNSET || options->duration != UNSET || getenv("DXT_ENABLE_IO_TRACE")) {
        job->trace_from_ns = (int64_t)(MAX(options->delay, 0) * NS_PER_S);
        job->trace_until_ns =
            options->duration == UNSET ? INT64_MAX : job->trace_from_ns + (int64_t)(options->duration * NS_PER_S);
    }
}

// The generated name must be identical on all ranks of a job, and differ between jobs started in the same second.
static char *make_profile_path(const char *output, const struct profile_job *job)
{
    struct stat status;
    if (output && *output && output[strlen(output) - 1] == '/')
        live_create_directories(output);
    if (output && (stat(output, &status) || !S_ISDIR(status.st_mode)))
        return xstrdup(output);
    char date[32];
    strftime(date, sizeof date, job->launched_count ? "%Y%m%d" : "%Y%m%d-%H%M%S", localtime(&(time_t){time(nullptr)}));
    const char *slash = output && output[strlen(output) - 1] != '/' ? "/" : "";
    return xasprintf("%s%siohop-profile-%s-%06x.iohop", output ?: "", slash, date, (unsigned)job->key & 0xffffff);
}

static void warn_if_container_runtime(char *const *command)
{
    static const char *const runtimes[] = {"docker", "podman",  "nerdctl", "apptainer", "singularity",
                                           "enroot", "shifter", "ch-run",  "sarus"};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (!strcmp(basename(*command), runtimes[i]))
            print_notice("the recorder cannot follow %s into a container; run iohop profile inside it", runtimes[i]);
}

static void print_profile_summary(const char *path)
{
    struct error err;
    struct profile *profile = profile_open(path, &err);
    if (profile) {
        AUTO_FREE char *word = text_quote_for_shell(path);
        profile_print_summary(profile, stderr);
        fputc('\n', stderr);
        print_notice("for more, run: iohop report %s", word);
    } else {
        error_print(&err);
    }
    profile_free(profile);
}

// Clients cache a directory's attributes, but ask the server for its free space.
static void probe_output_directory(void *output)
{
    char *path = xstrdup(output ?: "."), *slash;
    struct statfs status;
    while (statfs(path, &status) && (slash = strrchr(path, '/')))
        *slash = '\0';
    if (*path && statfs(path, &status))
        statfs(".", &status);
    free(path);
}

[[nodiscard]] static bool check_output_responds(const char *output, struct error *err)
{
    pid_t worker = worker_process_start(probe_output_directory, (void *)output);
    return worker_process_wait(worker, START_STALL_TIMEOUT_S) != WORKER_STALLED ||
           raise_error(err, "the file system of %s does not respond", output ?: "the current directory");
}

static void merge_abandoned_spools(void *spools)
{
    recovery_merge_spools(spools);
}

static void recover_killed_jobs(const char *spool_directory)
{
    char **spools = recovery_list_abandoned_spools(spool_directory);
    if (*spools)
        worker_process_wait(worker_process_start(merge_abandoned_spools, spools), RECOVERY_STALL_TIMEOUT_S);
    sysfs_free_names(spools);
}

// Makes an allocation fail before the out-of-memory killer runs, since that may kill every process of the cgroup.
static void limit_summary_memory()
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit))
        return;
    limit.rlim_cur = MIN(limit.rlim_cur, (rlim_t)host_get_available_memory() / 4 * 3);
    setrlimit(RLIMIT_DATA, &limit);
}

struct finish_task {
    struct profile_recording *recording;
    struct sampler *sampler;
    bool quiet;
};

static void finish_and_summarize(void *context)
{
    const struct finish_task *task = context;
    struct profile_recording *recording = task->recording;
    AUTO_FREE char *requested_name = xstrdup(basename(recording->profile_path));
    struct error err;
    bool is_complete;
    if (!recording_finish_profile(recording, &is_complete, &err)) {
        error_print(&err);
        return;
    }
    if (strcmp(requested_name, basename(recording->profile_path)) != 0)
        print_notice("%s was replaced during the run, so the profile is %s", requested_name, recording->profile_path);
    if (!is_complete || task->quiet)
        return;
    if (!IS_SANITIZED && recording->header->end_offset >= MIN_LIMITED_SPOOL_BYTES)
        limit_summary_memory();
    AUTO_FREE char *directory = getcwd(nullptr, 0);
    size_t length = directory ? strlen(directory) : 0;
    bool is_inside =
        length && !strncmp(recording->profile_path, directory, length) && recording->profile_path[length] == '/';
    print_profile_summary(recording->profile_path + (is_inside ? length + 1 : 0));
}

static void store_samples(void *context)
{
    const struct finish_task *task = context;
    struct error err;
    if (!sample_blocks_append_to_spool(task->sampler, task->recording->fd, task->recording->header, &err))
        error_print(&err);
}

static void finish_recording(struct profile_recording *recording, const struct command_outcome *outcome, bool quiet)
{
    struct finish_task task = {recording, outcome->sampler, quiet};
    double timeout_s = outcome->flags & SPOOL_INTERRUPTED ? TERMINATION_STALL_TIMEOUT_S : FINISH_STALL_TIMEOUT_S;
    // Naming the samples' frames reads the programs' files, so it has a worker of its own.
    if (!task.sampler)
        print_notice("the sampler failed or stalled, so the profile has calls but no samples");
    else if (sampler_has_samples(task.sampler))
        worker_process_wait(worker_process_start(store_samples, &task), timeout_s);
    recording_store_outcome(recording, outcome);
    enum worker_status status = worker_process_wait(worker_process_start(finish_and_summarize, &task), timeout_s);
    if (status == WORKER_FINISHED)
        return;
    AUTO_FREE char *word = text_quote_for_shell(recording->profile_path);
    if (recording->header->flags & SPOOL_CLOSED)
        print_notice("the profile is saved, but its summary failed; run: iohop report %s", word);
    else
        print_notice("cannot finish %s: %s; the next 'iohop profile' on this host merges its spool", word,
                     status == WORKER_STALLED ? "its file system does not respond" : "the packing process failed");
}

static int observe_running_process(const struct profile_options *options)
{
    struct error err;
    struct profile_job job;
    struct profile_recording recording;
    pid_t pid = (pid_t)options->pid;
    job_init_defaults(&job, (char *[]){nullptr});
    job.key = random_get_entropy(); // it belongs to no launch, even under a launcher
    job.launched_count = 0;
    if (!attach_identify_process(&pid, job.command, sizeof job.command, &err))
        return error_print(&err);
    AUTO_FREE char *path = make_profile_path(options->output, &job);
    child_block_signals();
    bool ok = recording_open_files(&recording, path, &job, options->spool, options->force, &err);
    if (ok) {
        struct command_outcome outcome;
        attach_observe_process(pid, options->time == UNSET ? INFINITY : options->time, &recording, &outcome);
        finish_recording(&recording, &outcome, options->quiet);
        sampler_free(outcome.sampler);
    }
    int status = !ok ? error_print(&err) : recording.header->flags & SPOOL_CLOSED ? EXIT_SUCCESS : EXIT_FAILED;
    recording_free(&recording);
    return status;
}

[[nodiscard]] static bool validate_mode(const struct profile_options *options, bool has_command, struct error *err)
{
    if (options->pid == UNSET && !has_command)
        return raise_usage_error(err, "specify a command to run, as in 'iohop profile -- ./app input', or --pid");
    if (options->pid == UNSET)
        return options->time == UNSET ||
               raise_usage_error(err, "--time needs --pid; --duration limits a command's trace");
    if (has_command)
        return raise_usage_error(err, "specify either --pid or a command, not both");
    return !(options->trace || options->delay != UNSET || options->duration != UNSET) ||
           raise_usage_error(err, "--pid cannot trace calls; omit --trace, --delay and --duration, and use --time");
}

static int run_profile_command(const struct invocation *invocation)
{
    struct profile_options options;
    struct error err;
    settings_fill_struct(invocation->settings, profile_options, &options);
    if (!validate_mode(&options, invocation->operand_count, &err))
        return error_print(&err);
    if (options.pid != UNSET)
        return observe_running_process(&options);
    struct profile_job job;
    configure_job(&job, &options, invocation->operands);
    bool prints_notices = job_get_rank().rank <= 0; // one rank prints the notices for all

    child_block_signals();
    recover_killed_jobs(options.spool);
    struct profile_recording recording = {.fd = -1, .directory_fd = -1, .live_fd = -1};
    AUTO_FREE char *path =
        check_output_responds(options.output, &err) ? make_profile_path(options.output, &job) : nullptr;
    bool is_recording = path && recording_open_files(&recording, path, &job, options.spool, options.force, &err);
    if (!is_recording && error_is_rejection(&err)) {
        recording_free(&recording);
        return error_print(&err);
    }
    if (prints_notices && is_recording)
        warn_if_container_runtime(invocation->operands);
    else if (prints_notices)
        print_notice("%s; the command runs without a profile", err.message);

    struct command_outcome outcome;
    bool ran = child_run_command(invocation->operands, is_recording ? &recording : nullptr, &outcome, &err);
    if (!ran)
        error_print(&err);
    if (is_recording && ran)
        finish_recording(&recording, &outcome, options.quiet);
    else if (is_recording)
        recording_discard_files(&recording);
    sampler_free(outcome.sampler);
    recording_free(&recording);
    recover_killed_jobs(options.spool);
    return child_propagate_exit_status(outcome.wait_status);
}

const struct command profile_command = {
    .name = "profile",
    .summary = "Record a program's I/O",
    .operands = "-- COMMAND [ARGUMENT...]",
    .details = "Runs the command unmodified, prints a summary on standard error, and writes one profile for "
               "'iohop report' and 'iohop whatif'. Put 'iohop profile' before or after mpirun, or after srun. The exit "
               "status is the command's.",
    .options = OPTION_TABLES(profile_options),
    .operand_ends_options = true,
    .run = run_profile_command,
};
