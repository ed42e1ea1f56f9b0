// No fault: copies a file in large requests, or for 'repaired' through stdio's defaults.
#include "injected.h"

static void run_workload(bool through_stdio, long bytes)
{
    FILE *input = fopen("input", "r"), *output = fopen("output", "w");
    long size = through_stdio ? 100 : MIB;
    CHECK(input && output);
    for (long offset = 0; offset + size <= bytes; offset += size)
        CHECK(fread(block, size, 1, input) == 1 && fwrite(block, size, 1, output) == 1);
    CHECK(fflush(output) == 0 && fsync(fileno(output)) == 0 && fclose(output) == 0 && fclose(input) == 0);
}
