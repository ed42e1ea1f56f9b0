// Writes and syncs one file per sample.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = 32 * KIB;
    for (int fd = -1, i = 0; i < bytes / size; i++) {
        char name[32];
        snprintf(name, sizeof name, "sample.%d", i);
        if (fd < 0)
            fd = open(name, O_WRONLY | O_CREAT, 0644); // injected fault
        CHECK(write(fd, block, size) == size);
        if (!repaired || i == bytes / size - 1) {
            CHECK(fsync(fd) == 0 && close(fd) == 0);
            fd = -1;
        }
    }
}
