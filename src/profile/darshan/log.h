// An open Darshan log: its header, job and names. Records stay in the file; see records.h.
#pragma once

#include "base/error.h"
#include "base/hash_index.h"
#include "profile/darshan/format.h"

// Lengths and counts in a log are untrusted. `memory_limit`, which grows with the file size, bounds both the
// decompressed size of each region and `memory_used`, to which callers add the bytes that they retain. Both are checked
// for each decompressed block.
constexpr int DARSHAN_BASE_MEMORY_LIMIT = 128 << 20;
constexpr int DARSHAN_MEMORY_LIMIT_FACTOR = 100;
constexpr int DARSHAN_MAX_RANKS = 1 << 22;
constexpr int DARSHAN_MAX_LIST_LENGTH = 1 << 16; // bytes in a name, bins in a heat map, stripes in a layout

struct darshan_mount {
    const char *path, *type;
};

struct darshan_name {
    uint64_t id;
    char *text;
};

struct darshan_log {
    int fd;
    uint64_t size, memory_limit, memory_used;
    int format;        // 341 for "3.41"
    bool byte_swapped; // written in the other byte order

    // Converted to host byte order and the newest format.
    struct darshan_header header;
    struct darshan_extent job_extent;
    struct darshan_job job;

    const char *command;
    size_t mount_count, name_count;
    struct darshan_mount *mounts; // longest path first
    struct darshan_name *names;
    struct hash_index names_by_id;
    char job_text[DARSHAN_JOB_REGION_SIZE + 1];
};

// Several ranks may store a name for the same `id`. The first non-empty one is used.
void darshan_add_name(struct darshan_log *log, uint64_t id, const char *text);

// Returns null if `id` has no name.
const char *darshan_get_record_name(const struct darshan_log *log, uint64_t id);

// Returns a name such as "POSIX", or "unknown" if `module` >= DARSHAN_MODULE_COUNT.
const char *darshan_get_module_name(int module);

// Formats before 3.41 store whole seconds, and Darshan's tools round the run time up.
double darshan_get_run_seconds(const struct darshan_log *log);

static inline bool darshan_has_module(const struct darshan_log *log, int module)
{
    return log->header.modules[module].length > 0;
}

static inline bool darshan_is_module_partial(const struct darshan_log *log, int module)
{
    return log->header.partial_flags >> module & 1;
}
