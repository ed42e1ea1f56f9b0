#include "machine/launcher.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "machine/small_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_ANCESTOR_DEPTH = 8;

enum launcher_flags : unsigned {
    NEEDS_SIZE = 1,      // the rank variable is also set outside this launcher
    SET_BY_SRUN = 2,     // srun may be the launcher, and then sets the variables for an interactive shell too
    SET_BY_HYDRA = 4,    // MPICH's mpirun may be the launcher
    SET_BY_TORCHRUN = 8, // torchrun may be the launcher
};

// The innermost launcher comes first: a launcher's processes inherit the environment of whatever started it.
static const struct launcher_env {
    const char *name, *mpi_name;
    const char *rank_variable, *size_variable;
    const char *job_variables[3]; // with SLURM_JOB_ID, their values identify a launch
    unsigned flags;
} launcher_envs[] = {
    // clang-format off
    {"torchrun", nullptr, "RANK", "WORLD_SIZE",
     {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}, NEEDS_SIZE | SET_BY_TORCHRUN},
    {"Open MPI's mpirun", "openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"a PMI launcher (MPICH's mpirun, or srun --mpi=pmi2)", "mpich", "PMI_RANK", "PMI_SIZE",
     {"PMI_JOBID", "PALS_APID", "SLURM_STEP_ID"}, SET_BY_SRUN | SET_BY_HYDRA},
    {"MPICH's mpirun", "mpich", "PMI_ID", "PMI_SIZE", {"SLURM_STEP_ID"}, SET_BY_HYDRA},
    {"mpirun_rsh", "mpich", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", {"MPIRUN_ID"}},
    {"HPE's mpiexec", "mpich", "PALS_RANKID", "PMI_SIZE", {"PALS_APID"}},
    {"a PMIx launcher", "openmpi", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", {"PMIX_NAMESPACE"}, SET_BY_SRUN},
    {"srun without --mpi=pmix or --mpi=pmi2", "mpich", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
     {"SLURM_STEP_ID"}, NEEDS_SIZE | SET_BY_SRUN},
    // clang-format on
};

static const struct launcher_info no_launcher = {.size = 1};

// Returns -1 unless `variable` holds a non-negative int.
static int read_env_integer(const char *variable)
{
    const char *text = getenv(variable) ?: "";
    char *end;
    long number = strtol(text, &end, 10);
    return end > text && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

static struct launcher_info find_launcher(bool needs_mpi)
{
    for (const struct launcher_env *env = launcher_envs; env < launcher_envs + COUNT_OF(launcher_envs); env++) {
        int rank = read_env_integer(env->rank_variable), size = MAX(read_env_integer(env->size_variable), 0);
        if (rank >= 0 && (size > 0 ? rank < size : !(env->flags & NEEDS_SIZE)) && (env->mpi_name || !needs_mpi))
            return (struct launcher_info){env->name, env->mpi_name, rank, size, env};
    }
    return no_launcher;
}

// Whether this process was started from the shell of "srun --pty", in which case the other tasks do not run it. An srun
// started from that shell passes the variables on, but its tasks have no controlling terminal. MPICH's mpirun passes
// them on too, and adds MPI_LOCALRANKID.
static bool is_in_interactive_slurm_shell(const struct launcher_env *env)
{
    if (!(env->flags & SET_BY_SRUN) || (env->flags & SET_BY_HYDRA && getenv("MPI_LOCALRANKID")) ||
        !getenv("SLURM_PTY_PORT") || read_env_integer("SLURM_TASK_PID") == getpid())
        return false;
    int terminal_fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return terminal_fd >= 0 && close(terminal_fd) == 0;
}

struct launcher_info launcher_detect()
{
    struct launcher_info found = find_launcher(true);
    bool is_singleton =
        !found.env || (found.env->flags & NEEDS_SIZE && found.size == 1) || is_in_interactive_slurm_shell(found.env);
    return is_singleton ? no_launcher : found;
}

struct launcher_info launcher_detect_innermost()
{
    return find_launcher(false);
}

static uint64_t hash_string(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = random_mix_bits(hash + (unsigned char)*text);
    return random_mix_bits(hash + 1); // a separator, so that the values "1", "23" differ from "12", "3"
}

// MPICH's Hydra exports no job identifier. The address of mpiexec, on the command line of each node's proxy, is used
// instead.
static uint64_t hash_hydra_address(uint64_t hash)
{
    static const char option[] = "--control-port";
    char path[64], text[512];
    long pid = getppid();
    for (int i = 0; i < MAX_ANCESTOR_DEPTH && pid > 1; i++) {
        snprintf(path, sizeof path, "/proc/%ld/cmdline", pid);
        size_t length = read_small_file(path, text, sizeof text);
        const char *found = memmem(text, length, option, sizeof option);
        if (found)
            return hash_string(hash, found + sizeof option);
        snprintf(path, sizeof path, "/proc/%ld/stat", pid);
        read_small_file(path, text, sizeof text);
        const char *name_end = strrchr(text, ')');
        pid = name_end ? strtol(name_end + strlen(") S "), nullptr, 10) : 0;
    }
    return hash;
}

uint64_t launcher_compute_job_id(const struct launcher_info *launcher)
{
    const struct launcher_env *env = launcher->env;
    uint64_t id = hash_string(launcher->size, getenv("SLURM_JOB_ID"));
    for (size_t i = 0; i < COUNT_OF(env->job_variables) && env->job_variables[i]; i++)
        id = hash_string(id, getenv(env->job_variables[i]));
    if (env->flags & SET_BY_HYDRA)
        id = hash_hydra_address(id);
    // torchrun's default identity is the same for every single-node run, so include the parent pid.
    if (env->flags & SET_BY_TORCHRUN && getenv("TORCHELASTIC_RUN_ID") &&
        read_env_integer("LOCAL_WORLD_SIZE") == launcher->size)
        id = random_mix_bits(id + getppid());
    return id;
}

void launcher_unset_step_variables()
{
    static const char *const variables[] = {"SLURM_STEP_ID", "PMIX_NAMESPACE", "PMIX_RANK", "PMI_FD",
                                            "PMI_JOBID",     "PMI_RANK",       "PMI_SIZE"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
}

void launcher_exit_unless_rank_zero(int status)
{
    if (launcher_detect().rank == 0)
        return;
    clock_sleep_seconds(0.5); // let rank 0 print first: a launcher may kill all ranks as soon as one fails
    exit(status);
}
