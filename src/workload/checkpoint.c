// `iohop checkpoint`: writes and restores the model and optimizer files of every training process.
#include "storage/file_setup.h"
#include "workload/file_sweep.h"

#include <math.h>

constexpr int GPUS_PER_HOST = 8;

struct checkpoint_params {
    struct io_params io;
    struct model_selection model;
    double interval_seconds;
};

struct checkpoint_state {
    struct file_sweep sweep;
    const char *written_layout; // identifies the complete checkpoint that the files hold, or null
};

#define FIELD(name) offsetof(struct checkpoint_params, name)

static const struct option_spec checkpoint_option_table[] = {
    MODEL_OPTION_ROWS(FIELD(model), "The model, with the processes that train it; llama3-8b by default",
                      "Write only this fraction of every file, and extrapolate the time; 1 by default"),
    RANKS_OPTION(FIELD(io.ranks)),
    {"threads", OPTION_COUNT, FIELD(io.threads),
     "Workers in each process; by default 8 on a host, but no more than a preset's processes", .sweepable = true,
     .min = 1, .max = MAX_IO_THREADS},
    {"size", OPTION_BYTES, FIELD(io.size), "The size of one request", .sweepable = true, .default_text = "1M",
     .min = 4 * KIB, .max = 512 * MIB},
    {"depth", OPTION_COUNT, FIELD(io.depth), "Queue depth: requests that each worker keeps in flight",
     .sweepable = true, .default_text = "1", .min = 1, .max = MAX_QUEUE_DEPTH},
    {"api", OPTION_CHOICE, FIELD(io.api), "The I/O interface, as for io, except mpiio, hdf5 and null",
     .sweepable = true, .choices = io_api_names},
    {"cache", OPTION_CHOICE, FIELD(io.cache),
     "Evict the page cache before each pass, or bypass it with O_DIRECT; the default is that of io", .sweepable = true,
     .choices = CHOICES("cold", "direct")},
    {"memory", OPTION_CHOICE, FIELD(io.memory), "The location of the model and optimizer state", .sweepable = true,
     .choices = CHOICES("host", "gpu")},
    DEVICE_OPTION_ROWS(FIELD(io.device)),
    {"op", OPTION_CHOICE, FIELD(io.op), "Write the checkpoint, or restore it", .sweepable = true,
     .default_text = "write,read", .choices = CHOICES("write", "read")},
    {"checkpoint-interval", OPTION_SECONDS, FIELD(interval_seconds), "The training time between two checkpoints",
     .sweepable = true, .default_text = "30min", .min = 0.001, .max = 30 * 86400},
    {"dir", OPTION_TEXT, FIELD(io.dir), "The directory, as an alternative to the operand", .unrecorded = true,
     .value_name = "DIR"},
    {},
};

static int64_t count_preset_processes(const struct checkpoint_params *params)
{
    struct model_preset preset = model_get_preset(&params->model);
    return (int64_t)preset.tensor_parallelism * preset.pipeline_parallelism * preset.data_parallelism;
}

// Returns the start of part `index` of `count` nearly equal parts of `total`.
static int64_t get_part_start(int64_t total, int64_t index, int64_t count)
{
    return (int64_t)((__int128)total * index / count);
}

static int64_t get_part_size(int64_t total, int64_t index, int64_t count)
{
    return get_part_start(total, index + 1, count) - get_part_start(total, index, count);
}

// The files of every process, in order. Workers beyond the preset's processes increase its data parallelism.
struct checkpoint_layout {
    struct file_list_context context;
    struct file_list list;
    int64_t process_count;
    size_t *first_files; // of each process, and then the file count
};

static void append_file(struct file_list *list, const char *name, int64_t size, int64_t alignment)
{
    *LIST_APPEND(list) = (struct listed_file){name, roundup(MAX(size, 1), alignment)};
}

// Under ZeRO stage 1, one process of each model partition writes the weights, in a file for each layer.
static void append_layer_files(struct file_list *list, struct model_preset preset, int partition, int64_t weight_bytes,
                               int64_t alignment)
{
    int stage = partition / preset.tensor_parallelism, slice = partition % preset.tensor_parallelism;
    for (int layer = (int)get_part_start(preset.layer_count, stage, preset.pipeline_parallelism);
         layer < get_part_start(preset.layer_count, stage + 1, preset.pipeline_parallelism); layer++)
        append_file(list, text_intern_format("model-layer%d.%d", layer, slice),
                    get_part_size(weight_bytes, (int64_t)layer * preset.tensor_parallelism + slice,
                                  (int64_t)preset.layer_count * preset.tensor_parallelism),
                    alignment);
}

