// Writes records at random, sparse offsets instead of appending them.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = 16 * KIB, count = bytes / size;
    int fd = open("output", O_WRONLY | O_CREAT, 0644);
    for (long i = 0; i < count; i++) {
        long record = repaired ? i : 4 * permute_index(i, count);
        CHECK(pwrite(fd, block, size, record * size) == size); // injected fault
    }
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}
