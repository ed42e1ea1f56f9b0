// Helpers shared by the fuzz targets for passing their input to iohop.
#pragma once

#include "base/memory.h"
#include "cli/command.h"

#include <stdint.h>
#include <string.h>

// More ranks take longer and add no coverage.
constexpr int MAX_FUZZ_RANKS = 1000;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Returns a temporary directory that is removed at exit. The first call also redirects stdout to /dev/null.
char *fuzz_get_directory();

void fuzz_remove_tree(const char *path);

// Writes `data` to the file `name` in that directory. The returned path is valid until the next call.
char *fuzz_write_file(const char *name, const void *data, size_t size);

// Returns a NUL-terminated copy of `data`. The caller frees it.
char *fuzz_copy_string(const uint8_t *data, size_t size);

// Runs a command in this process, and returns its exit status.
#define RUN_IOHOP(...) fuzz_run_iohop((char *[]){"iohop", __VA_ARGS__, nullptr})
int fuzz_run_iohop(char **argv);
