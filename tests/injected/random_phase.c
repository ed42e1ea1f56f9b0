// A phase of small random writes between two phases of large sequential writes, all in one file.
#include "injected.h"

static void write_bulk(int fd, long start, long bytes)
{
    for (long offset = 0; offset < bytes; offset += MIB)
        CHECK(pwrite(fd, block, MIB, start + offset) == MIB);
}

static void write_particles(int fd, long start, long bytes)
{
    for (long i = 0, count = bytes / 256; i < count; i++)
        CHECK(pwrite(fd, block, 256, start + permute_index(i, count) * 256) == 256); // injected fault
}

static void run_workload(bool repaired, long bytes)
{
    int fd = open("output", O_WRONLY | O_CREAT, 0644);
    write_bulk(fd, 0, 2 * bytes);
    (repaired ? write_bulk : write_particles)(fd, 2 * bytes, bytes);
    write_bulk(fd, 3 * bytes, 2 * bytes);
    close(fd);
}
