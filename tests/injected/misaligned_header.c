// Updates the records of an uncached file, which a 100-byte header misaligns.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long header_size = repaired ? 4096 : 100, size = 32 * KIB;
    int fd = open("input", O_WRONLY);
    for (long offset = header_size; offset + size <= bytes; offset += size)
        CHECK(pwrite(fd, block, size, offset) == size); // injected fault
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}
