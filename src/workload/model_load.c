// `iohop model-load`: loads a model by each method that inference servers use, and names the fastest.
#include "storage/engines.h"
#include "workload/checksum.h"
#include "workload/load_verdict.h"
#include "workload/model_reader.h"

#include <math.h>

static const char *const format_names[] = {[MODEL_SAFETENSORS] = "safetensors", [MODEL_GGUF] = "gguf"};

static const struct load_method_spec {
    int thread_count, depth;
    int64_t request_size;
} methods[] = {
    [METHOD_MMAP] = {1, 1, 2 * MIB},
    [METHOD_READ] = {1, 1, 2 * MIB},
    [METHOD_PARALLEL] = {16, 1, 2 * MIB},
    [METHOD_DIRECT] = {4, 8, MIB},
};

struct load_params {
    struct io_params io;
    enum load_method method;
    struct model_selection model;
    const char *path;
};

struct load_state {
    struct file_sweep sweep;
    struct model_files model; // the sweep owns its target and list
    bool is_synthetic, has_failed;
    double default_size;                    // of a synthetic model without --scale
    uint64_t written_size;                  // of the synthetic model that is complete, or 0
    const char *checksum, *checksum_method; // of the first load of these files
};

#define FIELD(name) offsetof(struct load_params, name)

static const struct option_spec load_option_table[] = {
    MODEL_OPTION_ROWS(
        FIELD(model), "If PATH is a directory without a model, write a synthetic one of this size there",
        "The fraction of a synthetic model to write; by default, up to 2 GiB and a tenth of the free space"),
    {"memory", OPTION_CHOICE, FIELD(io.memory), "The destination of the weights", .sweepable = true,
     .choices = CHOICES("host", "gpu")},
    DEVICE_OPTION_ROWS(FIELD(io.device)),
    RANKS_OPTION(FIELD(io.ranks)),
    {"method", OPTION_CHOICE, FIELD(method),
     "Page faults on a mapping, buffered reads by one thread or by many, or asynchronous reads with O_DIRECT",
     .sweepable = true, .default_text = "mmap,read,parallel,direct", .choices = load_method_names},
    {"threads", OPTION_COUNT, FIELD(io.threads), "Workers in each process, for parallel (16) and direct (4)",
     .sweepable = true, .min = 1, .max = MAX_IO_THREADS},
    {"depth", OPTION_COUNT, FIELD(io.depth), "Requests that each worker keeps in flight, for direct (8)",
     .sweepable = true, .min = 1, .max = MAX_QUEUE_DEPTH},
    {"size", OPTION_BYTES, FIELD(io.size), "The size of one request; 2M by default, or 1M for direct",
     .sweepable = true, .min = CHECKSUM_BLOCK_SIZE, .max = 512 * MIB},
    {"api", OPTION_CHOICE, FIELD(io.api), "The I/O interface for direct: posix, uring, aio or cufile",
     .sweepable = true, .choices = io_api_names},
    {"dir", OPTION_TEXT, FIELD(io.dir), "The model or directory, as an alternative to the operand", .unrecorded = true,
     .value_name = "PATH"},
    {"path", OPTION_TEXT, FIELD(path), "The same, for a plan's step that ignores the plan's directory",
     .unrecorded = true, .value_name = "PATH"},
    {},
};

[[nodiscard]] static bool open_synthetic_target(struct load_state *state, const struct load_params *given,
                                                struct error *err)
{
    if (!model_is_selected(&given->model))
        return raise_usage_error(err,
                                 "%s has no .safetensors or .gguf file; specify a model's file or directory, or "
                                 "--model llama3-8b for a synthetic one",
                                 given->path);
    struct storage_target *target = state->sweep.io.target = target_open_directory(given->path, err);
    if (!target)
        return false;
    state->is_synthetic = true;
    state->model.allows_direct = target->direct_alignment > 0;
    state->default_size = fmin(io_get_space_budget(target, 1), 2 * GIB);
    return true;
}

