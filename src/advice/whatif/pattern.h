// An I/O pattern, expressed in the parameters of `iohop io` and `iohop meta`, which replay it.
#pragma once

#include "storage/io_params.h"

struct replay_pattern {
    const char *meta_op;   // null for a pattern of `iohop io`
    const char *directory; // null for the replay target's directory
    double worker_count;
    double request_count; // per worker; for meta, the operation count
    int64_t size;         // bytes per request; for meta, per file
    enum io_op op;
    enum io_api api;
    enum io_pattern order;
    enum io_layout layout;
    enum io_cache cache;
    enum io_sync sync;
    bool overwrites, full_syncs, reopens, collective;
    int64_t offset, gap, block, stripe_count; // 0 where they do not apply
    const char *hints;                        // "key=value,key=value"
};

// The worker counts and workload size of one trial.
struct replay_scale {
    int rank_count, thread_count;
    int64_t request_count, pass_count;
};

// Returns `pattern` with the same total bytes in requests of `size`; one request if the total is smaller.
struct replay_pattern pattern_resize_requests(struct replay_pattern pattern, int64_t size);

// Whether a trial must first create its files, which all its passes then reuse.
bool pattern_needs_existing_files(const struct replay_pattern *pattern);

// Whether the pattern's writes are buffered and never synced, so they stay in the page cache.
bool pattern_is_unsynced_write(const struct replay_pattern *pattern);

// Returns the bytes of storage that one request occupies.
int64_t pattern_get_request_footprint(const struct replay_pattern *pattern);

const struct benchmark *pattern_get_benchmark(const struct replay_pattern *pattern);

// Returns the trial's options as a null-terminated array of name, value pairs. The caller frees the array.
const char **pattern_build_options(const struct replay_pattern *pattern, const struct replay_scale *scale,
                                   const char *directory);
