// Finds the parts of a file that have no data on the device: holes and unwritten (preallocated) extents.
#pragma once

#include <stdint.h>

// Counts such bytes in [from, to), and evicts the file's clean pages if the file system does not report its extents.
int64_t file_count_unwritten_bytes(int fd, int64_t from, int64_t to);
