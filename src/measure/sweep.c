// Expands settings into points, and measures them sequentially.
#include "measure/benchmark.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "machine/driver_timeout.h"
#include "measure/progress.h"
#include "measure/timeout_record.h"

constexpr int MAX_POINTS = 100000;
constexpr int MAX_POINT_ATTEMPTS = 5;

// Whether `err`, which all ranks have, is a failure that followed a GPU driver's timeout. Collective.
static bool is_driver_timeout(const struct sweep *sweep, const struct error *err)
{
    return err->code == ERROR_FAILED && group_reduce_max(sweep->session->world, driver_has_timed_out()) > 0;
}

// Sets *is_unavailable if the point is skipped because of missing hardware or a missing library.
static void plan_point(struct sweep *sweep, size_t combination_index, struct string_map *seen_identities,
                       bool *is_unavailable)
{
    const struct benchmark *benchmark = sweep->benchmark;
    void *params = xcalloc(1, benchmark->params_size);
    for (const option_table *table = benchmark->options; *table; table++)
        settings_fill_combination(sweep->settings, combination_index, *table, params);

    struct error err;
    bool is_runnable = !benchmark->resolve_params || benchmark->resolve_params(sweep, params, &err);
    is_runnable = group_reduce_status(sweep->session->world, is_runnable, &err);
    struct point *record = point_create(benchmark->name, param_map_from_options(benchmark->options, params));
    AUTO_FREE char *identity = xasprintf("%s %s %s", record->key, value_map_get(&record->params, PARAM_TIME).text ?: "",
                                         value_map_get(&record->params, PARAM_REPEAT).text ?: "");
    if (group_reduce_max(sweep->session->world, string_map_add_new_key(seen_identities, identity)) == 0) {
        record_free(record);
        free(params);
        return;
    }
    *is_unavailable |= !is_runnable && error_is_unavailable(&err);
    if (!is_runnable)
        point_set_unmeasured(record, is_driver_timeout(sweep, &err) ? STATUS_FAILED : STATUS_SKIPPED, err.message);
    *APPEND(sweep->points, sweep->point_count) =
        (struct planned_point){params, record, combination_index, !is_runnable};
}

[[nodiscard]] static bool plan_points(struct sweep *sweep, struct error *err)
{
    size_t combination_count = settings_count_combinations(sweep->settings);
    if (combination_count > MAX_POINTS)
        return raise_usage_error(err, "the sweep has more than %d points; specify fewer option values", MAX_POINTS);
    AUTO_STRING_MAP(seen_identities);
    bool is_unavailable = false;
    for (size_t i = 0; i < combination_count; i++)
        plan_point(sweep, i, &seen_identities, &is_unavailable);
    for (size_t i = 0; i < sweep->point_count; i++)
        if (!sweep->points[i].skipped)
            return true;
    // NOLINTNEXTLINE(*NullDereference): the first combination always adds a point
    const struct point *first = sweep->points[0].record;
    error_set(err, first->status == STATUS_FAILED ? ERROR_FAILED : ERROR_USAGE, "%s", first->reason);
    return is_unavailable && error_mark_unavailable(err);
}

// The label is the step or benchmark name, followed by the swept parameters.
static char *format_point_label(const struct sweep *sweep, const struct point *point)
{
    char *label = xstrdup(sweep->session->labels.step ?: sweep->benchmark->name);
    for (size_t i = 0; i < sweep->settings->count; i++) {
        const struct setting *setting = &sweep->settings->entries[i];
        const char *name = setting->option->name;
        struct value value = value_map_get(&point->params, name);
        if (value.kind != VALUE_ABSENT && setting->option->sweepable && setting->value_count > 1)
            text_append(&label, " ", "%s=%s", name, param_format_value(name, value));
    }
    return label;
}

struct point *sweep_add_result(struct sweep *sweep, struct point *point, const char *name, struct value value)
{
    struct point *copy = RECORD_COPY(point);
    point_set_param(copy, name, value);
    record_list_append(&sweep->results, &copy->record);
    return copy;
}

// Records the parameters that were resolved during the measurement.
static void record_resolved_params(const struct sweep *sweep, const void *params, struct point *point)
{
    AUTO_FREE_LIST struct value_map resolved = param_map_from_options(sweep->benchmark->options, params);
    LIST_FOR_EACH(&resolved, param)
        if (!value_map_contains(&point->params, param->name))
            value_map_set(&point->params, param->name, param->value);
    if (point_is_ok(point) && !point->verify)
        point->verify = value_map_get_string(&point->params, PARAM_VERIFY);
}

