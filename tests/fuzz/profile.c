// Fuzzes a native profile or spool through the reader and every report format.
#include "profile_reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_all_profile_reports(fuzz_write_file("input", data, size));
    return 0;
}