static struct checkpoint_layout create_layout(const struct checkpoint_params *params,
                                              const struct storage_target *target)
{
    struct model_preset preset = model_get_preset(&params->model);
    int64_t parameter_count = llround((double)preset.parameter_count * params->model.scale),
            weight_bytes = parameter_count * WEIGHT_BYTES_PER_PARAMETER,
            optimizer_bytes = parameter_count * OPTIMIZER_BYTES_PER_PARAMETER,
            alignment = params->io.cache == CACHE_DIRECT ? target_get_small_request_size(target) : 1,
            process_count = MAX(count_preset_processes(params), io_count_workers(&params->io));
    struct checkpoint_layout layout = {.process_count = process_count,
                                       .first_files = xcalloc(process_count + 1, sizeof(size_t))};
    int partition = 0, partition_count = preset.tensor_parallelism * preset.pipeline_parallelism;
    for (int process = 0; process < process_count; process++) {
        if (preset.zero_stage == 3)
            append_file(&layout.list, text_intern_format("model.%d", process),
                        get_part_size(weight_bytes, process, process_count), alignment);
        else if (process == get_part_start(process_count, partition, partition_count))
            append_layer_files(&layout.list, preset, partition++, weight_bytes, alignment);
        append_file(&layout.list, text_intern_format("optimizer.%d", process),
                    get_part_size(optimizer_bytes, process, process_count), alignment);
        layout.first_files[process + 1] = layout.list.count;
    }
    return layout;
}

static void free_layout(struct checkpoint_layout *layout)
{
    free(layout->list.items);
    free(layout->first_files);
}

static struct file_assignment assign_process_files(const struct source_pass *pass)
{
    const struct checkpoint_layout *layout = pass->context;
    return (struct file_assignment){
        layout->first_files[get_part_start(layout->process_count, pass->worker_index, pass->worker_count)],
        layout->first_files[get_part_start(layout->process_count, pass->worker_index + 1, pass->worker_count)],
        .part_count = 1};
}

[[nodiscard]] static bool checkpoint_open_sweep(struct sweep *sweep, struct settings *settings, struct error *err)
{
    struct io_state *state = sweep->state;
    struct checkpoint_params given = {};
    settings_fill_struct(settings, checkpoint_option_table, &given);
    if (!given.io.dir)
        return raise_usage_error(err, "checkpoint needs a directory, as in 'iohop checkpoint /scratch'");
    return model_validate_selection(&given.model, err) &&
           rank_subset_validate_settings(&state->ranks, sweep, settings, err) &&
           (state->target = target_open_directory(given.io.dir, err));
}

[[nodiscard]] static bool checkpoint_resolve_params(struct sweep *sweep, void *point_params, struct error *err)
{
    struct checkpoint_params *params = point_params;
    const struct group *world = sweep->session->world;
    if (!model_is_selected(&params->model))
        params->model.preset = 0;
    if (params->model.scale == UNSET)
        params->model.scale = 1;
    int64_t gpus_per_rank = howmany(GPUS_PER_HOST * world->node_count, world->size);
    if (params->io.threads == UNSET)
        params->io.threads = params->model.preset == UNSET
                                 ? gpus_per_rank
                                 : CLAMP(count_preset_processes(params) / params->io.ranks, 1, gpus_per_rank);
    if (params->io.op == OP_READ)
        params->interval_seconds = UNSET;
    if (!file_sweep_init_io_params(sweep, &params->io, err))
        return false;
    params->io.writes = WRITES_APPEND;
    params->io.sync_call = SYNC_CALL_FSYNC;
    return io_resolve_point(sweep, params, err);
}

[[nodiscard]] static bool validate_layout_space(struct sweep *sweep, const struct checkpoint_params *params,
                                                const struct file_list *list, struct error *err)
{
    const struct storage_target *target = ((const struct io_state *)sweep->state)->target;
    double host_fraction = fmin(1, sweep->session->world->local_size / (double)params->io.ranks);
    return file_sweep_validate_space(
        sweep, list, target->is_shared || target->kind == MOUNT_NETWORK ? 1 : host_fraction, params->model.scale, err);
}

