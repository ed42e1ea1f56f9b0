// A list of files of different sizes, and a request source that transfers them from start to end.
#pragma once

#include "storage/io_job.h"

struct listed_file {
    const char *name; // within the target; interned
    uint64_t size;
    uint64_t header_size; // the bytes at its start that are not tensor data
};

// A file's number is its index.
struct file_list {
    LIST_MEMBERS(struct listed_file);
};

uint64_t file_list_sum_sizes(const struct file_list *list);

// Returns a fileset whose names come from `list`.
struct fileset file_list_create_fileset(const struct file_list *list, struct storage_target *target, uint64_t run_id);

// A worker transfers one of `part_count` consecutive parts of the files [first_file, end_file). The worker of part 0
// evicts them.
struct file_assignment {
    size_t first_file, end_file;
    int part_index, part_count;
};

// The generator_context of file_list_source, or the first member of one.
struct file_list_context {
    const struct file_list *list;
    struct file_assignment (*assign_files)(const struct source_pass *pass);
    const struct io_job *job;
    double *thread_seconds; // optional: receives the measured time of each of the job's threads
};

static inline int file_list_get_thread_index(const struct source_pass *pass)
{
    return pass->worker_index % (int)pass->params->threads;
}

extern const struct request_source file_list_source;
