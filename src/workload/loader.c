// `iohop loader`: plans its points, searches for the number of accelerators, and states what the results mean.
#include "base/text.h"
#include "machine/affinity.h"
#include "workload/accelerator_search.h"
#include "workload/dlio_config.h"
#include "workload/loader_trial.h"

#include <inttypes.h>
#include <math.h>

// MLPerf's ratio of the dataset to a cache that must not serve it.
constexpr int CACHE_MULTIPLE = 5;

struct loader_state {
    struct storage_target *target;
    struct dlio_config config;
    struct dataset dataset;
};

[[nodiscard]] static bool open_loader_sweep(struct sweep *sweep, struct settings *settings, struct error *err)
{
    struct loader_state *state = sweep->state;
    struct loader_params params = {};
    settings_fill_struct(settings, loader_option_table, &params);
    if (!params.dir)
        return raise_usage_error(err, "specify a directory, as in: iohop loader /scratch");
    if (params.config && !dlio_load_config(params.config, &state->config, err))
        return false;
    state->target = (params.dataset ? target_open_existing_directory : target_open_directory)(params.dir, err);
    return state->target;
}

[[nodiscard]] static bool resolve_loader_params(struct sweep *sweep, void *point_params, struct error *err)
{
    const struct loader_state *state = sweep->state;
    struct loader_params *params = point_params;
    if (params->dataset) // the files' content is unknown
        params->measure.verify = VERIFY_OFF;
    return loader_resolve_job(params, params->config ? &state->config.job : nullptr, sweep->session->world->size,
                              err) &&
           (params->measure.numa == UNSET || numa_validate_node((int)params->measure.numa, err));
}

// A search starts with one accelerator for each rank, so its estimate is a lower bound.
[[nodiscard]] static bool estimate_disk_space(struct sweep *sweep, struct error *)
{
    const struct loader_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    for (size_t i = 0; i < sweep->point_count; i++) {
        const struct loader_params *params = sweep->points[i].params;
        if (sweep->points[i].skipped || params->dataset)
            continue;
        int64_t worker_count = MAX(loader_count_rank_workers(params, world), params->job.workers);
        sweep->disk_bytes =
            fmax(sweep->disk_bytes, dataset_estimate_disk_bytes(state->target, world, &params->job, worker_count));
    }
    return true;
}

// Whether a cache that eviction does not reach may have served the reads of `point`.
static bool is_upper_bound(const struct loader_state *state, const struct loader_params *params,
                           const struct point *point)
{
    return params->server_cache == UNSET ? mount_has_own_cache(state->target->kind)
                                         : point->total_volume < CACHE_MULTIPLE * params->server_cache;
}

// Returns the --samples that make the dataset large enough for a cache of `cache_size`.
static int64_t count_required_samples(const struct loader_state *state, const struct point *point, int64_t cache_size)
{
    const struct dataset *dataset = &state->dataset;
    double sample_size =
        dataset->existing ? (double)point->total_volume / (double)point->dataset_samples : (double)dataset->sample_size;
    int64_t rank_count = dataset->group->size; // one without an accelerator does not read its part
    double count = ceil((double)(CACHE_MULTIPLE * cache_size) / sample_size * (double)rank_count /
                        (double)MIN(point->accelerators, rank_count));
    // Sizes that vary have their exact mean only over whole pairs of files.
    return roundup((int64_t)count, dataset->sample_stdev > 0 ? 2 * rank_count * dataset->samples_per_file : 1);
}

static const char *explain_upper_bound(const struct loader_state *state, const struct loader_params *params,
                                       const struct point *point)
{
    constexpr int64_t EXAMPLE_CACHE_SIZE = 256 * GIB;
    if (params->server_cache == UNSET)
        return text_intern_format("server's cache may hold the dataset; specify its size, and a dataset five times as "
                                  "large, as in --server-cache %s --samples %" PRId64,
                                  format_exact_size(EXAMPLE_CACHE_SIZE).text,
                                  count_required_samples(state, point, EXAMPLE_CACHE_SIZE));
    return text_intern_format(
        "server's cache of %s may hold much of the dataset; --samples %" PRId64 " would settle it%s",
        format_bytes((double)params->server_cache).text, count_required_samples(state, point, params->server_cache),
        params->dataset ? ", in a dataset that has as many" : "");
}

