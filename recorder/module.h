// Reads the loader's tables directly. dlsym() and dladdr() take the loader's lock, may call malloc and clear dlerror(),
// whereas a wrapper can be called from inside an allocator or a signal handler.
#pragma once

#include <stddef.h>

struct link_map;

// A loaded object. `name` is empty for the main program, and null if there is no object.
struct loaded_module {
    const char *name;
    size_t base;
    size_t start, end; // its address range
    const void *eh_frame_header;
};

struct loaded_module module_find_by_address(const void *address);

// Whether the path of the object that contains `address` has `library` as a substring.
bool module_has_name(const void *address, const char *library);

struct module_symbol {
    void *address; // null if the symbol is not defined
    bool is_versioned;
};

// Returns the default version of `name`, or a hidden version if there is no default (__xstat since glibc 2.33).
struct module_symbol module_find_symbol(const struct link_map *map, const char *name);

// Returns the definition of `name` in the C library, even if another library interposes it; or null.
void *module_find_libc_symbol(const char *name);

// Whether a DT_NEEDED entry of `map` names `dependency`.
bool module_has_dependency(const struct link_map *map, const struct link_map *dependency);

// Whether the loader has bound a symbol that `map` imports to an address in `target`.
bool module_has_binding(const struct link_map *map, struct loaded_module target);

// Whether `map` was loaded with the program, so that it is in the global scope and cannot be unloaded.
bool module_is_permanent(const struct link_map *map);
