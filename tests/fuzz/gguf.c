// Fuzzes a GGUF header.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    RUN_IOHOP("model-load", fuzz_write_file("model.gguf", data, size), "--dry-run");
    return 0;
}
