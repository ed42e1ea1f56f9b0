// Readable names of C++ and Rust functions.
#pragma once

// Returns the interned, qualified name without parameters, or `symbol` if it is not mangled.
const char *demangle_function_name(const char *symbol);
