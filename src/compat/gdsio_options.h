// gdsio's configuration and options. An option's `short_name` is its flag, and its `name` is its job file key.
#pragma once

#include "machine/device.h"

enum gdsio_transfer : uint8_t {
    GDSIO_DIRECT,
    GDSIO_CPU_ONLY,
    GDSIO_CPU_GPU,
    GDSIO_CPU_ASYNC_GPU,
    GDSIO_CPU_CACHED_GPU,
    GDSIO_ASYNC,
    GDSIO_BATCH,
    GDSIO_BATCH_STREAM,
};

// The bits of an I/O type.
constexpr int GDSIO_WRITE = 1;
constexpr int GDSIO_RANDOM = 2;

struct gdsio_job {
    const char *file, *directory, *rdma_url;
    int64_t gpu, numa, threads, size, offset;
};

struct gdsio_config {
    struct gdsio_job job_defaults; // for the values that a job does not set
    size_t job_count;
    struct gdsio_job *jobs;

    const char *name, *io_type_text, *io_size_text;
    int64_t transfer, memory_type, seed, alignment, batch_size, read_percent;
    double seconds;
    bool verify, unregistered, unaligned, nvlinks, random_data, refill, per_job, force;
    enum device_backend backend;

    int io_type;
    int64_t min_size, max_size, size_step; // min_size equals max_size unless -i is a range
};

extern const struct option_spec gdsio_job_options[], gdsio_run_options[];

// Appends a job with all options unset.
struct gdsio_job *gdsio_add_job(struct gdsio_config *config);

// Parses `text` into `object`, including the fields derived from -I and -i. `text` must outlive `object`.
[[nodiscard]] bool gdsio_set_option(const struct option_spec *option, const char *text, void *object,
                                    struct error *err);
