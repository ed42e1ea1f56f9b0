// The main function and helpers of the MPI programs. AMOUNT is the total over all ranks.
#pragma once

#define INJECTED_MPI
#include "../injected.h"

#include <mpi.h>

static int rank, rank_count;

static inline MPI_File open_shared_file(MPI_Info hints)
{
    MPI_File file;
    CHECK(MPI_File_open(MPI_COMM_WORLD, "output", MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file) == MPI_SUCCESS);
    return file;
}

static inline int open_private_file(int flags)
{
    char name[32];
    snprintf(name, sizeof name, "output.%d", rank);
    return open(name, O_WRONLY | O_CREAT | flags, 0644);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    CHECK(argc == 3);
    run_workload(!strcmp(argv[1], "repaired"), strtol(argv[2], nullptr, 10));
    return MPI_Finalize();
}
