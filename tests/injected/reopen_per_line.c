// Reopens its log for every line.
#include "injected.h"

static void run_workload(bool repaired, long line_count)
{
    for (int fd = -1; line_count > 0; line_count--) {
        if (fd < 0)
            fd = open("output", O_WRONLY | O_CREAT | O_APPEND, 0644); // injected fault
        CHECK(write(fd, block, 64) == 64);
        if (!repaired && close(fd) == 0)
            fd = -1;
    }
}
