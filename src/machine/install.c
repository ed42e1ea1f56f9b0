#include "machine/install.h"

#include "base/memory.h"

#include <libgen.h>

char *install_resolve_path(const char *relative_path)
{
    AUTO_FREE char *executable = realpath("/proc/self/exe", nullptr);
    return xasprintf("%s/%s", executable ? dirname(dirname(executable)) : ".", relative_path);
}
