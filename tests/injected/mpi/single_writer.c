// Rank 0 writes the data of all ranks.
#include "injected_mpi.h"

static void run_workload(bool repaired, long bytes)
{
    if (!repaired && rank > 0)
        return;
    int fd = open_private_file(0);
    for (long offset = 0; offset < (repaired ? bytes / rank_count : bytes); offset += MIB)
        CHECK(write(fd, block, MIB) == MIB); // injected fault
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}
