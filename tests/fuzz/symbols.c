// Fuzzes the demangler of Rust symbols.
#include "fuzz.h"

#include "profile/native/demangle_rust.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *symbol = memcpy(xcalloc(size + 1, 1), data, size);
    print_notice("%s", demangle_rust_symbol(symbol) ?: "not Rust");
    return 0;
}
