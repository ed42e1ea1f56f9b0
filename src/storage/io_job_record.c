#include "storage/io_job_record.h"

#include "base/text.h"
#include "storage/gpu_plan.h"
#include "storage/lustre.h"
#include "storage/parallel.h"

#include <fcntl.h>
#include <math.h>

static void record_stage_times(const struct io_job *job, const struct trial *trial)
{
    struct stages_record *stages = &job->point->stages;
    struct stage_record *records[] = {&stages->raw, &stages->phase, &stages->open_close, &stages->open, &stages->close};
    for (size_t stage = 0; stage < COUNT_OF(records); stage++) {
        double max_seconds = 0, min_seconds = INFINITY;
        for (int i = 0; i < job->params.threads; i++) {
            const struct io_stage_times *times = &job->workers[i].times;
            double seconds[] = {times->phase - times->overhead, times->phase, times->open + times->phase + times->close,
                                times->open, times->close};
            max_seconds = fmax(max_seconds, seconds[stage]);
            min_seconds = fmin(min_seconds, seconds[stage]);
        }
        *records[stage] = (struct stage_record){group_reduce_max(job->group, max_seconds),
                                                group_reduce_min(job->group, min_seconds), NAN};
    }

    // trial->seconds sums the slowest worker's time of each sample; the stages that include the phase are based on it.
    stages->raw.seconds += trial->seconds - stages->phase.seconds;
    stages->phase.seconds = trial->seconds;
    stages->open_close.seconds = stages->open.seconds + trial->seconds + stages->close.seconds;
    for (size_t stage = 0; records[stage] != &stages->open; stage++)
        records[stage]->bytes_per_s = (double)trial->byte_count / records[stage]->seconds;
}

// For mixed requests, the larger of the fractions for reads and for writes.
static double compute_cached_op_fraction(const struct io_job *job, const struct trial *trial)
{
    const struct io_params *params = &job->params;
    enum : uint8_t { WRITE_WAITS, CONTEXT_SWITCHES, SUM_COUNT };
    uint64_t sums[SUM_COUNT] = {};
    for (int i = 0; i < params->threads; i++) {
        sums[WRITE_WAITS] += job->workers[i].write_wait_count;
        sums[CONTEXT_SWITCHES] += job->workers[i].context_switch_count;
    }
    group_reduce_values(job->group, sums, SUM_COUNT, REDUCE_SUM_UINT64);
    if (!job->workers->uses_page_cache)
        return NAN;
    double op_count = (double)trial->op_count;
    double write_fraction =
        params->op == OP_READ || params->sync == SYNC_EACH ? 0 : 1 - (double)sums[WRITE_WAITS] / op_count;
    double readahead_fraction = job->config.is_scattered ? 0 : 1 - (double)MAX(sums[CONTEXT_SWITCHES], 1) / op_count;
    double read_fraction = params->op == OP_WRITE ? 0 : fmax(job->point->cached_fraction, readahead_fraction);
    return fmax(write_fraction, read_fraction);
}

void io_job_record_details(const struct io_job *job, const struct trial *trial)
{
    const struct io_params *params = &job->params;
    const struct engine_details *details = &job->workers->details;
    struct point *point = job->point;
    if (details->note)
        point_add_note(point, "%s", details->note);
    if (details->can_register) {
        point->registered_buffers = optional_bool_from(details->registered_buffers);
        point->registered_files = optional_bool_from(details->registered_files);
    }
    gpu_plan_record_details(params, job->group, point);
    parallel_record_details(params, details, point);
    record_stage_times(job, trial);

    enum : uint8_t { CACHED, PASSES, WRITTEN, SUM_COUNT };
    double sums[SUM_COUNT] = {};
    for (int i = 0; i < params->threads; i++) {
        sums[CACHED] += job->workers[i].cached_fraction_sum;
        sums[PASSES] += job->workers[i].cached_pass_count;
        sums[WRITTEN] += (double)job->workers[i].bytes_written;
    }
    group_reduce_values(job->group, sums, SUM_COUNT, REDUCE_SUM_DOUBLE);
    enum mount_kind kind = job->files->target->kind;
    if (params->op != OP_WRITE && !mount_has_own_cache(kind))
        point->cached_fraction = kind == MOUNT_MEMORY            ? 1
                                 : params->cache == CACHE_DIRECT ? 0
                                                                 : sums[CACHED] / sums[PASSES];
    point->cached_op_fraction = compute_cached_op_fraction(job, trial);
    if (params->op == OP_MIXED) {
        point->bytes_written = (int64_t)sums[WRITTEN];
        point->bytes_read = (int64_t)trial->byte_count - point->bytes_written;
    }
}

static void append_file_striping(const struct fileset *files, int file_number, struct striping_record_list *list)
{
    const struct storage_target *target = files->target;
    AUTO_FREE char *name = fileset_format_file_name(files, file_number);
    AUTO_FREE char *path = target->operations->locate(target, name);
    int fd = target->operations->open(target, name, O_RDONLY, false);
    if (fd < 0)
        return;
    struct striping_record striping = {text_intern(basename(path))};
    if (lustre_read_striping(fd, &striping))
        *LIST_APPEND(list) = striping;
    target->operations->close(fd);
}

void io_job_record_striping(const struct io_job *job)
{
    if (group_reduce_max(job->group, is_lustre_file(job->files->target->fd)) == 0)
        return;
    struct striping_record_list *list = &job->point->striping;
    int first_worker = job->data_rank * (int)job->params.threads;
    for (int worker = first_worker; worker < first_worker + job->params.threads; worker++)
        for (int i = 0; i < io_count_files_per_worker(&job->params) && (worker == 0 || !job->config.is_shared_file);
             i++)
            append_file_striping(job->files, fileset_get_file_number(job->files, worker, i), list);
    schema_gather_list(&striping_record_schema, list, job->group);
    list->is_present = true;
    if (list->count == 0 || list->items->components.count == 0)
        return;
    int64_t stripe_count = list->items->components.items[list->items->components.count - 1].stripe_count;
    if (stripe_count == 1 && io_count_workers_per_file(&job->params) > 1)
        point_add_note(job->point, "the shared file is stored on one Lustre target, which limits the "
                                   "throughput; try --stripe-count");
    if (stripe_count < job->params.stripe_count)
        point_add_note(job->point, "Lustre assigned the files a stripe count of %d", (int)stripe_count);
}
