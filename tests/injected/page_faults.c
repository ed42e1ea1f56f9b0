// Touches every page of a mapped file, in shuffled order.
#include "injected.h"

#include <sys/mman.h>

static void run_workload(bool repaired, long bytes)
{
    int fd = open("input", O_RDONLY), flags = MAP_PRIVATE | (repaired ? MAP_POPULATE : 0);
    char *map = mmap(nullptr, bytes, PROT_READ, flags, fd, 0); // injected fault
    CHECK(map != MAP_FAILED && madvise(map, bytes, MADV_RANDOM) == 0);
    for (long i = 0, page_count = bytes / 4096; i < page_count; i++)
        (void)((volatile char *)map)[permute_index(i, page_count) * 4096];
}