static const char *describe_cpu_wait(const struct point *point)
{
    return text_intern_format("the client's threads waited for a CPU %.0f%% of the time",
                              100 * point->cpu_wait_fraction);
}

static void annotate_point(const struct loader_state *state, const struct loader_params *params, struct point *point)
{
    const struct storage_target *target = state->target;
    const struct dataset *dataset = &state->dataset;
    const struct dlio_config *config = &state->config;
    if (target->drive.ceiling > 0)
        point->ceiling = target->drive.ceiling * dataset->group->node_count;
    if (target->has_file_cache) {
        point->cached = optional_bool_from(true);
        point_add_note(point, "reads may come from the cache in which the mount keeps the files that it wrote");
    }
    if (loader_is_bottleneck_ambiguous(point, params->job.min_utilization))
        point_add_note(point, "%s, so the bottleneck may be the client", describe_cpu_wait(point));
    if (config->ignored_keys)
        point_add_note(point, "%s sets %s, which iohop loader does not emulate", params->config, config->ignored_keys);
    if (params->config && !params->dataset && config->job.samples != UNSET && params->job.samples == UNSET)
        point_add_note(point, "the dataset is smaller than that of %s; --samples %" PRId64 " generates all of it",
                       params->config, config->job.samples);
    if (dataset->existing && params->job.samples == UNSET &&
        dataset->found_count > (int64_t)MAX_DEFAULT_EXISTING_FILES * dataset->group->size)
        point_add_note(point, "a random subset of the %" PRId64 " files is read; --samples sets its size",
                       dataset->found_count);
    point_add_note(point, "not an MLPerf result: its rules require DLIO, a dataset five times the clients' memory and "
                          "six full runs; this is one short run that evicts each file, decodes nothing, and leaves out "
                          "the start of each epoch");
    target_note_concurrent_run(target, point);
}

[[nodiscard]] static bool measure_accelerators(struct sweep *sweep, const struct loader_params *params,
                                               double duration_factor, struct point *point, double *busy_fraction,
                                               struct error *err)
{
    struct loader_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    if (!dataset_prepare_files(&state->dataset, state->target, world, params, loader_count_rank_workers(params, world),
                               err) ||
        !loader_run_trial(&state->dataset, params, duration_factor, point, busy_fraction, err))
        return false;
    annotate_point(state, params, point);
    point->at_most = is_upper_bound(state, params, point);
    return true;
}

static struct point *find_trial(const struct record_list *trials, int64_t count)
{
    FOR_EACH_RECORD(trials, point, trial)
        if (trial->accelerators == count)
            return trial;
    return nullptr;
}

// Keeps the better of two trials of one count, and frees the other.
static void add_trial(struct record_list *trials, struct point *point)
{
    struct point *earlier = find_trial(trials, point->accelerators);
    if (!earlier) {
        record_list_append(trials, &point->record);
        return;
    }
    if (point->accelerator_utilization > earlier->accelerator_utilization) {
        struct point worse = *earlier;
        *earlier = *point;
        *point = worse;
    }
    record_free(point);
}

