// Reads one file per sample; the repaired variant reads all samples from one file.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    long size = 32 * KIB;
    int packed_fd = repaired ? open("input", O_RDONLY) : -1;
    for (int i = 0; i < bytes / size; i++) {
        char name[32];
        snprintf(name, sizeof name, "sample.%d", i);
        int fd = repaired ? packed_fd : open(name, O_RDONLY); // injected fault
        CHECK(read(fd, block, size) == size && (repaired || close(fd) == 0));
    }
}
