#include "workload/dataset.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "measure/progress.h"
#include "storage/io_trial.h"

#include <limits.h>
#include <math.h>

constexpr int64_t MAX_REQUEST_SIZE = MIB;

// Files 2k and 2k + 1 deviate in opposite directions, so that even a few files have the exact mean. Every rank's file
// at an index has the same size.
static int64_t compute_generated_size(const struct dataset *dataset, int64_t index)
{
    // DLIO multiplies two normal dimensions, which yields this fraction of the configured standard deviation.
    constexpr double DLIO_STDEV_FACTOR = 0.72;
    int64_t mean = dataset->sample_size * dataset->samples_per_file;
    if (dataset->sample_stdev == 0)
        return mean;
    uint64_t seed = (uint64_t)index / 2;
    double radius = sqrt(-2 * log(1 - random_next_double(&seed)));
    double deviation = radius * cos(2 * M_PI * random_next_double(&seed)) * DLIO_STDEV_FACTOR *
                       (double)dataset->sample_stdev * sqrt((double)dataset->samples_per_file);
    return mean + (index % 2 ? -1 : 1) * (int64_t)CLAMP(deviation, -0.9 * (double)mean, 0.9 * (double)mean);
}

int64_t dataset_get_file_size(const struct dataset *dataset, int object)
{
    return dataset->existing ? dataset->existing[object].size
                             : compute_generated_size(dataset, object / dataset->group->size);
}

int64_t dataset_count_samples(const struct dataset *dataset, int64_t file_size)
{
    if (dataset->samples_per_file != UNSET)
        return dataset->samples_per_file;
    return dataset->sample_size == UNSET ? 1 : MAX((file_size + dataset->sample_size / 2) / dataset->sample_size, 1);
}

static void sum_file_sizes(struct dataset *dataset)
{
    dataset->byte_count = dataset->sample_count = dataset->max_file_size = 0;
    for (int64_t i = 0; i < dataset->file_count; i++) {
        int64_t size = dataset_get_file_size(dataset, dataset_get_object(dataset, 0, i));
        dataset->byte_count += size;
        dataset->sample_count += dataset_count_samples(dataset, size);
        dataset->max_file_size = MAX(dataset->max_file_size, size);
    }
}

struct io_job dataset_create_job(struct dataset *dataset, struct thread_pool *pool, enum io_op op,
                                 struct measure_params measure)
{
    struct io_job job = {io_create_default_params(&measure), dataset->group, pool, &dataset->files};
    job.params.op = op;
    job.params.cache = CACHE_COLD;
    job.params.sync = SYNC_NONE;
    job.params.size =
        MIN(roundup(dataset->max_file_size, target_get_small_request_size(dataset->files.target)), MAX_REQUEST_SIZE);
    job.params.threads = thread_pool_get_size(pool);
    job.params.ranks = dataset->group->size;
    return job;
}

// ---- Generated files

struct write_cursor {
    int64_t index;
    uint64_t offset;
};

// The threads of a rank take turns over its missing files. The context is the dataset.
static void begin_write_pass(struct source_pass *pass, void *state)
{
    const struct dataset *dataset = pass->context;
    int64_t first_index = dataset->written_count + pass->worker_index % pass->params->threads;
    *(struct write_cursor *)state = (struct write_cursor){first_index};
    for (int64_t i = first_index; i < dataset->file_count; i += pass->params->threads)
        pass->request_count += howmany(compute_generated_size(dataset, i), pass->params->size);
}

static void fill_write_requests(const struct source_pass *pass, void *state, uint64_t, struct source_request *requests,
                                size_t count)
{
    const struct dataset *dataset = pass->context;
    struct write_cursor *cursor = state;
    for (size_t i = 0; i < count; i++) {
        uint64_t file_size = compute_generated_size(dataset, cursor->index);
        source_init_request(pass, &requests[i], cursor->offset,
                            MIN((uint64_t)pass->params->size, file_size - cursor->offset));
        requests[i].object = dataset_get_object(dataset, dataset->group->rank, cursor->index);
        cursor->offset += requests[i].size;
        if (cursor->offset == file_size)
            *cursor = (struct write_cursor){cursor->index + pass->params->threads};
    }
}

static uint64_t get_written_size(const struct source_pass *pass, void *, int object)
{
    return dataset_get_file_size(pass->context, object);
}

static const struct request_source dataset_write_source = {
    .state_size = sizeof(struct write_cursor),
    .begin_pass = begin_write_pass,
    .next_requests = fill_write_requests,
    .get_object_size = get_written_size,
};

