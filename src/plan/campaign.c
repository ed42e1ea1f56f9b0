#include "plan/campaign.h"

#include "base/text.h"
#include "base/units.h"
#include "measure/progress.h"
#include "report/table.h"

#include <math.h>

struct campaign_estimate campaign_estimate_from_settings(const struct plan_step *step)
{
    struct campaign_estimate estimate = {.point_count = settings_count_combinations(step->settings)};
    for (size_t i = 0; i < estimate.point_count; i++) {
        struct measure_params params;
        settings_fill_combination(step->settings, i, measure_option_table, &params);
        struct stopping_rule rule = measure_get_stopping_rule(&params, step->benchmark->default_rule);
        estimate.untimed_count += rule.pass_count > 0;
        estimate.min_seconds += rule.warm_up_seconds + rule.min_seconds;
        estimate.max_seconds += rule.warm_up_seconds + rule.max_seconds;
    }
    return estimate;
}

static struct campaign_estimate estimate_from_records(const struct record_list *records, double disk_bytes)
{
    struct campaign_estimate estimate = {.disk_bytes = disk_bytes};
    FOR_EACH_RECORD(records, point, point) {
        if (point->status != STATUS_PLANNED)
            continue;
        estimate.point_count++;
        estimate.untimed_count += isnan(point->most_seconds) != 0;
        estimate.min_seconds += fmax(point->least_seconds, 0); // 0 for NAN
        estimate.max_seconds += fmax(point->most_seconds, 0);
    }
    return estimate;
}

static struct campaign_estimate dry_run_step(struct plan *plan, const struct session *session,
                                             const struct plan_step *step)
{
    struct session dry_run_session = session_create_child(session, session->world);
    dry_run_session.options.dry_run = true;
    struct settings *settings = settings_copy(step->settings);
    struct sweep sweep = sweep_begin(&dry_run_session, step->benchmark);
    struct error err;
    bool ok = sweep_end(&sweep, sweep_run_step(&sweep, settings, &err), &err);
    struct campaign_estimate estimate = estimate_from_records(&dry_run_session.records, sweep.disk_bytes);
    // Other failures, such as a hung driver, are reported when the step runs.
    if (!ok && error_is_unavailable(&err)) {
        estimate = campaign_estimate_from_settings(step);
        estimate.skip_reason = err.message;
    } else if (!ok && error_is_rejection(&err)) {
        yaml_source_add_diagnostic(&plan->source, step->line, "%s: %s", step->name, err.message);
    }
    settings_free(settings);
    session_free(&dry_run_session);
    return estimate;
}

void campaign_dry_run_steps(struct plan *plan, const struct session *session)
{
    struct campaign_estimate *total = &plan->total;
    LIST_FOR_EACH(&plan->steps, step) {
        if (step->is_valid)
            step->estimate = dry_run_step(plan, session, step);
        if (step->estimate.skip_reason)
            continue;
        total->point_count += step->estimate.point_count;
        total->untimed_count += step->estimate.untimed_count;
        total->min_seconds += step->estimate.min_seconds;
        total->max_seconds += step->estimate.max_seconds;
        total->disk_bytes = fmax(total->disk_bytes, step->estimate.disk_bytes); // each step removes its files
    }
}

struct plan_record *campaign_create_plan_record(const struct plan *plan)
{
    struct plan_record *record = plan_create_record(plan);
    const struct yaml_tree *description = yaml_tree_find_member(plan->source.tree, "description");
    record->name = plan->name;
    record->description = description ? text_intern(description->text) : nullptr;
    record->points = (int64_t)plan->total.point_count;
    record->least_seconds = plan->total.min_seconds;
    record->most_seconds = plan->total.max_seconds;
    record->disk_bytes = (int64_t)plan->total.disk_bytes;
    return record;
}

static struct short_text format_duration(double seconds)
{
    return seconds < 100    ? format_seconds(seconds)
           : seconds < 6000 ? format_short_text("%.1f min", seconds / 60)
                            : format_short_text("%.1f h", seconds / 3600);
}