// Measures `count` accelerators into a copy of `unmeasured`. A result near the limit decides the search, so a longer
// trial replaces it, unless it confirms an earlier failure.
[[nodiscard]] static bool run_search_trial(struct sweep *sweep, struct loader_params params, int64_t count,
                                           const struct point *unmeasured, struct record_list *trials,
                                           double *busy_fraction, struct error *err)
{
    constexpr double CLOSE_MARGIN = 0.02;
    params.accelerators = count;
    bool has_default_duration =
        params.measure.time <= 0 && params.measure.repeat <= 0 && params.measure.time_limit <= 0;
    for (double duration_factor = 1;; duration_factor = 3) {
        struct point *point = RECORD_COPY(unmeasured);
        point_set_param(point, "accelerators", value_from_integer(count));
        if (!measure_accelerators(sweep, &params, duration_factor, point, busy_fraction, err)) {
            record_free(point);
            return false;
        }
        bool confirms_failure = point->bottleneck != BOTTLENECK_NONE && find_trial(trials, count);
        if (confirms_failure || duration_factor > 1 || !has_default_duration ||
            fabs(point->accelerator_utilization - params.job.min_utilization) > CLOSE_MARGIN) {
            add_trial(trials, point);
            return true;
        }
        record_free(point);
    }
}

// Rounds down, so that a utilization below the limit never reads as the limit itself.
static int convert_to_percent(const struct point *point, double min_utilization)
{
    double percent = round(100 * point->accelerator_utilization);
    return (int)(point->bottleneck == BOTTLENECK_NONE ? percent
                                                      : fmin(percent, ceil(100 * min_utilization - 1e-9) - 1));
}

// `fed` or `starved` is null if no trial had that outcome.
static struct verdict *create_verdict(const struct loader_state *state, const struct loader_params *params,
                                      const struct point *fed, const struct point *starved)
{
    const struct point *point = fed ?: starved;
    if (!point) // a search has at least one trial
        unreachable();
    const char *model = state->config.model_name ?: loader_get_model_name(params) ?: "this workload";
    const char *type = loader_get_accelerator_name(params) ?: "accelerator";
    double limit = params->job.min_utilization;
    struct verdict *verdict = RECORD_CREATE(verdict);
    bool is_ambiguous = starved && loader_is_bottleneck_ambiguous(starved, limit);
    verdict->level = fed && !is_ambiguous ? VERDICT_OK : VERDICT_WARN;
    verdict->kind = "accelerators";
    verdict->path = point->path;
    verdict->accelerators = fed ? fed->accelerators : 0;
    verdict->workload = text_intern_format("%s on %s", type, model);
    verdict->limit = limit;
    verdict->measured = point->accelerator_utilization;
    verdict->at_most = point->at_most;
    LIST_FOR_EACH(&point->hosts, host)
        string_list_append(&verdict->hosts, *host);

    AUTO_FREE char *text = nullptr;
    if (fed)
        text = xasprintf("%s feeds %s%" PRId64 " %s%s on %s (%d%% utilization)", point->path,
                         verdict->at_most && starved ? "at most " : "", fed->accelerators, type,
                         fed->accelerators == 1 ? "" : "s", model, convert_to_percent(fed, limit));
    if (fed && starved)
        text_append(&text, "; ", "at %" PRId64 " it falls to %d%%", starved->accelerators,
                    convert_to_percent(starved, limit));
    else if (fed)
        text_append(&text, ", ", "the most that these ranks can emulate; start more ranks to find its limit");
    else
        text = xasprintf("%s cannot feed 1 %s on %s: utilization is %s%d%% of the required %.0f%%", point->path, type,
                         model, verdict->at_most ? "at most " : "", convert_to_percent(starved, limit), 100 * limit);
    if (starved)
        text_append(&text, ", ", "limited by %s",
                    starved->bottleneck == BOTTLENECK_CLIENT ? "the client's CPU" : "storage");
    if (is_ambiguous)
        text_append(
            &text, " ",
            "or by CPU contention. That is inconclusive, since %s; repeat it on an idle client, or one with more CPUs",
            describe_cpu_wait(starved));
    if (verdict->at_most)
        text_append(&text, ". ", "The %s", explain_upper_bound(state, params, point));
    if (verdict->at_most && params->server_cache != UNSET)
        verdict->required_samples = count_required_samples(state, point, params->server_cache);
    verdict->text = text_intern_format("%s.", text);
    return verdict;
}