// One sync of the whole target replaces a journal commit for each small file.
[[nodiscard]] static bool write_missing_files(struct dataset *dataset, struct measure_params measure, struct error *err)
{
    constexpr int WRITER_COUNT = 8;
    const struct storage_target *target = dataset->files.target;
    struct thread_pool *pool = thread_pool_create(WRITER_COUNT, (int)measure.numa, dataset->group, err);
    bool ok = group_reduce_status(dataset->group, pool, err);
    if (ok) {
        struct io_job job = dataset_create_job(dataset, pool, OP_WRITE, measure);
        job.generator = &dataset_write_source;
        job.generator_context = dataset;
        job.preallocates = job.verifiable = true;
        AUTO_FREE char *label =
            xasprintf("generating %s", format_bytes((double)dataset->byte_count * dataset->group->size).text);
        progress_set_subtask(label);
        ok = io_trial_run_jobs(&job, 1, (struct stopping_rule){.pass_count = 1}, &(struct trial){}, err);
        if (ok && target->is_owner)
            target->operations->flush(target);
        group_wait_at_idle_barrier(dataset->group);
        progress_set_subtask(nullptr);
    }
    thread_pool_destroy(pool);
    dataset->written_count = ok ? dataset->file_count : dataset->written_count;
    dataset->is_evicted = false;
    return ok;
}

// The generated files of one rank.
struct dataset_plan {
    double file_count, max_file_count;
    double allocated_size, free_bytes;
};

// With two files for each worker, a file is seldom still in use when its turn comes again.
static struct dataset_plan plan_files(const struct storage_target *target, const struct group *group,
                                      const struct training_job *job, int64_t worker_count, int64_t written_count)
{
    constexpr double DEFAULT_BYTES = 128 * MIB;
    constexpr double MAX_DEFAULT_FILE_COUNT = 2048;
    double file_size = (double)job->sample_size * (double)job->samples_per_file;
    double allocated_size = ceil(file_size / 4096) * 4096;
    double free_bytes = (double)target_get_free_bytes(target) / (target->is_shared ? group->size : group->local_size);
    double max_count = group_reduce_min(group, free_bytes / allocated_size) + (double)written_count;
    double count = ceil((double)job->samples / (double)job->samples_per_file / group->size);
    if (job->samples == UNSET) {
        double pair_count =
            fmax((double)worker_count, ceil(fmin(DEFAULT_BYTES / file_size, MAX_DEFAULT_FILE_COUNT) / 2));
        count = 2 * fmax(fmin(pair_count, floor(max_count * (target->kind == MOUNT_MEMORY ? 0.25 : 0.4))), 1);
    }
    return (struct dataset_plan){count, floor(0.95 * max_count), allocated_size, free_bytes};
}

double dataset_estimate_disk_bytes(const struct storage_target *target, const struct group *group,
                                   const struct training_job *job, int64_t worker_count)
{
    struct dataset_plan plan = plan_files(target, group, job, worker_count, 0);
    return plan.file_count * plan.allocated_size * (target->kind == MOUNT_NETWORK ? group->size : group->local_size);
}

[[nodiscard]] static bool choose_file_count(struct dataset *dataset, const struct loader_params *params,
                                            int64_t worker_count, struct error *err)
{
    const struct storage_target *target = dataset->files.target;
    const struct group *group = dataset->group;
    struct dataset_plan plan = plan_files(target, group, &params->job, worker_count, dataset->written_count);
    double count = plan.file_count, max_count = plan.max_file_count;
    if (count > max_count)
        return raise_usage_error(err, "the dataset needs %s, but %s has space for %s; %s",
                                 format_bytes(count * plan.allocated_size * group->size).text, target->path,
                                 format_bytes(plan.free_bytes * group->size).text,
                                 max_count < 2
                                     ? "reduce --sample-size"
                                     : text_intern_format("--samples %.0f would fit",
                                                          max_count * (double)dataset->samples_per_file * group->size));
    if (count * group->size > INT_MAX)
        return raise_usage_error(err, "the dataset would have over %d files; increase --samples-per-file", INT_MAX);
    dataset->file_count = (int64_t)count;
    return true;
}

[[nodiscard]] static bool generate_files(struct dataset *dataset, const struct loader_params *params,
                                         int64_t worker_count, struct error *err)
{
    if (!group_reduce_status(dataset->group, choose_file_count(dataset, params, worker_count, err), err))
        return false;
    sum_file_sizes(dataset);
    return dataset->file_count <= dataset->written_count || write_missing_files(dataset, params->measure, err);
}

// ---- Existing files

struct file_reservoir {
    struct dataset *dataset;
    int rank, rank_count; // the ranks take turns over the files
    int64_t capacity, offered_count;
    uint64_t seed;
};

