#include "lab/experiment.h"

#include "base/interrupt.h"
#include "base/option.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/host.h"
#include "machine/install.h"
#include "machine/mpirun.h"
#include "storage/scratch.h"
#include "storage/target.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>

constexpr int COMMAND_NOT_FOUND = 127; // the shell's exit status

// Debian also installs each MPI's commands with a suffix (mpicc.mpich), which IOHOP_MPI selects.
static char *resolve_mpi_command(const char *explicit_command, const char *default_command)
{
    const char *mpi = getenv("IOHOP_MPI");
    if (explicit_command || !mpi)
        return xstrdup(explicit_command ?: default_command);
    AUTO_FREE char *word = text_quote_for_shell(mpi);
    return xasprintf("\"$(command -v %s.%s || echo %s)\"", default_command, word, default_command);
}

static void append_shell_word(char **command, const char *text)
{
    AUTO_FREE char *word = text_quote_for_shell(text);
    text_append(command, " ", "%s", word);
}

static int decode_wait_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

[[nodiscard]] static bool compile_lesson(const char *lesson, const struct lab_setup *setup, const char *program,
                                         struct error *err)
{
    AUTO_FREE char *directory = realpath(lesson, nullptr);
    AUTO_FREE char *command = resolve_mpi_command(setup->mpicc, "mpicc");
    text_append(&command, " ", "-g -O0 -o");
    append_shell_word(&command, program);
    append_shell_word(&command, directory ?: lesson);
    text_append(&command, "", "/*.c -lm >&2");
    // NOLINTNEXTLINE(bugprone-command-processor): --mpicc is a shell command
    int status = decode_wait_status(system(command));
    if (status == COMMAND_NOT_FOUND)
        return raise_usage_error(
            err, "the lab needs an MPI compiler; install Open MPI or MPICH with its development files, or "
                 "specify one with --mpicc");
    return status == 0 || raise_usage_error(err, "%s does not compile; the compiler's messages are above", lesson);
}

static void set_mpi_environment(const struct lab_setup *setup)
{
    mpirun_allow_ranks((int)setup->ranks);
    setenv("MPIEXEC_TIMEOUT", text_intern_format("%.0f", ceil(setup->time_limit)), true);
    setenv("OMPI_MCA_io_ompio_priority", "1", false); // ROMIO, whose hints the lessons use
}

// Parses the lines that lab_end() prints, and forwards all other output to stdout.
static void parse_variant_timings(FILE *output, struct lesson_variant_list *variants, int *ranks)
{
    AUTO_FREE char *line = nullptr;
    for (size_t size = 0; getline(&line, &size, output) > 0;) {
        struct lesson_variant variant;
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the numbers come from lab_end()
        if (sscanf(line, "ranks=%d bytes=%lf cached=%lf synced=%lf variant=%127[^\n]", ranks, &variant.bytes,
                   &variant.cached_seconds, &variant.synced_seconds, variant.name) == 5)
            *LIST_APPEND(variants) = variant;
        else
            fputs(line, stdout);
    }
}

[[nodiscard]] static bool launch_profiled_lesson(const struct lab_setup *setup, const char *program,
                                                 const char *directory, const char *profile_path,
                                                 struct lesson_variant_list *variants, struct error *err)
{
    AUTO_FREE char *iohop = install_resolve_path("bin/iohop");
    AUTO_FREE char *command = resolve_mpi_command(setup->mpirun, "mpirun");
    text_append(&command, " ", "-n %" PRId64, setup->ranks);
    for (const char *const *word =
             CHOICES(iohop, "profile", "--quiet", "--force", "--output", profile_path, "--", program, directory);
         *word; word++)
        append_shell_word(&command, *word);
    text_append(&command, " ", "%" PRId64 " </dev/null", setup->volume);
    set_mpi_environment(setup);
    // NOLINTNEXTLINE(bugprone-command-processor): --mpirun is a shell command
    FILE *output = popen(command, "re");
    if (!output)
        return raise_error(err, "cannot start a shell: %m");
    int ranks = (int)setup->ranks;
    parse_variant_timings(output, variants, &ranks);
    int status = decode_wait_status(pclose(output));
    if (!interrupt_check_signal(err))
        return false;
    if (status == COMMAND_NOT_FOUND)
        return raise_usage_error(
            err, "the lab needs mpirun; install Open MPI or MPICH, or specify a launcher with --mpirun");
    if (status != 0)
        return raise_error(err, "the lesson failed or exceeded --time-limit (exit status %d); its messages are above",
                           status);
    return ranks == setup->ranks ||
           raise_usage_error(err,
                             "the lesson ran with %d of %" PRId64 " ranks, so mpicc and mpirun belong to different "
                             "MPI libraries; specify a matching pair with --mpicc and --mpirun",
                             ranks, setup->ranks);
}

[[nodiscard]] static bool check_memory_and_disk_space(const struct storage_target *target,
                                                      const struct lab_setup *setup, struct error *err)
{
    double data_bytes = (double)setup->ranks * (double)setup->volume,
           free_bytes = (double)target_get_free_bytes(target);
    if (data_bytes > (double)host_get_available_memory() / 2)
        return raise_usage_error(
            err, "the ranks' data needs %s, over half of the available memory; reduce --volume or --ranks",
            format_bytes(data_bytes).text);
    return data_bytes < free_bytes ||
           raise_usage_error(err, "a lesson writes %s, and %s has %s free; reduce --volume, or choose another --dir",
                             format_bytes(data_bytes).text, target->path, format_bytes(free_bytes).text);
}

bool lab_build_and_run_lesson(const char *lesson, const struct lab_setup *setup, const char *profile_path,
                              struct lesson_variant_list *variants, struct error *err)
{
    struct storage_target *target = target_open_directory(setup->directory, err);
    struct scratch *scratch = target && check_memory_and_disk_space(target, setup, err)
                                  ? scratch_create_directory(target, &group_singleton, err)
                                  : nullptr;
    AUTO_FREE char *program = scratch ? xasprintf("%s/lesson", scratch->path) : nullptr;
    bool ok = scratch && compile_lesson(lesson, setup, program, err) &&
              launch_profiled_lesson(setup, program, scratch->path, profile_path, variants, err);
    scratch_close_directory(scratch, &group_singleton);
    target_close(target);
    return ok;
}
