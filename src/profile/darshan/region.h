// Reads one region of a log as a stream of decompressed bytes.
#pragma once

#include "profile/darshan/log.h"

// `name` appears in error messages. The first error is stored in `err`, and makes every later call fail.
struct darshan_region *region_open(const struct darshan_log *log, struct darshan_extent extent, const char *name,
                                   struct error *err);

// Returns false if any call failed since region_open().
[[nodiscard]] bool region_close(struct darshan_region *region);

// Returns false at the end of the region and after an error.
bool region_has_more_data(struct darshan_region *region);

// Reads up to `size` bytes, and returns the number read.
size_t region_read_up_to(struct darshan_region *region, void *data, size_t size);

// Fails if fewer than `size` bytes remain.
bool region_read_exact(struct darshan_region *region, void *data, size_t size);

// Reads exactly `count` 64-bit words and converts them to host byte order.
bool region_read_words(struct darshan_region *region, void *words, size_t count);

// Reads a string whose terminating NUL must be within `size` bytes.
bool region_read_string(struct darshan_region *region, char *text, size_t size);

// Raises "the NAME region is corrupt: " followed by the formatted cause. Always returns false.
PRINTF_LIKE(2) bool region_raise_corruption_error(struct darshan_region *region, const char *format, ...);

void region_swap_word_bytes(void *words, size_t count);
