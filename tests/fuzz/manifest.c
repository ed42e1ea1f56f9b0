// Fuzzes the manifest of --keep files, through a run that reads those files.
#include "fuzz.h"

#define KEEP_FILES_ARGUMENTS "io", fuzz_get_directory(), "--keep", "--size", "4K", "--repeat", "1"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool written;
    if (!written && RUN_IOHOP(KEEP_FILES_ARGUMENTS, "--op", "write", "--volume", "16K") != EXIT_OK)
        abort();
    written = true;
    fuzz_write_file("iohop-data/manifest.json", data, size);
    RUN_IOHOP(KEEP_FILES_ARGUMENTS, "--op", "read", "--dry-run");
    RUN_IOHOP(KEEP_FILES_ARGUMENTS, "--op", "read", "--volume", "16K");
    return 0;
}