// What `finishes` holds: the point's key, plus its "time" or "repeat". Interned.
static const char *format_point_identity(const struct point *point)
{
    AUTO_FREE char *identity = xstrdup(point->key);
    for (const char *const *name = CHOICES(PARAM_TIME, PARAM_REPEAT); *name; name++)
        if (value_map_contains(&point->params, *name))
            text_append(&identity, " ", "%s=%g", *name, value_map_get_number(&point->params, *name));
    return text_intern(identity);
}

// In a resumable run, a point's last record carries "finishes", and a possibly interrupted point is not recorded.
static void record_results(struct session *session, struct record_list *results, const char *identity)
{
    struct record **last = &results->items[results->count - 1], *verdict = record_match_type(*last, RECORD_VERDICT);
    if (session->is_resumable && verdict) {
        *last = last[-1];
        last[-1] = verdict;
    }
    if (session->is_resumable)
        RECORD_AS(point, *last)->finishes = identity;
    if (session->is_resumable && session_is_interrupted(session))
        record_list_clear(results);
    timeout_record_set_point(nullptr, nullptr);
    session_add_records(session, results);
}

// A suspension would read as a stall of the device, so an attempt during which any rank was suspended is discarded.
// Leaves the last attempt's points in sweep->results.
[[nodiscard]] static bool measure_without_suspension(struct sweep *sweep, struct planned_point *planned,
                                                     const char *label, struct error *err)
{
    struct session *session = sweep->session;
    for (int attempt = 1;; attempt++) {
        struct point *point = RECORD_COPY(planned->record);
        record_list_append(&sweep->results, &point->record);
        timeout_record_set_point(point, &session->labels);
        if (attempt > MAX_POINT_ATTEMPTS)
            return raise_error(err, "iohop was suspended during each of %d attempts to measure this point",
                               MAX_POINT_ATTEMPTS);
        if (attempt > 1 && session_is_interrupted(session))
            return raise_error(err, "interrupted");

        unsigned suspension_count = watchdog_get_suspension_count();
        bool ok = sweep->benchmark->measure_point(sweep, planned->params, point, err);
        bool was_suspended = watchdog_get_suspension_count() != suspension_count;
        group_wait_at_idle_barrier(session->world);
        if (!group_reduce_status(session->world, ok, err))
            return false;
        if (group_reduce_max(session->world, was_suspended) == 0)
            return true;
        if (session->world->rank == 0 && !interrupt_get_signal())
            print_notice("%s: iohop was suspended, so this measurement is discarded", label);
        timeout_record_set_point(nullptr, nullptr);
        record_list_clear(&sweep->results);
    }
}

static void measure_point(struct sweep *sweep, struct planned_point *planned, const char *identity)
{
    struct session *session = sweep->session;
    AUTO_FREE char *label = format_point_label(sweep, planned->record);
    progress_begin_step(label);

    struct error err;
    bool ok = measure_without_suspension(sweep, planned, label, &err);
    const struct point *point = RECORD_AS(point, sweep->results.items[0]);
    bool failed = !ok && !error_is_rejection(&err);
    FOR_EACH_RECORD(&sweep->results, point, result) {
        if (!ok)
            point_set_error(result, &err);
        record_resolved_params(sweep, planned->params, result);
    }
    struct short_text outcome = point_format_result(point);
    planned->skipped = !ok && !failed;
    planned->record->reason = point->reason;
    record_results(session, &sweep->results, identity);
    if (failed && session->world->rank == 0 && !session->is_quiet && !(session->is_resumable && interrupt_get_signal()))
        print_notice("%s: %s", label, err.message);
    progress_end_step(failed ? nullptr : outcome.text);
}

static void record_unmeasured_point(struct sweep *sweep, struct planned_point *planned, const char *identity)
{
    struct stopping_rule rule = measure_get_stopping_rule(planned->params, sweep->benchmark->default_rule);
    struct point *point = RECORD_COPY(planned->record);
    if (!planned->skipped)
        point->status = STATUS_PLANNED;
    if (!planned->skipped && rule.pass_count == 0) {
        point->least_seconds = rule.warm_up_seconds + rule.min_seconds;
        point->most_seconds = rule.warm_up_seconds + rule.max_seconds;
    }
    if (sweep->session->is_resumable && !sweep->session->options.dry_run)
        point->finishes = identity;
    session_add_record(sweep->session, &point->record);
}

