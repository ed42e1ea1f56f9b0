// Fuzzes a DLIO configuration through `iohop loader --dry-run`.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    RUN_IOHOP("loader", ".", "--dry-run", "--config", fuzz_write_file("input", data, size));
    return 0;
}
