// Fuzzes an RVS configuration file through `iohop rvs --dry-run`.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    RUN_IOHOP("rvs", "--dry-run", "-c", fuzz_write_file("input", data, size));
    return 0;
}
