// Writes short records through a stream that has no buffer.
#include "injected.h"

static void run_workload(bool repaired, long bytes)
{
    static char buffer[MIB];
    FILE *log = fopen("output", "w");
    CHECK(log && setvbuf(log, buffer, repaired ? _IOFBF : _IONBF, sizeof buffer) == 0);
    for (long offset = 0; offset < bytes; offset += 200)
        fwrite(block, 200, 1, log); // injected fault
    CHECK(fflush(log) == 0 && fsync(fileno(log)) == 0 && fclose(log) == 0);
}
