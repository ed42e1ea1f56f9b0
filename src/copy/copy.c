// The sweep first plans template points, which have no endpoints. copy_expand_sweep then creates a point from each
// template for each endpoint pair and each round.
#include "copy/copy.h"

#include "copy/copy_point.h"
#include "machine/host.h"

// All points of a pair share a budget of SECONDS_PER_PAIR, within the per-point limits.
constexpr double SECONDS_PER_PAIR = 2;
constexpr double MIN_SECONDS_PER_POINT = 0.05;
constexpr double MAX_SECONDS_PER_POINT = 2;

constexpr int MAX_POINT_COUNT = 100000;

struct planned_point_list {
    LIST_MEMBERS(struct planned_point);
};

struct copy_state {
    struct copy_sweep_context context;
    enum device_backend detected_backend;                // used without --backend
    struct copy_pair_list pairs[(BACKEND_HOST + 1) * 8]; // for each backend and kind of point
};

void copy_set_overrides(struct sweep *sweep, struct copy_overrides overrides)
{
    ((struct copy_state *)sweep->state)->context.overrides = overrides;
}

// Halves the size until a source and a destination for each thread fit in the budget of every host. Collective.
static int64_t choose_host_size(const struct sweep *sweep, const struct settings *settings)
{
    const struct setting *volume = settings_find_option(settings, PARAM_VOLUME),
                         *threads = settings_find_option(settings, PARAM_THREADS);
    int64_t size = 64 * MIB, thread_count = threads->is_explicit ? 1 : host_count_usable_cpus(),
            budget = ((const struct copy_state *)sweep->state)->context.buffer_budget;
    if (volume->is_explicit)
        return MIN(volume->values[0].integer, size);
    for (size_t i = 0; threads->is_explicit && i < threads->value_count; i++)
        thread_count = MAX(thread_count, threads->values[i].integer);
    while (size > MIB && 2 * size * thread_count > budget)
        size /= 2;
    return (int64_t)group_reduce_min(sweep->session->world, (double)size);
}

// By default, host memory gets one point, and a GPU link gets a size sweep in both directions.
[[nodiscard]] static bool set_default_settings(struct settings *settings, int64_t host_size, struct error *err)
{
    const struct setting *backend = settings_find_option(settings, PARAM_BACKEND);
    bool is_host = backend->value_count == 1 && backend->values[0].choice == BACKEND_HOST;
    const char *directions = settings_is_explicit(settings, PARAM_PEER) ? "peer" : is_host ? "h2d" : "h2d,d2h";
    return (settings_is_explicit(settings, PARAM_DIRECTION) ||
            settings_set_option(settings, PARAM_DIRECTION, directions, err)) &&
           (settings_is_explicit(settings, PARAM_SIZE) ||
            settings_set_option(settings, PARAM_SIZE, is_host ? format_exact_size(host_size).text : "1K..512M", err));
}

// Rank 0 selects the backend here and the pairs in copy_expand_sweep, so that every rank has the same points.
[[nodiscard]] static bool copy_open_sweep(struct sweep *sweep, struct settings *settings, struct error *err)
{
    struct copy_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    struct device_list devices = {};
    bool ok = world->rank != 0 || settings_is_explicit(settings, PARAM_BACKEND) ||
              device_list_for_backend(BACKEND_UNSET, &devices, err);
    if (!ok)
        error_set(err, err->code, "%s; --backend host measures host memory", err->message);
    state->detected_backend = devices.backend;
    group_broadcast_bytes(world, &state->detected_backend, sizeof state->detected_backend, 0);
    if (!state->context.copier) {
        state->context.available_memory = host_get_available_memory();
        state->context.buffer_budget = host_get_buffer_budget(1);
    }
    int64_t host_size = choose_host_size(sweep, settings);
    return ok && set_default_settings(settings, host_size, err);
}

