// Reads every record of a file, in random order.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = repaired ? MIB : 32 * KIB, count = bytes / size;
    int fd = open("input", O_RDONLY | O_DIRECT);
    for (long i = 0; i < count; i++) {
        long record = repaired ? i : permute_index(i, count);
        CHECK(pread(fd, block, size, record * size) == size); // injected fault
    }
    close(fd);
}
