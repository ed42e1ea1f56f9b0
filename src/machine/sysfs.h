// Reads the kernel's text files under /sys and /proc. If IOHOP_SYSROOT is set, paths are relative to that directory, so
// that a snapshot of another machine can be displayed and tested.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// Returns IOHOP_SYSROOT, or "" if it is unset.
const char *sysfs_get_root();

// Returns the first line, trimmed, or null. The caller frees it.
PRINTF_LIKE(1) char *sysfs_read_line(const char *format, ...);

// Returns the decimal or 0x-prefixed integer at the start of the file, or default_value.
PRINTF_LIKE(2) int64_t sysfs_read_integer(int64_t default_value, const char *format, ...);

// Returns the text after the first `label` and any colon or whitespace, or null. The caller frees it.
PRINTF_LIKE(2) char *sysfs_read_field(const char *label, const char *format, ...);

// Returns the path with symbolic links resolved, or null. The caller frees it.
PRINTF_LIKE(1) char *sysfs_resolve_path(const char *format, ...);

// Returns the entry names in version-sort order, null-terminated. The list is empty if the directory does not exist.
PRINTF_LIKE(1) char **sysfs_list_directory(const char *format, ...);
void sysfs_free_names(char **names);
