#include "advice/whatif.h"

#include "advice/verdict.h"
#include "advice/whatif/prediction.h"
#include "advice/whatif/replay.h"
#include "base/clock.h"
#include "base/text.h"
#include "measure/progress.h"

#include <math.h>

// Fraction of --time-limit that is scheduled; the remainder absorbs trial overruns.
constexpr double BUDGET_FRACTION = 0.8;
constexpr double MIN_FINDING_SECONDS = 8;
constexpr double MIN_PATTERN_SECONDS = 0.5;

struct whatif_attempt {
    const struct finding *finding;
    struct whatif_record *record;
    struct whatif_experiment experiment;
    struct replay_target target;
    struct trial_times times;
};

struct time_budget {
    const struct group *world;
    uint64_t start_ns;
    double seconds;
};

static double get_remaining_seconds(const struct time_budget *budget)
{
    return group_reduce_min(budget->world, budget->seconds - clock_get_seconds_since(budget->start_ns));
}

// If the full pattern exceeds the dirty page limit and the trial does not, its time is bounded by an unsynced and a
// synced replay.
[[nodiscard]] static bool measure_pattern_range(struct replay_context *replayer, struct replay_pattern pattern,
                                                struct number_range *sum, struct error *err)
{
    if (pattern.directory) {
        pattern.directory = replay_target_find_scratch_directory(pattern.directory, err);
        if (!group_reduce_status(replayer->session->world, pattern.directory, err))
            return false;
    }
    double low;
    if (!replay_measure_pattern(replayer, &pattern, &low, err))
        return false;
    double high = low;
    double bytes = pattern.request_count * pattern.worker_count * (double)pattern_get_request_footprint(&pattern);
    if (pattern_is_unsynced_write(&pattern) && bytes > replayer->target->dirty_limit_bytes) {
        pattern.sync = SYNC_END;
        if (!replay_measure_pattern(replayer, &pattern, &high, err))
            return false;
    }
    sum->low += fmin(low, high);
    sum->high += fmax(low, high);
    return true;
}

[[nodiscard]] static bool measure_variants(struct session *session, const struct time_budget *budget,
                                           struct whatif_attempt *attempt, struct error *err)
{
    const struct experiment_variant *variants[] = {&attempt->experiment.recorded, &attempt->experiment.fixed};
    struct number_range *sums[] = {&attempt->times.replayed, &attempt->times.fixed};
    struct whatif_trial_record_list *trials[] = {&attempt->record->replayed_trials, &attempt->record->fixed_trials};
    size_t remaining_patterns = variants[0]->pattern_count + variants[1]->pattern_count;
    struct replay_context replayer = {session, &attempt->target, attempt->finding->analysis->profile->rank_count > 1};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        replayer.trials = trials[i];
        replayer.trials->is_present = true;
        for (size_t pattern_index = 0; pattern_index < variants[i]->pattern_count; pattern_index++) {
            replayer.budget_seconds =
                fmax(get_remaining_seconds(budget) / (double)remaining_patterns--, MIN_PATTERN_SECONDS);
            if (!measure_pattern_range(&replayer, variants[i]->patterns[pattern_index], sums[i], err))
                return false;
        }
    }
    if (replayer.truncated)
        string_list_append(&attempt->record->notes,
                           "a trial ran for under 1 s, which overestimates throughput; increase --time-limit");
    if (attempt->target.caveat)
        *LIST_APPEND(&attempt->record->notes) =
            text_intern_format("%s is on %s", attempt->target.directory, attempt->target.caveat);
    return true;
}

static struct whatif_record *create_whatif_record(const struct finding *finding)
{
    struct whatif_record *record = RECORD_CREATE(whatif_record);
    record->finding = finding_get_id(finding->kind);
    record->path = text_intern(finding->path);
    record->site = findings_make_call_site_record(finding->call_site);
    record->evidence = finding->evidence;
    record->fix = finding->fix;
    record->run_seconds = finding->analysis->run_seconds;
    return record;
}