static int compare_accelerator_counts(const void *a, const void *b)
{
    return COMPARE((*(struct point *const *)a)->accelerators, (*(struct point *const *)b)->accelerators);
}

// Records every trial, and then the verdict. The trial that it rests on keeps the key of `point`, so that two searches
// are compared by their outcomes.
[[nodiscard]] static bool search_accelerators(struct sweep *sweep, const struct loader_params *params,
                                              struct point *point, struct error *err)
{
    int rank_count = sweep->session->world->size;
    struct accelerator_search search = {params->job.min_utilization,
                                        MAX_LOADER_THREADS / params->job.workers * rank_count};
    AUTO_CLEAR_RECORDS struct record_list trials = {};
    for (int64_t count = rank_count; count > 0;) {
        double busy_fraction;
        if (!run_search_trial(sweep, *params, count, point, &trials, &busy_fraction, err))
            return false;
        count = search_add_trial(&search, count, find_trial(&trials, count)->accelerator_utilization, busy_fraction);
    }
    const struct point *fed = find_trial(&trials, search.fed_count),
                       *starved = find_trial(&trials, search.starved_count);
    struct verdict *verdict = create_verdict(sweep->state, params, fed, starved);
    const char *key = point->key;
    FOR_EACH_RECORD(&trials, point, trial) {
        if (trial == (fed ?: starved))
            record_merge(&point->record, &trial->record);
        else
            record_list_append(&sweep->results, record_copy(&trial->record));
    }
    point->key = key;
    SORT_ARRAY(sweep->results.items, sweep->results.count, compare_accelerator_counts);
    record_list_append(&sweep->results, &verdict->record);
    return true;
}

[[nodiscard]] static bool measure_loader_point(struct sweep *sweep, void *point_params, struct point *point,
                                               struct error *err)
{
    const struct loader_state *state = sweep->state;
    const struct loader_params *params = point_params;
    state->target->operations->describe(state->target, point);
    if (params->accelerators == ACCELERATORS_AUTO)
        return search_accelerators(sweep, params, point, err);
    if (!measure_accelerators(sweep, params, 1, point, &(double){}, err))
        return false;
    if (params->job.samples == UNSET)
        value_map_set(&point->params, "samples", value_from_integer(point->dataset_samples));
    if (point->at_most)
        point_add_note(point, "the storage delivers at most this rate: the %s",
                       explain_upper_bound(state, params, point));
    return true;
}

[[nodiscard]] static bool close_loader_sweep(struct sweep *sweep, struct error *)
{
    struct loader_state *state = sweep->state;
    dataset_free(&state->dataset);
    target_close(state->target);
    return true;
}

const struct benchmark loader_benchmark = {
    .name = TEST_LOADER,
    .summary = "Measure how many accelerators a directory can feed during training",
    .details =
        "Emulates training: each accelerator has workers that read shuffled samples into prefetched batches, and "
        "all accelerators start each step together. Every read is cold. --repeat counts epochs.\n\n"
        "Examples:\n"
        "  iohop loader /scratch --accelerators auto\n"
        "  iohop loader /scratch --model retinanet --accelerators 8 --workers 2..16\n"
        "  iohop loader /data/train --dataset --batch-size 64 --step-time 120ms",
    .options = OPTION_TABLES(loader_option_table, measure_option_table),
    .params_size = sizeof(struct loader_params),
    .state_size = sizeof(struct loader_state),
    .operand_option = "dir",
    .operand_name = "DIR",
    .default_rule = {.warm_up_seconds = 0.3, .min_seconds = 2.5, .max_seconds = 30},
    .open_sweep = open_loader_sweep,
    .resolve_params = resolve_loader_params,
    .review_points = estimate_disk_space,
    .measure_point = measure_loader_point,
    .close_sweep = close_loader_sweep,
};
