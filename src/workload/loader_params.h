// The parameters of one point of `iohop loader`.
#pragma once

#include "storage/io_params.h"

constexpr int ACCELERATORS_AUTO = 0;
constexpr int MAX_LOADER_THREADS = 2048; // in each rank

// What a preset, a DLIO configuration and the options each describe. A member is UNSET if the source omits it.
struct training_job {
    int64_t sample_size, sample_stdev, samples_per_file, samples;
    int64_t batch_size, workers, prefetch;
    double step_time, min_utilization;
    enum io_cache cache;
};

struct loader_params {
    struct measure_params measure;
    int model, accelerator_type; // indices of the options' choices
    int64_t accelerators;
    struct training_job job;
    int64_t server_cache;
    bool dataset;
    const char *config, *dir;
};

extern const struct option_spec loader_option_table[];

// Completes params->job from `config`, which may be null, and then from the preset.
[[nodiscard]] bool loader_resolve_job(struct loader_params *params, const struct training_job *config, int rank_count,
                                      struct error *err);

// Return null if the parameter is unset. The accelerator's name is as its vendor writes it: "B200".
const char *loader_get_model_name(const struct loader_params *params);
const char *loader_get_accelerator_name(const struct loader_params *params);
