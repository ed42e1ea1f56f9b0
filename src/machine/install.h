// Installed files are located relative to the executable, so that an installation is relocatable.
#pragma once

// Resolves relative_path, such as "lib/iohop/mpi.so", in this installation or build tree. The caller frees the result.
char *install_resolve_path(const char *relative_path);
