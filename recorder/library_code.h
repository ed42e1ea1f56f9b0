// Recognizes library code that is linked into the program: C++ templates, Rust's standard library and a static HDF5.
#pragma once

#include <stdint.h>

// Whether the symbol table of the ELF file `path` puts `offset` in such code. `address` is its loaded address, by which
// the result is cached. Allocates nothing, and may change errno.
bool library_code_contains_address(const char *path, uint64_t offset, uintptr_t address);
