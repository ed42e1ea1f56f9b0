// Decompresses one region of a log, a block at a time.
#pragma once

#include "profile/darshan/log.h"

#include <zlib.h>
#ifdef HAVE_BZIP2
#include <bzlib.h>
#endif

struct decompressor_buffer {
    char *position, *end;
};

// Initialize `log` and `unread`, and zero the other members.
struct darshan_decompressor {
    const struct darshan_log *log;
    struct darshan_extent unread;
    const char *error_message; // or null
    char *buffer;
    struct decompressor_buffer input, output; // unconsumed input and unfilled output

    // Each rank compresses its own records, so a region is a concatenation of streams.
    bool mid_stream;
    z_stream zlib;
#ifdef HAVE_BZIP2
    bz_stream bzip2;
#endif
};

void decompressor_free(struct darshan_decompressor *decompressor);

// Returns the bytes written to `block`, which are fewer than `capacity` only at the end of the region or on error.
size_t decompressor_fill_block(struct darshan_decompressor *decompressor, char *block, size_t capacity);
