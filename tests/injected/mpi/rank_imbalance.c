// The last rank writes seven eighths of the data.
#include "injected_mpi.h"

static void run_workload(bool repaired, long bytes)
{
    long uneven_bytes = rank == rank_count - 1 ? bytes / 8 * 7 : bytes / 8 / (rank_count - 1);
    int fd = open_private_file(O_DIRECT);
    for (long offset = 0; offset < (repaired ? bytes / rank_count : uneven_bytes); offset += MIB)
        CHECK(write(fd, block, MIB) == MIB); // injected fault
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}
