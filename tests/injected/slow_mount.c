// Writes one file to $FAST_DIRECTORY and one to the current directory, which is on a slower mount.
#include "injected.h"

static void write_file(const char *directory, const char *name, long bytes)
{
    int fd = openat(open(directory, O_DIRECTORY), name, O_WRONLY | O_CREAT, 0644);
    for (long offset = 0; offset < bytes; offset += MIB)
        CHECK(write(fd, block, MIB) == MIB); // injected fault
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}

static void run_workload(bool repaired, long bytes)
{
    const char *fast_directory = getenv("FAST_DIRECTORY") ?: "/dev/shm";
    write_file(fast_directory, "first", bytes);
    write_file(repaired ? fast_directory : ".", "second", bytes);
}
