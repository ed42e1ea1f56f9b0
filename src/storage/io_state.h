// State shared by the points of an `iohop io` sweep, and the planning callbacks.
#pragma once

#include "storage/fileset.h"
#include "storage/rank_subset.h"

struct io_state {
    struct storage_target *target; // null if no point has a file
    struct rank_subset ranks;
    struct fileset files;      // one fileset at a time, so a sweep needs space only for its largest
    double probed_bytes_per_s; // 0 until probed
    int64_t default_volume;    // for points without --volume; 0 until chosen
};

[[nodiscard]] bool io_open_sweep(struct sweep *sweep, struct settings *settings, struct error *err);
[[nodiscard]] bool io_resolve_point(struct sweep *sweep, void *params, struct error *err); // collective
[[nodiscard]] bool io_review_sweep(struct sweep *sweep, struct error *err);

// Of the points that are not skipped.
struct io_sweep_summary {
    int64_t max_file_count, max_request_size, write_point_count;
    bool has_writes; // also true for --op mixed
};

struct io_sweep_summary io_summarize_sweep(const struct sweep *sweep);

// Returns --volume for --file. By default the workers divide the part of the file after --offset.
int64_t io_get_file_volume(const struct io_params *params, const struct storage_target *target);

// Returns the bytes that the files of `nodes` nodes may occupy if --volume is not specified.
double io_get_space_budget(const struct storage_target *target, int nodes);
