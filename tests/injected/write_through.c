// Writes small records to a file that is open with O_DSYNC.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = repaired ? MIB : 16 * KIB;
    int fd = open("output", O_WRONLY | O_CREAT | O_DSYNC, 0644);
    for (long offset = 0; offset < bytes; offset += size)
        CHECK(write(fd, block, size) == size); // injected fault
    close(fd);
}