[[nodiscard]] static bool checkpoint_review_points(struct sweep *sweep, struct error *err)
{
    for (const struct planned_point *point = sweep->points; point < sweep->points + sweep->point_count; point++) {
        if (point->skipped)
            continue;
        [[gnu::cleanup(free_layout)]] struct checkpoint_layout layout =
            create_layout(point->params, ((const struct io_state *)sweep->state)->target);
        if (!validate_layout_space(sweep, point->params, &layout.list, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool measure_checkpoint(struct sweep *sweep, void *point_params, struct io_job *job,
                                             struct error *err)
{
    const struct checkpoint_state *state = sweep->state;
    const struct checkpoint_params *params = point_params;
    [[gnu::cleanup(free_layout)]] struct checkpoint_layout layout = create_layout(params, job->files->target);
    layout.context = (struct file_list_context){&layout.list, assign_process_files, job};
    job->generator = &file_list_source;
    job->generator_context = &layout;
    job->params.volume = (int64_t)file_list_sum_sizes(&layout.list);
    if ((!state->written_layout && params->io.op == OP_READ &&
         !file_setup_write_requests(job, 1, job->generator, "writing the checkpoint", err)) ||
        !file_sweep_measure_passes(sweep, job, err))
        return false;
    struct point *point = job->point;
    point->file_count = (int64_t)layout.list.count;
    file_sweep_extrapolate_seconds(point, params->model.scale);
    if (params->io.op == OP_WRITE)
        point->training_lost_fraction =
            point->full_size_seconds / (point->full_size_seconds + params->interval_seconds);
    if (io_count_workers(&params->io) < layout.process_count)
        point_add_note(point, "%d workers shared the files of the preset's %d processes",
                       (int)io_count_workers(&params->io), (int)layout.process_count);
    return true;
}

[[nodiscard]] static bool checkpoint_measure_point(struct sweep *sweep, void *point_params, struct point *point,
                                                   struct error *err)
{
    struct checkpoint_state *state = sweep->state;
    const struct checkpoint_params *params = point_params;
    const char *layout_name = text_intern_format(
        "%d %lld %a %lld %lld %d", params->model.preset, (long long)params->model.parameter_count, params->model.scale,
        (long long)params->io.ranks, (long long)params->io.threads, params->io.cache);
    if (params->io.op == OP_WRITE || layout_name != state->written_layout) {
        struct checkpoint_layout layout = create_layout(params, state->sweep.io.target);
        free(layout.first_files);
        // Only the scratch directory tells whether the hosts share a file system, so the review may have been lenient.
        bool is_first = !state->sweep.io.target->is_writable;
        state->written_layout = nullptr;
        if (!file_sweep_replace_scratch_files(sweep, layout.list, err) ||
            !group_reduce_status(sweep->session->world,
                                 !is_first || validate_layout_space(sweep, params, &layout.list, err), err))
            return false;
    }
    bool ok = file_sweep_measure_point(sweep, point_params, point, measure_checkpoint, err);
    state->written_layout = ok ? layout_name : nullptr;
    return ok;
}

static struct verdict *create_checkpoint_verdict(const struct point *point)
{
    bool is_write = !value_map_has_string(&point->params, PARAM_OP, PARAM_OP_READ);
    double scale = value_map_get_number(&point->params, "scale");
    AUTO_FREE char *text =
        xasprintf("%s the %s checkpoint of %s takes %s on the slowest rank", is_write ? "Writing" : "Restoring",
                  format_bytes((double)point->total_volume / scale).text, model_format_name(&point->params),
                  format_seconds(point->full_size_seconds).text);
    if (scale < 1)
        text_append(&text, " ", "(extrapolated from %s at --scale %g)", format_seconds(point->pass_seconds).text,
                    scale);
    if (is_write)
        text_append(&text, ": ", "with one every %s, training loses %.3g%% of its time",
                    format_seconds(value_map_get_number(&point->params, "checkpoint-interval")).text,
                    100 * point->training_lost_fraction);
    text_append(&text, "", ".");
    if (point->burst)
        text_append(&text, " ", "A device's cache may have absorbed so short a write.");
    if (!is_write && text_equals(point->filesystem.kind, "network"))
        text_append(&text, " ", "That is a lower bound, since the servers may still cache what was just written.");
    return file_sweep_create_verdict(point, text);
}

[[nodiscard]] static bool checkpoint_close_sweep(struct sweep *sweep, struct error *)
{
    AUTO_FREE_LIST struct point_list points = file_sweep_collect_points(sweep);
    FOR_EACH_POINTER(&points, point)
        session_add_record(sweep->session, &create_checkpoint_verdict(point)->record);
    file_sweep_close(sweep->state);
    return true;
}

const struct benchmark checkpoint_benchmark = {
    .name = TEST_CHECKPOINT,
    .summary = "Measure how long a checkpoint stops training",
    .details = "Each training process has a model file of 2 bytes per parameter and an optimizer file of 12. Fewer "
               "ranks than a preset's processes share out all its files. Writes are synced, reads are cold and "
               "verified, and only complete checkpoints are timed.\n\n"
               "Examples:\n"
               "  iohop checkpoint /scratch --model llama3-8b --scale 0.1\n"
               "  mpirun -n 64 iohop checkpoint /scratch --model llama3-70b --memory gpu\n"
               "  iohop checkpoint /scratch --parameters 1e9 --op write --checkpoint-interval 10min",
    .options = OPTION_TABLES(checkpoint_option_table, measure_option_table),
    .params_size = sizeof(struct checkpoint_params),
    .state_size = sizeof(struct checkpoint_state),
    .operand_option = "dir",
    .operand_name = "DIR",
    .default_rule = {.min_seconds = 1.5, .max_seconds = 60},
    .open_sweep = checkpoint_open_sweep,
    .resolve_params = checkpoint_resolve_params,
    .review_points = checkpoint_review_points,
    .measure_point = checkpoint_measure_point,
    .close_sweep = checkpoint_close_sweep,
};
