// Shared by the recorder and the symbol resolver.
#pragma once

#include <string.h>

// Whether the ELF file `path` is a Python interpreter or an installed extension. Python's own frames replace the call
// sites in these, so their large symbol tables and debug information are not worth searching.
static inline bool module_is_part_of_python(const char *path)
{
    return strstr(path, "/bin/python") || strstr(path, "/libpython") || strstr(path, "/lib/python") ||
           strstr(path, "/lib64/python") || strstr(path, "-packages/");
}