static void add_estimate_row(struct report_table *table, const char *name, const struct campaign_estimate *estimate)
{
    AUTO_FREE char *time = xstrdup("");
    if (estimate->max_seconds > estimate->min_seconds)
        text_append(&time, "", "%s to", format_duration(estimate->min_seconds).text);
    if (estimate->max_seconds > 0)
        text_append(&time, " ", "%s", format_duration(estimate->max_seconds).text);
    if (estimate->untimed_count > 0)
        text_append(&time, ", and ", "%zu untimed point(s)", estimate->untimed_count);
    table_add_text_cell(table, name);
    table_add_cell(table, "%zu", estimate->point_count);
    table_add_text_cell(table, time);
    table_add_text_cell(table, estimate->disk_bytes > 0 ? format_bytes(estimate->disk_bytes).text : "-");
    table_add_text_cell(table, estimate->skip_reason ? "skipped on this machine" : "");
}

void campaign_print_estimates(const struct plan *plan, FILE *out)
{
    struct report_table *table = table_create_with_columns("step,>points,time,>disk space,");
    LIST_FOR_EACH(&plan->steps, step)
        add_estimate_row(table, step->name, &step->estimate);
    add_estimate_row(table, "total", &plan->total);
    fputc('\n', out);
    print_escaped_line(out, "Plan %s (times exclude file preallocation)", plan->name);
    table_print_and_free(table, out, 2);
}

// Records every point of `step` as skipped with `reason`.
static void record_skipped_step(struct session *session, const struct plan_step *step)
{
    static const char identity[] = "the step";
    const struct settings *settings = step->settings;
    const struct benchmark *benchmark = step->benchmark;
    if (session_has_finished_point(session, identity))
        return;
    AUTO_FREE void *params = xcalloc(1, benchmark->params_size);
    for (size_t i = 0, count = settings_count_combinations(settings); i < count; i++) {
        for (const option_table *table = benchmark->options; *table; table++)
            settings_fill_combination(settings, i, *table, params);
        struct point *point = point_create(benchmark->name, param_map_from_options(benchmark->options, params));
        point_set_unmeasured(point, STATUS_SKIPPED, step->estimate.skip_reason);
        if (i + 1 == count && !session->options.dry_run)
            point->finishes = identity;
        session_add_record(session, &point->record);
    }
}

// Returns false if the step was skipped.
[[nodiscard]] static bool run_step(struct session *session, const struct plan_step *step, struct error *err)
{
    const char *skip_reason = step->estimate.skip_reason;
    struct settings *settings = settings_copy(step->settings);
    session->labels.step = step->name;
    size_t initial_record_count = session->records.count;
    if (skip_reason)
        record_skipped_step(session, step);
    bool ok = skip_reason ? raise_unavailable_error(err, "%s", skip_reason)
                          : sweep_run(session, step->benchmark, settings, err);
    session->labels.step = nullptr;
    settings_free(settings);
    if (ok)
        return true;
    error_add_prefix(err, "%s", step->name);
    // A usage error that produced records has marked its points as skipped. One without records is a new failure, e.g.
    // the disk filled up after the dry run.
    bool skipped = skip_reason || (error_is_rejection(err) &&
                                   group_reduce_max(session->world, session->records.count > initial_record_count) > 0);
    if (!skipped) {
        err->code = ERROR_FAILED;
        session_report_error(session, err);
    }
    return !skipped;
}

static void evaluate_expectations(const struct plan *plan, struct session *session)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups by_step = {};
    FOR_EACH_RECORD(&session->records, point, point)
        if (point->step)
            point_groups_add(&by_step, point->step, point);
    LIST_FOR_EACH(&plan->steps, step) {
        const char *name = value_from_string(step->name).text; // as the records spell it
        struct point_list points = point_groups_find(&by_step, name);
        LIST_FOR_EACH(&step->expectations, expectation)
            session_add_record(session, &expectation_evaluate_step(expectation, name, &points)->record);
    }
}

bool campaign_run_steps(const struct plan *plan, struct session *session, struct error *err)
{
    const struct campaign_estimate *total = &plan->total;
    size_t finished_count = session->finished_points.count;
    progress_set_remaining_steps(total->point_count - MIN(finished_count, total->point_count),
                                 (total->min_seconds + total->max_seconds) / 2 / (double)MAX(total->point_count, 1));
    bool measured = false;
    for (size_t i = 0; i < plan->steps.count && !session_is_interrupted(session); i++)
        measured |= run_step(session, &plan->steps.items[i], err);
    if (session_is_interrupted(session) || session->options.dry_run)
        return true;
    if (session->world->rank == 0)
        evaluate_expectations(plan, session);
    return measured || raise_usage_error(err, "no step of %s can run here", plan->name);
}
