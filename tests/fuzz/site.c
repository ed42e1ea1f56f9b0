// Fuzzes a site file up to the batch script, which is printed but not submitted.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char steps[] = "steps: [{command: io, ranks: '1..${job-ranks}'}]";
    AUTO_FREE char *plan = xstrdup(fuzz_write_file("plan", steps, strlen(steps)));
    RUN_IOHOP("run", plan, "--sbatch", "--site", fuzz_write_file("site", data, size));
    return 0;
}
