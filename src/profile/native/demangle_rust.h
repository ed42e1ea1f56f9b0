// Rust's legacy and v0 symbol names. A method is named after its type, and a closure after the function around it.
#pragma once

// Returns the interned path without generic arguments or hashes, or null if `symbol` is not a valid Rust symbol.
const char *demangle_rust_symbol(const char *symbol);
