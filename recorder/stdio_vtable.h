// glibc's streams make their system calls through a vtable. With its entries replaced by hooks, a call served from the
// buffer has no overhead, and no variant of fread or printf is missed.
#pragma once

#include <stdio.h>

struct stdio_functions {
    ssize_t (*read)(FILE *stream, void *data, ssize_t size);
    ssize_t (*write)(FILE *stream, const void *data, ssize_t size);
    off_t (*seek)(FILE *stream, off_t offset, int whence);
    int (*close)(FILE *stream);
};

extern struct stdio_functions stdio_originals;

// Returns false if the layout of the vtables is not recognized.
[[nodiscard]] bool stdio_install_hooks(const struct stdio_functions *hooks);

// Hooks the vtable of popen() streams too, which glibc does not export and which has its own close function.
void stdio_install_pipe_hooks(FILE *stream);
