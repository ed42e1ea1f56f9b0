// The ranks interleave their records in one file, with POSIX.
#include "injected_mpi.h"

static void run_workload(bool repaired, long bytes)
{
    long size = 512;
    int fd = repaired ? open_private_file(0) : open("output", O_WRONLY | O_CREAT, 0644);
    for (long i = 0; i < bytes / size / rank_count; i++) {
        long record = repaired ? i : i * rank_count + rank;
        CHECK(pwrite(fd, block, size, record * size) == size); // injected fault
    }
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}
