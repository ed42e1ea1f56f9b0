// Fuzzes a plan file up to its batch script, which is printed but not submitted.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *site = xstrdup(fuzz_write_file("site", "nodes: 2", 8));
    RUN_IOHOP("run", fuzz_write_file("plan", data, size), "--sbatch", "--site", site);
    return 0;
}
