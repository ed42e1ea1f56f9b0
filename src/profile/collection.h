// A set of profiles or logs: the steps of one workflow, or an archive of jobs.
#pragma once

#include "profile/summary.h"

// One profile or log, or the sum of all logs of one job.
struct collection_job {
    const char *path, *command; // of its first log, interned; the command may be null
    int64_t id, uid;
    double start_seconds, seconds; // start_seconds is Unix time
    int64_t log_count, rank_count;
    struct io_usage kernel;
    int64_t slowest_ns; // the I/O time of its slowest process
    bool incomplete, from_darshan;
};

struct profile_collection {
    size_t member_count, job_count, unreadable_count;
    struct collection_job *members; // sorted by start time
    struct collection_job *jobs;    // sorted by descending I/O time
    bool is_single_workflow;        // one job, or jobs of one user that are linked by file dependencies
};

// Reads each of `paths`, searching directories recursively. Prints a notice for each unreadable input, and fails only
// if no input is readable.
[[nodiscard]] struct profile_collection *collection_scan_paths(const char *const *paths, size_t path_count,
                                                               struct error *err);
void collection_free(struct profile_collection *collection);

// Merges all members into a new profile as one run, in which each log has its own range of ranks.
[[nodiscard]] struct profile *collection_merge_members(const struct profile_collection *collection, const char *name,
                                                       struct error *err);
