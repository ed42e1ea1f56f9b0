// Writes a file with O_DIRECT in small requests.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = repaired ? MIB : 16 * KIB;
    int fd = open("output", O_WRONLY | O_CREAT | O_DIRECT, 0644);
    for (long offset = 0; offset < bytes; offset += size)
        CHECK(write(fd, block, size) == size); // injected fault
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}
