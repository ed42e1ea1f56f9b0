// Builds absolute paths. Each `path` buffer has NAME_CAPACITY bytes; the functions return lengths and add no NUL.
#pragma once

#include "thread.h"

// Followed by the number of a descriptor whose path the kernel cannot provide.
#define UNNAMED_DESCRIPTOR_PREFIX "/descriptor/"

size_t path_read_descriptor(int fd, char *path);

// Also works for AT_FDCWD, a deleted directory, and one that is deeper than PATH_MAX.
size_t path_read_directory(int fd, char *path);

// Copies the cached working directory to thread->path.
size_t path_copy_cwd(struct recorder_thread *thread);

void path_invalidate_cwd();

// Call with 1 before and -1 after a function that changes the working directory between callbacks.
void path_add_cwd_cache_inhibitors(int count);

// Appends the components of `relative` to the first `length` bytes of `path`, and applies "." and "..".
size_t path_append(char *path, size_t length, const char *relative);

// Adds an ENTRY_LINK if `directory` is a symbolic link.
void path_record_link(struct recorder_thread *thread, const char *directory);
