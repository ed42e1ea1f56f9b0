// Syncs a journal after every record.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = 16 * KIB;
    int fd = open("output", O_WRONLY | O_CREAT | O_APPEND, 0644);
    for (long offset = 0; offset < bytes; offset += size) {
        CHECK(write(fd, block, size) == size);
        CHECK(repaired || fsync(fd) == 0); // injected fault
    }
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}