// Reservoir sampling: every file is equally likely to be kept, in constant memory.
static void offer_existing_file(void *context, const char *name)
{
    struct file_reservoir *reservoir = context;
    struct dataset *dataset = reservoir->dataset;
    if (dataset->found_count++ % reservoir->rank_count != reservoir->rank)
        return;
    int64_t index = (int64_t)random_next_below(&reservoir->seed, ++reservoir->offered_count);
    if (dataset->file_count < reservoir->capacity) {
        APPEND(dataset->existing, dataset->file_count)->name = xstrdup(name);
    } else if (index < reservoir->capacity) {
        free(dataset->existing[index].name);
        dataset->existing[index].name = xstrdup(name);
    }
}

static void free_existing_files(struct dataset *dataset)
{
    for (int64_t i = 0; dataset->existing && i < dataset->file_count; i++)
        free(dataset->existing[i].name);
    free(dataset->existing);
    dataset->existing = nullptr;
    dataset->file_count = dataset->found_count = 0;
}

// Keeps the files that are not empty, until they hold max_samples.
[[nodiscard]] static bool list_existing_files(struct dataset *dataset, int rank, int rank_count, int64_t max_samples,
                                              struct error *err)
{
    const struct storage_target *target = dataset->files.target;
    free_existing_files(dataset);
    struct file_reservoir reservoir = {dataset, rank, rank_count,
                                       MIN(max_samples ?: MAX_DEFAULT_EXISTING_FILES, INT_MAX)};
    if (!target->operations->walk(target, offer_existing_file, &reservoir, err))
        return false;
    int64_t kept_count = 0, sample_count = 0;
    for (int64_t i = 0; i < dataset->file_count; i++) {
        struct existing_file file = dataset->existing[i];
        if ((max_samples == 0 || sample_count < max_samples) && !interrupt_get_signal())
            file.size = target->operations->get_size(target, file.name);
        if (file.size > 0) {
            dataset->existing[kept_count++] = file;
            sample_count += dataset_count_samples(dataset, file.size);
        } else {
            free(file.name);
        }
    }
    dataset->file_count = kept_count;
    return interrupt_check_signal(err);
}

static char *copy_existing_name(const void *context, int object)
{
    return xstrdup(((const struct dataset *)context)->existing[object].name);
}

[[nodiscard]] static bool find_existing_files(struct dataset *dataset, const struct loader_params *params,
                                              struct error *err)
{
    const struct group *group = dataset->group;
    int64_t max_samples = howmany(MAX(params->job.samples, 0), group->size);
    dataset->files.format_file_name = copy_existing_name;
    dataset->files.name_context = dataset;
    progress_set_subtask("listing the dataset");
    bool ok = group_reduce_status(group, list_existing_files(dataset, group->rank, group->size, max_samples, err), err);
    dataset->is_replicated = ok && group->size > 1 && group_reduce_min(group, (double)dataset->file_count) == 0;
    ok = ok && (!dataset->is_replicated || list_existing_files(dataset, 0, 1, max_samples, err)) &&
         (dataset->file_count > 0 ||
          raise_usage_error(err, "the dataset %s is empty: it has %s; omit --dataset to generate one",
                            dataset->files.target->path, dataset->found_count ? "only files of 0 bytes" : "no files"));
    progress_set_subtask(nullptr);
    if (!group_reduce_status(group, ok, err))
        return false;
    sum_file_sizes(dataset);
    return true;
}

bool dataset_prepare_files(struct dataset *dataset, struct storage_target *target, const struct group *group,
                           const struct loader_params *params, int64_t worker_count, struct error *err)
{
    const struct training_job *job = &params->job;
    bool is_reusable = dataset->group && dataset->sample_size == job->sample_size &&
                       dataset->sample_stdev == job->sample_stdev &&
                       dataset->samples_per_file == job->samples_per_file &&
                       (!params->dataset || (dataset->max_file_size > 0 && dataset->requested_samples == job->samples));
    if (!is_reusable) {
        if (!params->dataset && !target->is_writable && !target->operations->create(target, group, false, err))
            return false;
        fileset_remove_files(&dataset->files);
        group_wait_at_idle_barrier(group);
        dataset_free(dataset);
        *dataset = (struct dataset){{target, params->dataset ? nullptr : "samples", LAYOUT_PRIVATE, "", 1,
                                     random_get_entropy(), .has_constant_data = true},
                                    group,
                                    job->sample_size,
                                    job->sample_stdev,
                                    job->samples_per_file,
                                    job->samples};
        group_broadcast_bytes(group, &dataset->files.run_id, sizeof dataset->files.run_id, 0);
    }
    return params->dataset ? is_reusable || find_existing_files(dataset, params, err)
                           : generate_files(dataset, params, worker_count, err);
}

void dataset_free(struct dataset *dataset)
{
    free_existing_files(dataset);
}
