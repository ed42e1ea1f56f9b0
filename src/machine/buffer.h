// I/O buffers: page-aligned, on huge pages where available, and prefaulted so that measurements include no page faults.
#pragma once

#include "base/error.h"

#include <stddef.h>

struct buffer {
    char *data;
    size_t size;
};

// Allocates on `numa_node` or, if that is negative, on the calling thread's node.
[[nodiscard]] bool buffer_allocate(struct buffer *buffer, size_t size, int numa_node, struct error *err);
void buffer_free(struct buffer *buffer);

size_t get_page_size();
