// The files of a gdsio run. They persist, so a later run may find them partially written.
#pragma once

#include "storage/target.h"
#include "storage/writeback.h"

// One thread's byte range [from, to) of a file.
struct gdsio_file {
    const char *path;
    bool is_generated; // gdsio.N in a -D directory, as opposed to a file named by -f
    int index;         // N
    int64_t from, to;
    int64_t unwritten_bytes; // the total size of `holes`
    size_t hole_count;
    struct byte_range *holes;
    uint64_t max_request_count; // the most requests that any pass issued
};

// Returns the size of a file or block device, or 0 if it cannot be opened.
int64_t gdsio_file_get_size(const char *path);

// Lists the holes within the range. `kind` is that of the file's mount.
[[nodiscard]] bool gdsio_file_find_holes(struct gdsio_file *file, enum mount_kind kind, struct error *err);

// Whether the file is absent, empty or was written by a benchmark.
bool gdsio_file_is_safe_to_overwrite(const struct gdsio_file *file);

// Creates the file if necessary, tags it as a benchmark's and extends it to file->to.
[[nodiscard]] bool gdsio_file_prepare_for_writing(const struct gdsio_file *file, struct error *err);
