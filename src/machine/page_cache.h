// Unprivileged inspection and eviction of Linux's page cache.
#pragma once

#include <stdint.h>

// Drops the file's clean pages. Dirty ones stay, so sync first.
void page_cache_evict_file(int fd);

// Returns the cached fraction of [offset, offset + size), sampled if the range is large. Returns a negative value if
// the kernel does not report it, as for a file that this user cannot write.
double page_cache_get_resident_fraction(int fd, int64_t offset, int64_t size);