[[nodiscard]] static bool load_open_sweep(struct sweep *sweep, struct settings *settings, struct error *err)
{
    struct load_state *state = sweep->state;
    struct load_params given = {};
    settings_fill_struct(settings, load_option_table, &given);
    given.path = given.path ?: given.io.dir;
    if (!given.path)
        return raise_usage_error(err, "model-load needs a path, as in 'iohop model-load /models/llama'");
    if (!model_validate_selection(&given.model, err) ||
        !rank_subset_validate_settings(&state->sweep.io.ranks, sweep, settings, err))
        return false;
    bool ok = model_files_open(given.path, &state->model, err);
    state->sweep.io.target = state->model.target;
    state->sweep.list = state->model.list;
    state->sweep.io.files = file_list_create_fileset(&state->sweep.list, state->model.target, 0);
    if (!ok || !state->model.target)
        return ok && open_synthetic_target(state, &given, err);
    if (given.model.scale != UNSET && !model_is_selected(&given.model))
        return raise_usage_error(err, "--scale applies only to a synthetic model, and %s is a real one", given.path);
    if (model_is_selected(&given.model) && sweep->session->world->rank == 0)
        print_notice("%s has a model, so that is loaded instead of a synthetic one", given.path);
    return true;
}

static void apply_method_defaults(struct io_params *io, enum load_method method)
{
    const struct load_method_spec *spec = &methods[method];
    io->op = OP_READ;
    io->cache = method == METHOD_DIRECT ? CACHE_DIRECT : CACHE_COLD;
    if (method != METHOD_DIRECT) {
        io->memory = io->memory == IO_MEMORY_UNSET && io->api == API_CUFILE ? IO_MEMORY_GPU : io->memory;
        io->api = API_POSIX;
    }
    if (io->api == API_UNSET)
        io->api = engine_choose_async_api();
    bool is_synchronous = io->api == API_POSIX || io->api == API_CUFILE;
    if (io->threads == UNSET || spec->thread_count == 1)
        io->threads = (int64_t)spec->thread_count * (is_synchronous && io->depth == UNSET ? spec->depth : 1);
    if (io->depth == UNSET || spec->depth == 1)
        io->depth = is_synchronous ? 1 : spec->depth;
    if (io->size == UNSET)
        io->size = spec->request_size;
}

[[nodiscard]] static bool load_resolve_params(struct sweep *sweep, void *point_params, struct error *err)
{
    const struct load_state *state = sweep->state;
    struct load_params *params = point_params;
    if (!state->is_synthetic)
        params->model = (struct model_selection){UNSET, UNSET, UNSET};
    if (!file_sweep_init_io_params(sweep, &params->io, err))
        return false;
    apply_method_defaults(&params->io, params->method);
    if (params->io.size % CHECKSUM_BLOCK_SIZE != 0)
        return raise_usage_error(err, "--size %s is not a multiple of 4K", format_exact_size(params->io.size).text);
    bool is_supported = params->method != METHOD_DIRECT || state->model.allows_direct ||
                        raise_usage_error(err, "%s does not allow direct I/O", state->sweep.io.target->path);
    if (!group_reduce_status(sweep->session->world, is_supported, err) || !io_resolve_point(sweep, params, err))
        return false;
    if (params->method == METHOD_MMAP) // `io` has no GPU route for it, but the bounce engine takes any host engine
        params->io.api = API_MMAP;
    return true;
}

static double get_full_size(const struct load_params *params)
{
    return (double)model_get_preset(&params->model).parameter_count * WEIGHT_BYTES_PER_PARAMETER;
}

static double get_synthetic_scale(const struct load_state *state, const struct load_params *params)
{
    return params->model.scale != UNSET ? params->model.scale
                                        : fmax(model_round_scale(state->default_size / get_full_size(params)), 1e-9);
}

