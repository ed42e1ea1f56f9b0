// Reads its entire input four times.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    int fd = open("input", O_RDONLY | O_DIRECT);
    for (int pass = 0; pass < (repaired ? 1 : 4); pass++)
        for (long offset = 0; offset < bytes; offset += MIB)
            CHECK(pread(fd, block, MIB, offset) == MIB); // injected fault
    close(fd);
}
