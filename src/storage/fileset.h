// A set of benchmark files with one configuration, and the extent of them that contains known data.
#pragma once

#include "storage/io_params.h"
#include "storage/target.h"

// The first `bytes` bytes of each of the first `file_count` files.
struct fileset_extent {
    int64_t file_count, bytes;
};

struct fileset {
    struct storage_target *target;
    const char *name; // interned; identifies the configuration, and is the prefix of each file name
    enum io_layout layout;
    const char *extension;
    int files_per_worker;            // the extents apply to each of a worker's files
    uint64_t run_id, generation;     // with the file number, these determine the pattern key
    struct fileset_extent valid;     // contains the data of `generation`
    struct fileset_extent allocated; // has been written at least once, so writes there are overwrites
    int64_t volume;                  // of the last point that wrote; stored in the manifest
    bool has_constant_data;          // every pass writes `generation`, and the extents are not tracked

    // Optional. Replaces "NAME.NUMBER" as a file's name within the target. The caller frees it.
    char *(*format_file_name)(const void *context, int file_number);
    const void *name_context;
};

// Points with the same fileset name can share files. Interned.
const char *fileset_format_name(const struct io_params *params);

// Returns the extent that the workers of `params` cover if each accesses `bytes` bytes.
struct fileset_extent fileset_compute_extent(const struct io_params *params, int64_t bytes);

static inline bool fileset_extent_contains(struct fileset_extent outer, struct fileset_extent inner)
{
    return outer.file_count >= inner.file_count && outer.bytes >= inner.bytes;
}

static inline int fileset_get_file_number(const struct fileset *files, int worker_index, int file_index)
{
    return (files->layout == LAYOUT_SHARED ? 0 : worker_index) * files->files_per_worker + file_index;
}

// Returns the length of the valid prefix of a worker's files.
static inline int64_t fileset_get_valid_bytes(const struct fileset *files, int worker_index)
{
    return files->layout == LAYOUT_SHARED || worker_index < files->valid.file_count ? files->valid.bytes : 0;
}

// The name within the target. The caller frees it.
char *fileset_format_file_name(const struct fileset *files, int file_number);

// Copies what the files contain, according to rank 0, to the other ranks. Collective.
void fileset_broadcast_state(struct fileset *files, const struct group *group);

// Does nothing on a rank that does not own the target's objects.
void fileset_remove_files(const struct fileset *files);
