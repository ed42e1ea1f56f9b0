// Observes another process through /proc and process_vm_readv(), neither of which stops or signals it.
#pragma once

#include "base/attributes.h"

#include <stdint.h>
#include <sys/types.h>

// Reads up to `capacity` - 1 bytes, and terminates them. Returns the length, or -1 with errno set.
PRINTF_LIKE(3) ssize_t procfs_read_file(char *buffer, size_t capacity, const char *format, ...);
PRINTF_LIKE(3) ssize_t procfs_read_link(char *buffer, size_t capacity, const char *format, ...);

// Returns the numeric entries of a directory, followed by -1. The caller frees them.
PRINTF_LIKE(1) int *procfs_list_numbers(const char *format, ...);

// Returns the number after `label` in `text`, in the base that its prefix gives, or 0.
int64_t procfs_parse_field(const char *text, const char *label);

// Returns the number of bytes copied, which is short at an unmapped page.
size_t procfs_read_memory(pid_t pid, uint64_t address, void *buffer, size_t size);

// Secrets are redacted. The line is empty if it cannot be read.
void procfs_read_command_line(pid_t pid, char *line, size_t capacity);

// Whether a descriptor's or mapping's `path` is a stored file, and not a pipe, socket, terminal or kernel interface.
bool procfs_is_file_path(const char *path);
