// One rank's part of a training dataset: generated files, whose names and sizes are computed, or the user's own.
#pragma once

#include "storage/io_job.h"
#include "workload/loader_params.h"

constexpr int MAX_DEFAULT_EXISTING_FILES = 1 << 17; // for each rank

struct dataset {
    struct fileset files;
    const struct group *group;
    int64_t sample_size, sample_stdev, samples_per_file; // for existing files, at most one is set
    int64_t requested_samples;
    int64_t file_count, byte_count, sample_count, max_file_size;
    int64_t written_count; // generated files that exist; file_count of them are in use
    bool is_evicted;

    struct existing_file {
        char *name;
        int64_t size;
    } *existing;         // null if the files are generated; otherwise a bounded, random subset
    int64_t found_count; // existing files of all ranks
    bool is_replicated;  // there are too few to divide, so every rank has them all
};

// Generates files until `worker_count` workers on each rank have enough, or finds the existing ones. Collective.
[[nodiscard]] bool dataset_prepare_files(struct dataset *dataset, struct storage_target *target,
                                         const struct group *group, const struct loader_params *params,
                                         int64_t worker_count, struct error *err);
void dataset_free(struct dataset *dataset);

// The space that dataset_prepare_files() would take on this rank's file system. Collective.
double dataset_estimate_disk_bytes(const struct storage_target *target, const struct group *group,
                                   const struct training_job *job, int64_t worker_count);

// The number in the fileset of the file at `index` in the part of `rank`.
static inline int dataset_get_object(const struct dataset *dataset, int rank, int64_t index)
{
    return (int)(dataset->existing ? index : index * dataset->group->size + rank);
}

int64_t dataset_get_file_size(const struct dataset *dataset, int object);
int64_t dataset_count_samples(const struct dataset *dataset, int64_t file_size);

// Returns a job of one request at a time for each of the threads of `pool`.
struct io_job dataset_create_job(struct dataset *dataset, struct thread_pool *pool, enum io_op op,
                                 struct measure_params measure);