[[nodiscard]] static bool measure_all_points(struct sweep *sweep, struct error *err)
{
    struct session *session = sweep->session;
    struct planned_point *end = sweep->points + sweep->point_count;
    size_t runnable_count = 0;
    for (struct planned_point *planned = sweep->points; planned < end; planned++)
        runnable_count += !planned->skipped;
    struct stopping_rule rule = measure_get_stopping_rule(sweep->points->params, sweep->benchmark->default_rule);
    if (!session->is_resumable) // in a resumable run, the caller has set the total count
        progress_set_remaining_steps(runnable_count, rule.warm_up_seconds + (rule.min_seconds + rule.max_seconds) / 2);

    bool all_skipped = true;
    for (struct planned_point *planned = sweep->points; planned < end; planned++) {
        if (session_is_interrupted(session))
            return true;
        const char *identity = format_point_identity(planned->record);
        bool finished = session_has_finished_point(session, identity);
        if (!finished && (planned->skipped || session->options.dry_run))
            record_unmeasured_point(sweep, planned, identity);
        else if (!finished)
            measure_point(sweep, planned, identity);
        all_skipped &= planned->skipped;
    }
    return !all_skipped || raise_usage_error(err, "%s", end[-1].record->reason);
}

// A driver can time out as it starts, before the run has begun. That too leaves a failed record.
static void record_early_timeout(struct sweep *sweep, const struct error *err)
{
    if (sweep->session->has_begun || !is_driver_timeout(sweep, err) || !session_begin_run(sweep->session, IGNORE_ERROR))
        return;
    struct point *point = point_create(sweep->benchmark->name, (struct value_map){});
    point_set_error(point, err);
    session_add_record(sweep->session, &point->record);
}

struct sweep sweep_begin(struct session *session, const struct benchmark *benchmark)
{
    return (struct sweep){benchmark, session, .state = xcalloc(1, benchmark->state_size)};
}

bool sweep_run_step(struct sweep *sweep, struct settings *settings, struct error *err)
{
    const struct benchmark *benchmark = sweep->benchmark;
    const struct group *world = sweep->session->world;
    if (settings_is_explicit(settings, PARAM_TIME) && settings_is_explicit(settings, PARAM_REPEAT))
        return raise_usage_error(err, "--time and --repeat are mutually exclusive; specify only one");
    sweep->settings = settings;
    bool ok = group_reduce_status(world, !benchmark->open_sweep || benchmark->open_sweep(sweep, settings, err), err) &&
              plan_points(sweep, err) &&
              group_reduce_status(world, !benchmark->review_points || benchmark->review_points(sweep, err), err) &&
              session_begin_run(sweep->session, err) && measure_all_points(sweep, err);
    if (!ok)
        record_early_timeout(sweep, err);
    for (; sweep->point_count > 0; sweep->point_count--) {
        free(sweep->points[sweep->point_count - 1].params);
        record_free(sweep->points[sweep->point_count - 1].record);
    }
    return ok;
}

bool sweep_end(struct sweep *sweep, bool ok, struct error *err)
{
    struct error *close_error = ok ? err : IGNORE_ERROR;
    bool closed = !sweep->benchmark->close_sweep || sweep->benchmark->close_sweep(sweep, close_error);
    closed = group_reduce_status(sweep->session->world, closed, close_error);
    free(sweep->points);
    free(sweep->state);
    return ok && closed;
}

bool sweep_run(struct session *session, const struct benchmark *benchmark, struct settings *settings, struct error *err)
{
    struct sweep sweep = sweep_begin(session, benchmark);
    return sweep_end(&sweep, sweep_run_step(&sweep, settings, err), err);
}

bool sweep_run_with_options(struct session *session, const struct benchmark *benchmark, const char *const *pairs,
                            struct error *err)
{
    struct settings *settings = settings_create(benchmark->options);
    bool ok = settings_set_options(settings, pairs, err) && sweep_run(session, benchmark, settings, err);
    settings_free(settings);
    return ok;
}
