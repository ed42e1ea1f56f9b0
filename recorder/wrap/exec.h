// The exec wrappers that the wrapper of syscall() also uses.
#pragma once

#include "interpose.h"

typedef char *const *string_array;

EXPORT int wrap_execve(const char *path, string_array argv, string_array envp) __asm__("execve");
EXPORT int wrap_execveat(int directory_fd, const char *path, string_array argv, string_array envp,
                         int flags) __asm__("execveat");
