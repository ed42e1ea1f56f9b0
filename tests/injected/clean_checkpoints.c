// No fault: writes ten checkpoints in requests of an unaligned size, and logs each.
#include "injected.h"

static void run_workload(bool synced, long bytes)
{
    int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0644);
    for (int step = 0; step < 10; step++) {
        char name[32];
        snprintf(name, sizeof name, "checkpoint.%d", step);
        int fd = open("unfinished", O_WRONLY | O_CREAT, 0644);
        for (long offset = 0; offset < bytes / 10; offset += 100001)
            CHECK(write(fd, block, 100001) == 100001);
        CHECK((!synced || fsync(fd) == 0) && close(fd) == 0 && rename("unfinished", name) == 0);
        CHECK(write(log, name, strlen(name)) > 0);
    }
}
