// Fuzzes the parser of gdsio job files. The paths in the input are never opened.
#include "fuzz.h"

#include "compat/gdsio_config.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gdsio_config config;
    struct error err;
    optind = 0;
    if (!gdsio_config_parse_arguments(2, (char *[]){"gdsio", fuzz_write_file("input", data, size), nullptr}, &config,
                                      &err))
        error_print(&err);
    gdsio_config_free(&config);
    return 0;
}
