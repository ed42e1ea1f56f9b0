// Detects the launcher (mpirun, srun, ...) of this process from environment variables. This is also compiled into the
// recorder, so it must not allocate memory.
#pragma once

#include <stdint.h>

struct launcher_info {
    const char *name;               // null if there is none; the process is then rank 0 of 1
    const char *mpi_name;           // the preferred MPI: "openmpi" or "mpich"; null if the launcher supports none
    int rank, size;                 // size is 0 if the launcher does not export it, as PALS does not
    const struct launcher_env *env; // private
};

// The launcher with whose other processes this one would initialize MPI.
struct launcher_info launcher_detect();

// The innermost launcher that gave this process a rank. Unlike launcher_detect(), it includes torchrun and a Slurm step
// of one task.
struct launcher_info launcher_detect_innermost();

// A hash that is equal for all processes of one launch, and differs between launches. `launcher` must have a name.
uint64_t launcher_compute_job_id(const struct launcher_info *launcher);

// For a singleton MPI_Init. Inside a Slurm step, MPI would otherwise wait for the step's other tasks, or abort.
void launcher_unset_step_variables();

// For an error that every rank detects before a group exists. Returns on rank 0, which reports the error; other ranks
// exit silently with `status`.
void launcher_exit_unless_rank_zero(int status);
