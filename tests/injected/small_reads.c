// Parses a file with a system call for each field.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = repaired ? MIB : 128;
    int fd = open("input", O_RDONLY);
    for (long offset = 0; offset < bytes; offset += size)
        CHECK(read(fd, block, size) == size); // injected fault
    close(fd);
}