[[nodiscard]] static bool copy_resolve_point(struct sweep *sweep, void *object, struct error *err)
{
    const struct copy_state *state = sweep->state;
    struct copy_params *params = object;
    if (params->device.backend == BACKEND_UNSET)
        params->device.backend = state->detected_backend;
    bool is_host = params->device.backend == BACKEND_HOST, to_peer = params->peer != UNSET;
    if (!is_host && params->threads == UNSET)
        params->threads = 1;

    // A bidirectional copy is DIRECTION_BOTH with the host, and a duplex DIRECTION_PEER between GPUs until expansion.
    bool bidirectional = params->duplex || params->direction == DIRECTION_BOTH;
    params->between_peers = params->direction == DIRECTION_PEER || (params->direction == DIRECTION_BOTH && to_peer);
    params->duplex = bidirectional && params->between_peers;
    if (bidirectional)
        params->direction = params->between_peers ? DIRECTION_PEER : DIRECTION_BOTH;
    params->pageable &= !is_host && !params->between_peers;
    params->device.gpu = params->peer = params->measure.numa = UNSET;
    return params->volume == UNSET || params->volume >= params->size ||
           raise_usage_error(err, "--volume %s is less than --size %s", format_exact_size(params->volume).text,
                             format_exact_size(params->size).text);
}

// Sets params->pairs.
[[nodiscard]] static bool select_and_broadcast_pairs(struct sweep *sweep, struct copy_params *params, struct error *err)
{
    struct copy_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    int kind = params->between_peers + 2 * params->duplex + 4 * params->parallel;
    struct copy_pair_list *pairs = &state->pairs[params->device.backend * 8 + kind];
    params->pairs = state->context.overrides.pairs.count > 0 ? &state->context.overrides.pairs : pairs;
    if (params->pairs->count > 0)
        return true;
    if (!group_reduce_status(world, world->rank != 0 || pairs_select_endpoints(sweep->settings, params, pairs, err),
                             err))
        return false;
    group_broadcast_bytes(world, &pairs->count, sizeof pairs->count, 0);
    pairs->items = xreallocarray(pairs->items, pairs->count, sizeof *pairs->items);
    group_broadcast_bytes(world, pairs->items, pairs->count * sizeof *pairs->items, 0);
    return true;
}

static struct planned_point create_point_for_pair(const struct planned_point *template_point, size_t pair_index,
                                                  int64_t round)
{
    struct copy_params *params = xcalloc(1, sizeof *params);
    *params = *(const struct copy_params *)template_point->params;
    if (params->duplex)
        params->direction = DIRECTION_BOTH;
    params->duplex = false;
    const struct copy_pair_list *pairs = params->pairs;
    if (!params->parallel || pairs->count == 1) {
        params->device.gpu = pairs->items[pair_index].gpu;
        params->peer = pairs->items[pair_index].peer;
        params->measure.numa = pairs->items[pair_index].numa;
    }
    struct point *record = point_create(TEST_COPY, param_map_from_options(copy_option_tables, params));
    if (params->parallel)
        point_set_param(record, PARAM_PAIRS, value_from_integer((int64_t)pairs->count));
    if (params->round_count > 1)
        point_set_param(record, PARAM_ROUND, value_from_integer(round));
    if (template_point->skipped)
        point_set_unmeasured(record, STATUS_SKIPPED, template_point->record->reason);
    return (struct planned_point){params, record, .skipped = template_point->skipped};
}

// Adds a point for `pair_index` from each template whose --parallel equals `parallel`. Returns whether any was added.
static bool add_points_for_pair(struct sweep *sweep, const struct planned_point_list *templates, bool parallel,
                                size_t pair_index, int64_t round)
{
    size_t initial_count = sweep->point_count;
    LIST_FOR_EACH(templates, template_point) {
        const struct copy_params *params = template_point->params;
        if (params->parallel == parallel && pair_index < params->pairs->count && sweep->point_count <= MAX_POINT_COUNT)
            *APPEND(sweep->points, sweep->point_count) = create_point_for_pair(template_point, pair_index, round);
    }
    return sweep->point_count > initial_count;
}

