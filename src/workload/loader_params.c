#include "workload/loader_params.h"

#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>

#define FIELD(name) offsetof(struct loader_params, name)

enum loader_model : int { MODEL_UNET3D, MODEL_RETINANET, MODEL_RESNET50, MODEL_COSMOFLOW };
static const char *const model_names[] = {"unet3d", "retinanet", "resnet50", "cosmoflow", nullptr};

enum accelerator_type : int { TYPE_B200, TYPE_MI355, TYPE_H100, TYPE_A100, TYPE_COUNT };
static const char *const type_names[] = {"b200", "mi355", "h100", "a100", nullptr};
static const char *const type_display_names[] = {"B200", "MI355", "H100", "A100"};

// From configs/dlio/workload/MODEL_TYPE.yaml in mlcommons/storage. A model's default type is its first.
static const struct loader_preset {
    int64_t sample_size, sample_stdev, samples_per_file, workers;
    double min_utilization;
    struct preset_step {
        int64_t batch_size;
        double seconds;
    } steps[TYPE_COUNT];
} presets[] = {
    [MODEL_UNET3D] = {146'600'628,
                      68'341'808,
                      1,
                      4,
                      0.9,
                      {[TYPE_B200] = {7, 0.162}, [TYPE_H100] = {7, 0.323}, [TYPE_A100] = {7, 0.636}}},
    [MODEL_RETINANET] = {322'957, 0, 1, 8, 0.85, {[TYPE_B200] = {24, 0.04755}, [TYPE_MI355] = {36, 0.071325}}},
    [MODEL_RESNET50] = {114'660, 0, 1251, 8, 0.9, {[TYPE_H100] = {400, 0.224}, [TYPE_A100] = {400, 0.435}}},
    [MODEL_COSMOFLOW] = {2'828'486, 71'311, 1, 4, 0.7, {[TYPE_H100] = {1, 0.0035}, [TYPE_A100] = {1, 0.00551}}},
};

// DLIO's values for the keys that a configuration omits.
static const struct training_job dlio_defaults = {.sample_size = 64 * KIB,
                                                  .samples_per_file = 1,
                                                  .samples = UNSET,
                                                  .batch_size = 1,
                                                  .workers = 1,
                                                  .prefetch = 2,
                                                  .min_utilization = 0.9,
                                                  .cache = CACHE_UNSET};

const struct option_spec loader_option_table[] = {
    {"model", OPTION_CHOICE, FIELD(model), "The preset for the options below; unet3d by default", .sweepable = true,
     .choices = model_names},
    {"accelerator-type", OPTION_CHOICE, FIELD(accelerator_type),
     "Selects the preset's batch size and step time; by default, the newest that the model has", .sweepable = true,
     .choices = type_names},
    {"accelerators", OPTION_COUNT, FIELD(accelerators),
     "Accelerators on all ranks together, one for each rank by default; auto finds the most that stay at "
     "--min-utilization",
     .sweepable = true, .value_name = "N|auto", .min = 1, .max = 1e6, .choices = CHOICES("auto")},
    {"sample-size", OPTION_BYTES, FIELD(job.sample_size), "The mean size of a sample", .sweepable = true,
     .rejects_ambiguous_list = true, .min = 1, .max = 64.0 * GIB},
    {"sample-stdev", OPTION_BYTES, FIELD(job.sample_stdev),
     "The spread of the sizes, as DLIO's record_length_bytes_stdev; 0 with --sample-size", .max = 64.0 * GIB},
    {"samples", OPTION_COUNT, FIELD(job.samples),
     "Samples in the dataset; by default, two files for each worker or 128M", .sweepable = true, .min = 1, .max = 1e13},
    {"samples-per-file", OPTION_COUNT, FIELD(job.samples_per_file), "Samples in each shard", .sweepable = true,
     .min = 1, .max = 1e8},
    {"batch-size", OPTION_COUNT, FIELD(job.batch_size), "Samples in each accelerator's batch", .sweepable = true,
     .min = 1, .max = 1e8},
    {"workers", OPTION_COUNT, FIELD(job.workers), "Reading threads for each accelerator; 0 reads between the steps",
     .sweepable = true, .max = 1024},
    {"prefetch", OPTION_COUNT, FIELD(job.prefetch), "Batches that each worker loads in advance; 2 by default",
     .sweepable = true, .min = 1, .max = 1024},
    {"step-time", OPTION_SECONDS, FIELD(job.step_time), "An accelerator's compute time for one batch",
     .sweepable = true, .max = 3600},
    {"min-utilization", OPTION_NUMBER, FIELD(job.min_utilization),
     "The accelerator utilization that counts as fed, such as 0.9", .min = 0.01, .max = 0.99,
     .too_large_hint = "It is a fraction, such as 0.9"},
    {"cache", OPTION_CHOICE, FIELD(job.cache),
     "Evict each file after it is read (the default), or bypass the page cache with O_DIRECT", .sweepable = true,
     .choices = CHOICES("cold", "direct")},
    {"server-cache", OPTION_BYTES, FIELD(server_cache),
     "The memory of all the storage servers; a dataset five times as large is not served from it", .unrecorded = true,
     .max = 1024.0 * TIB},
    {"dataset", OPTION_FLAG, FIELD(dataset), "Read the existing files under DIR; nothing is written"},
    {"config", OPTION_TEXT, FIELD(config), "Take the workload from this DLIO configuration", .unrecorded = true,
     .value_name = "FILE"},
    {"dir", OPTION_TEXT, FIELD(dir), "The directory, as an alternative to the operand", .unrecorded = true,
     .value_name = "DIR"},
    {},
};

const char *loader_get_model_name(const struct loader_params *params)
{
    return params->model == UNSET ? nullptr : model_names[params->model];
}

const char *loader_get_accelerator_name(const struct loader_params *params)
{
    return params->accelerator_type == UNSET ? nullptr : type_display_names[params->accelerator_type];
}

static void fill_unset_members(struct training_job *job, const struct training_job *source)
{
#define FILL(member) job->member = job->member == UNSET ? source->member : job->member
    if (job->sample_size != UNSET && job->sample_stdev == UNSET) // a spread belongs to its own mean
        job->sample_stdev = 0;
    FILL(sample_size);
    FILL(sample_stdev);
    FILL(samples_per_file);
    FILL(samples);
    FILL(batch_size);
    FILL(workers);
    FILL(prefetch);
    FILL(step_time);
    FILL(min_utilization);
    FILL(cache);
#undef FILL
}

[[nodiscard]] static bool apply_preset(struct loader_params *params, struct error *err)
{
    const struct loader_preset *preset = &presets[params->model];
    AUTO_FREE char *known_types = nullptr;
    int default_type = UNSET;
    for (int type = 0; type < TYPE_COUNT; type++) {
        if (preset->steps[type].batch_size > 0) {
            default_type = default_type == UNSET ? type : default_type;
            text_append(&known_types, ", ", "%s", type_names[type]);
        }
    }
    if (params->accelerator_type == UNSET && params->job.step_time == UNSET)
        params->accelerator_type = default_type;
    bool is_known = params->accelerator_type != UNSET && preset->steps[params->accelerator_type].batch_size > 0;
    if (!is_known && params->job.step_time == UNSET)
        return raise_usage_error(err, "no step time is published for %s on %s; specify --step-time, or one of: %s",
                                 model_names[params->model], type_names[params->accelerator_type], known_types);
    struct preset_step step = preset->steps[is_known ? params->accelerator_type : default_type];
    fill_unset_members(&params->job,
                       &(struct training_job){preset->sample_size, preset->sample_stdev, preset->samples_per_file,
                                              UNSET, step.batch_size, preset->workers, 2, step.seconds,
                                              preset->min_utilization, CACHE_UNSET});
    return true;
}

// A small dataset needs shorter shards than the full one, so that every worker has files of its own.
static void shorten_shards(struct loader_params *params)
{
    constexpr int64_t DEFAULT_SHARD_SIZE = 8 * MIB;
    constexpr int64_t ASSUMED_ACCELERATOR_COUNT = 32;
    struct training_job *job = &params->job;
    int64_t worker_count = (params->accelerators ?: ASSUMED_ACCELERATOR_COUNT) * job->workers;
    int64_t max_samples =
        job->samples == UNSET ? DEFAULT_SHARD_SIZE / job->sample_size : job->samples / worker_count / 2;
    job->samples_per_file = CLAMP(max_samples, 1, job->samples_per_file);
}

bool loader_resolve_job(struct loader_params *params, const struct training_job *config, int rank_count,
                        struct error *err)
{
    constexpr double MAX_CONFIGURED_BYTES = 4 * GIB;
    struct training_job *job = &params->job, options = *job;
    if (params->accelerators == UNSET)
        params->accelerators = rank_count;
    bool has_default_model = !config && params->model == UNSET;
    if (config)
        fill_unset_members(job, config);
    if (has_default_model)
        params->model = MODEL_UNET3D;
    if (params->model == UNSET)
        fill_unset_members(job, &dlio_defaults);
    else if (!apply_preset(params, err))
        return false;
    if (has_default_model && (options.sample_size != UNSET || params->dataset)) // it only supplied the omitted values
        params->model = UNSET;

    if (job->workers == 0) { // the training loop itself reads
        job->workers = 1;
        job->prefetch = 0;
    }

    if (options.samples == UNSET &&
        (params->dataset || (double)job->samples * (double)job->sample_size > MAX_CONFIGURED_BYTES))
        job->samples = UNSET;
    bool has_configured_files = config && options.samples == UNSET && job->samples != UNSET;
    if (params->dataset) { // a file is one sample, unless a size says how to divide it
        bool has_shards = job->samples_per_file > 1 || options.sample_size != UNSET;
        job->samples_per_file = options.samples_per_file;
        job->sample_size = has_shards && options.samples_per_file == UNSET ? job->sample_size : UNSET;
        job->sample_stdev = UNSET;
    } else if (options.samples_per_file == UNSET && !has_configured_files) {
        shorten_shards(params);
    }

    if (params->accelerators == ACCELERATORS_AUTO && job->step_time == 0)
        return raise_usage_error(err,
                                 "--accelerators auto needs a --step-time above 0, since utilization is 0 without one");
    return howmany(MAX(params->accelerators, 1), rank_count) * job->workers <= MAX_LOADER_THREADS ||
           raise_usage_error(err,
                             "%" PRId64 " accelerators with %" PRId64
                             " workers each exceed the limit of %d threads in a "
                             "rank; start more ranks",
                             params->accelerators, job->workers, MAX_LOADER_THREADS);
}