[[nodiscard]] static bool run_trials(struct session *session, const struct whatif_options *options,
                                     const struct time_budget *budget, bool is_first, struct whatif_attempt *attempt,
                                     struct error *err)
{
    const struct group *world = session->world;
    struct whatif_record *record = attempt->record;
    int recorded_rank_count = attempt->finding->analysis->profile->rank_count;
    if (world->size < recorded_rank_count)
        *LIST_APPEND(&record->notes) =
            text_intern_format("the run had %d ranks and this has %d, so the replay uses threads or fewer workers; "
                               "for an exact replay use 'mpirun -n %d iohop whatif ...'",
                               recorded_rank_count, world->size, recorded_rank_count);
    if (!replay_target_select(attempt->finding, options->directory, world, &attempt->target, err))
        return false;
    if (!is_first && get_remaining_seconds(budget) < MIN_FINDING_SECONDS)
        return raise_usage_error(err, "the time limit is exhausted; increase --time-limit");
    record->dir = text_intern(attempt->target.directory);
    if (session->options.dry_run)
        return true;
    record->moved = optional_bool_from(options->directory && !attempt->target.is_recorded_mount);
    if (world->rank == 0)
        print_notice("testing the fix for %s in %s", record->finding, record->dir);
    return measure_variants(session, budget, attempt, err);
}

// `is_measured` tells whether the experiment's trials ran.
static void record_prediction(const struct whatif_attempt *attempt, bool is_measured)
{
    const struct whatif_experiment *experiment = &attempt->experiment;
    bool has_replay = experiment->recorded.pattern_count > 0;
    if (has_replay && is_measured)
        prediction_record_from_replay(attempt->record, experiment, &attempt->target, attempt->times);
    if (experiment->model && (!has_replay || !is_measured || attempt->record->outcome == WHATIF_UNPREDICTABLE))
        prediction_record_from_model(attempt->record, experiment, has_replay ? 0 : attempt->times.fixed.high);
}

// Returns whether the experiment ran or was planned; otherwise the record's "reason" gives the cause.
static bool run_finding_experiment(struct session *session, const struct whatif_options *options,
                                   const struct time_budget *budget, const struct finding *finding, bool is_first)
{
    struct whatif_record *record = create_whatif_record(finding);
    struct whatif_attempt attempt = {finding, record};
    const struct whatif_experiment *experiment = &attempt.experiment;
    struct error err;
    bool ok = finding_design_experiment(finding, session->world->size > 1, &attempt.experiment, &err);
    bool has_trials = ok && experiment->recorded.pattern_count + experiment->fixed.pattern_count > 0;
    bool is_measured = has_trials && run_trials(session, options, budget, is_first, &attempt, &err);
    if (has_trials && !is_measured) {
        ok = experiment->model && experiment->recorded.pattern_count > 0 && error_is_rejection(&err);
        if (ok)
            *LIST_APPEND(&record->notes) = text_intern_format("no trial ran: %s", err.message);
    }
    record->change = experiment->change;
    record->paste = experiment->code_snippet;
    record->recorded_seconds = experiment->recorded_seconds;
    if (!ok) {
        record->status = error_is_rejection(&err) ? STATUS_SKIPPED : STATUS_FAILED;
        record->reason = err.message;
    } else if (session->options.dry_run) {
        record->status = STATUS_PLANNED;
    } else {
        record->status = STATUS_OK;
        record_prediction(&attempt, is_measured);
    }
    session_add_record(session, &record->record);
    return ok;
}

static void record_summary_verdict(struct session *session, const struct findings *findings, size_t tested_count)
{
    AUTO_FREE char *text = findings_format_headline(findings);
    size_t effective_count = 0;
    FOR_EACH_RECORD(&session->records, whatif_record, record)
        effective_count += record->outcome == WHATIF_HELPS;
    if (findings->count == 0)
        text_append(&text, " ", "There are no findings, so there is no fix to test.");
    else if (tested_count > 0 && !session->options.dry_run)
        text_append(&text, " ", "Effective fixes: %zu of %zu tested.", effective_count, tested_count);
    session_add_record(session, &verdict_create(VERDICT_OK, "profile", nullptr, "%s", text)->record);
}

bool whatif_run_experiments(struct session *session, const struct findings *findings,
                            const struct whatif_options *options, struct error *err)
{
    struct time_budget budget = {session->world, clock_get_ns(), BUDGET_FRACTION * options->time_limit};
    if (!session_begin_run(session, err))
        return false;
    progress_disable(); // suppresses a progress line for each short trial
    size_t tested_count = 0;
    for (size_t i = 0; i < MIN(findings->count, (size_t)options->max_findings) && !session_is_interrupted(session); i++)
        tested_count += run_finding_experiment(session, options, &budget, &findings->items[i], i == 0);
    record_summary_verdict(session, findings, tested_count);
    return tested_count > 0 || findings->count == 0 || session->status != EXIT_OK ||
           raise_usage_error(err, "no fix could be tested on this host; see the reason under each finding");
}
