// What `checkpoint` and `model-load` share: each point times complete passes over a list of files. Their parameters
// start with a struct io_params, and their state with a struct file_sweep.
#pragma once

#include "storage/io_state.h"
#include "workload/file_list.h"
#include "workload/model_preset.h"

struct file_sweep {
    struct io_state io;
    struct file_list list; // the files of io.files
};

// Gives the options of `io` that the benchmark lacks their defaults. It precedes io_resolve_point().
[[nodiscard]] bool file_sweep_init_io_params(const struct sweep *sweep, struct io_params *params, struct error *err);

// Fails if `list`, of which this file system stores `stored_fraction`, does not fit. The error names a scale that does.
[[nodiscard]] bool file_sweep_validate_space(struct sweep *sweep, const struct file_list *list, double stored_fraction,
                                             double scale, struct error *err);

// Removes the scratch files of the previous list, and takes ownership of `list`. Collective over the job.
[[nodiscard]] bool file_sweep_replace_scratch_files(struct sweep *sweep, struct file_list list, struct error *err);

typedef bool file_job_measurer(struct sweep *sweep, void *params, struct io_job *job, struct error *err);

// Calls `measure` on the ranks that take part, with a job that lacks only its generator. Collective over the job.
[[nodiscard]] bool file_sweep_measure_point(struct sweep *sweep, void *params, struct point *point,
                                            file_job_measurer *measure, struct error *err);

// Fills job->point from complete passes: those of --repeat, or else one, or several more if it was short. The job's
// generator_context starts with a struct file_list_context.
[[nodiscard]] bool file_sweep_measure_passes(const struct sweep *sweep, struct io_job *job, struct error *err);

// Sets `full_size_seconds` of a point that was measured at `scale`.
void file_sweep_extrapolate_seconds(struct point *point, double scale);

// Returns the sweep's measured points that no verdict covers yet, on rank 0. The caller frees the list.
struct point_list file_sweep_collect_points(const struct sweep *sweep);

// Returns why the point's rate is not that of the storage, or null. Interned.
const char *file_sweep_find_cache_effect(const struct point *point);

// Returns a verdict for session_add_record(), attributed to the point's hosts.
struct verdict *file_sweep_create_verdict(const struct point *point, const char *text);

void file_sweep_close(struct file_sweep *state);