[[nodiscard]] static bool load_review_points(struct sweep *sweep, struct error *err)
{
    struct load_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    // Every rank must take the same path, and divide the same files.
    double size = state->is_synthetic ? 0 : (double)file_list_sum_sizes(&state->sweep.list);
    state->default_size = group_reduce_min(world, state->default_size);
    if (group_reduce_min(world, size) != group_reduce_max(world, size))
        return raise_usage_error(err, "the ranks found different models at %s", state->model.path);
    for (size_t i = 0; state->is_synthetic && i < sweep->point_count; i++) {
        const struct load_params *params = sweep->points[i].params;
        double scale = get_synthetic_scale(state, params);
        struct file_list list = {1, &(struct listed_file){.size = (uint64_t)(get_full_size(params) * scale)}};
        if (!sweep->points[i].skipped && !file_sweep_validate_space(sweep, &list, 1, scale, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool prepare_synthetic_model(struct sweep *sweep, struct load_params *params, struct error *err)
{
    struct load_state *state = sweep->state;
    struct file_sweep *files = &state->sweep;
    params->model.scale = get_synthetic_scale(state, params);
    uint64_t size = (uint64_t)ceil(get_full_size(params) * params->model.scale);
    if (size == state->written_size)
        return true;
    state->written_size = 0;
    state->checksum = nullptr;
    if (!file_sweep_replace_scratch_files(sweep, model_plan_synthetic_files(size, &state->model.tensor_count), err))
        return false;
    files->io.files.has_constant_data = true;
    bool ok =
        !files->io.target->is_owner || model_write_synthetic_files(&params->io, &files->io.files, &files->list, err);
    group_wait_at_idle_barrier(sweep->session->world);
    if (!group_reduce_status(sweep->session->world, ok, err))
        return false;
    state->written_size = size;
    return true;
}

[[nodiscard]] static bool measure_load(struct sweep *sweep, void *point_params, struct io_job *job, struct error *err)
{
    constexpr double MAX_UNWRITTEN_FRACTION = 0.01;
    struct load_state *state = sweep->state;
    const struct load_params *params = point_params;
    struct point *point = job->point;
    bool ok = model_reader_measure_load(sweep, job, state->is_synthetic, err);
    point->path = state->model.path;
    if (!ok)
        return false;
    if (!state->checksum) {
        state->checksum = point->checksum;
        state->checksum_method = load_method_names[params->method];
    }
    bool matches =
        !point->checksum || text_equals(point->checksum, state->checksum) ||
        raise_error(err, "checksum mismatch in %s: --method %s read %s, and --method %s read %s", point->path,
                    state->checksum_method, state->checksum, load_method_names[params->method], point->checksum);
    if (!group_reduce_status(job->group, matches, err))
        return false;
    point->model_format = format_names[state->model.format];
    point->tensor_count = state->model.tensor_count;
    point->file_count = (int64_t)state->sweep.list.count;
    file_sweep_extrapolate_seconds(point, state->is_synthetic ? params->model.scale : 1);
    if ((double)state->model.unwritten_bytes > MAX_UNWRITTEN_FRACTION * (double)point->total_volume) {
        point->cached = optional_bool_from(true);
        point_add_note(point, "%s of the model are holes or unwritten extents, whose reads do not access the device",
                       format_bytes((double)state->model.unwritten_bytes).text);
    }
    return true;
}

[[nodiscard]] static bool load_measure_point(struct sweep *sweep, void *params, struct point *point, struct error *err)
{
    struct load_state *state = sweep->state;
    bool ok = (!state->is_synthetic || prepare_synthetic_model(sweep, params, err)) &&
              file_sweep_measure_point(sweep, params, point, measure_load, err);
    state->has_failed |= !ok && !error_is_rejection(err);
    return ok;
}

[[nodiscard]] static bool load_close_sweep(struct sweep *sweep, struct error *)
{
    struct load_state *state = sweep->state;
    // No method is recommended after one has failed, since it is unknown which read the right data.
    if (!state->has_failed)
        load_verdict_add_records(sweep, state->model.format);
    file_sweep_close(&state->sweep);
    return true;
}

const struct benchmark model_load_benchmark = {
    .name = TEST_MODEL_LOAD,
    .summary = "Measure how long a model takes to load, by each method",
    .details = "PATH is a safetensors or GGUF file, the index of a sharded model, or a directory. Its files are only "
               "read. Every load is cold and complete, and all must yield the same checksum. Each host loads the "
               "entire model, divided among its ranks.\n\n"
               "Examples:\n"
               "  iohop model-load /models/Llama-3.1-8B\n"
               "  iohop model-load model.gguf --memory gpu\n"
               "  iohop model-load /scratch --model llama3-70b --method parallel --threads 4..32",
    .options = OPTION_TABLES(load_option_table, measure_option_table),
    .params_size = sizeof(struct load_params),
    .state_size = sizeof(struct load_state),
    .operand_option = "dir",
    .operand_name = "PATH",
    .default_rule = {.min_seconds = 1, .max_seconds = 15},
    .open_sweep = load_open_sweep,
    .resolve_params = load_resolve_params,
    .review_points = load_review_points,
    .measure_point = load_measure_point,
    .close_sweep = load_close_sweep,
};