// Adds all points of the first pair, then those of the next, and finally the --parallel points.
static void add_round_points(struct sweep *sweep, const struct planned_point_list *templates, int64_t round)
{
    size_t first = sweep->point_count;
    for (size_t pair_index = 0; add_points_for_pair(sweep, templates, false, pair_index, round);)
        pair_index++;
    add_points_for_pair(sweep, templates, true, 0, round);
    while (first < sweep->point_count && sweep->points[first].skipped)
        first++;
    if (first < sweep->point_count)
        ((struct copy_params *)sweep->points[first].params)->starts_later_round = round > 1;
}

[[nodiscard]] static bool copy_expand_sweep(struct sweep *sweep, struct error *err)
{
    struct copy_sweep_context *context = &((struct copy_state *)sweep->state)->context;
    struct planned_point_list templates = {sweep->point_count, sweep->points};
    LIST_FOR_EACH(&templates, template_point) {
        struct copy_params *params = template_point->params;
        if (!select_and_broadcast_pairs(sweep, params, err))
            return false;
        context->overrides.max_size = MAX(context->overrides.max_size, params->size);
    }
    double max_seconds =
        CLAMP(SECONDS_PER_PAIR / (double)templates.count, MIN_SECONDS_PER_POINT, MAX_SECONDS_PER_POINT);
    // For a short point, the copies of the latency measurement are a sufficient warm-up.
    double warm_up_seconds = max_seconds > 0.5 && context->overrides.warm_up_copy_count == 0 ? 0.1 : 0;
    context->rule = (struct stopping_rule){warm_up_seconds, max_seconds / 3, max_seconds, max_seconds / 6};

    int64_t round_count = ((const struct copy_params *)sweep->points->params)->round_count;
    sweep->points = nullptr;
    sweep->point_count = 0;
    for (int64_t round = 1; round <= round_count && sweep->point_count <= MAX_POINT_COUNT; round++)
        add_round_points(sweep, &templates, round);
    LIST_FOR_EACH(&templates, template_point) {
        free(template_point->params);
        record_free(template_point->record);
    }
    free(templates.items);
    return sweep->point_count <= MAX_POINT_COUNT ||
           raise_usage_error(err, "the sweep has more than %d points; shorten its lists", MAX_POINT_COUNT);
}

// The first rank of each host measures that host. A failure on one host does not affect the others.
[[nodiscard]] static bool copy_measure_point(struct sweep *sweep, void *params, struct point *point, struct error *err)
{
    struct copy_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    if (world->node_count > 1)
        point_set_param(point, PARAM_HOST, value_from_string(host_get_name()));
    bool ok = world->local_rank != 0 || copy_point_measure_pairs(&state->context, sweep, params, point, err);
    if (world->node_count == 1)
        return ok;
    if (!ok)
        point_set_error(point, err);
    group_wait_at_idle_barrier(world);
    record_list_gather(world->local_rank == 0 ? &sweep->results : &(struct record_list){}, world);
    return true;
}

[[nodiscard]] static bool copy_close_sweep(struct sweep *sweep, struct error *)
{
    struct copy_state *state = sweep->state;
    copier_destroy(state->context.copier);
    for (size_t i = 0; i < COUNT_OF(state->pairs); i++)
        free(state->pairs[i].items);
    return true;
}

const struct benchmark copy_benchmark = {
    .name = TEST_COPY,
    .summary = "Measure copies in host memory, to and from GPUs, and between GPUs",
    .details = "Every GPU is measured with every NUMA node, one pair at a time. An option shown "
               "with ',...' takes a list (1,4,16) or a doubling range (4K..1M). The latency is "
               "that of one copy on an idle link.\n\n"
               "Examples:\n"
               "  iohop copy --backend host\n"
               "  iohop copy --gpu 0 --size 64M --pageable=no,yes\n"
               "  iohop copy --direction both --parallel --size 64M\n"
               "  iohop copy --direction peer --size 256M",
    .options = copy_option_tables,
    .params_size = sizeof(struct copy_params),
    .state_size = sizeof(struct copy_state),
    .default_rule = {.min_seconds = 0.05, .max_seconds = 0.1},
    .open_sweep = copy_open_sweep,
    .resolve_params = copy_resolve_point,
    .review_points = copy_expand_sweep,
    .measure_point = copy_measure_point,
    .close_sweep = copy_close_sweep,
};
