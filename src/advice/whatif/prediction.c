#include "advice/whatif/prediction.h"

#include "advice/findings/removed_time.h"
#include "base/text.h"

#include <math.h>

// A replay reproduces the recorded time if it is within this factor or this many seconds of it.
constexpr double TOLERATED_FACTOR = 1.6;
constexpr double TOLERATED_SECONDS = 0.05;

// Any other replay still gives a prediction if its error changes the expected run time by less than either of these.
constexpr double MAX_ERROR_FRACTION = 0.25;
constexpr double MAX_ERROR_SECONDS = 0.15;

// Two short trials of the same pattern can differ by nearly this fraction.
constexpr double MIN_GAIN = 0.15;

static void store_seconds_range(struct number_range range, double *seconds, struct number_range *bounds)
{
    *seconds = range.high;
    if (range.low < range.high)
        *bounds = range;
}

static void store_expected_run(struct whatif_record *record, const struct finding *finding,
                               struct number_range expected)
{
    if (finding->is_upper_bound) {
        expected.high = fmax(expected.high, record->run_seconds);
        string_list_append(&record->notes, "other work overlaps this time, so the run saves only the part that it "
                                           "waits for, and the result is a range");
    }
    store_seconds_range(expected, &record->expected_run_seconds, &record->expected_run_range);
}

// Returns the run time if the calls take `fixed_seconds`, and their overhead shrinks in the same proportion.
static double compute_run_seconds(const struct whatif_experiment *experiment, double sampled_seconds,
                                  double fixed_seconds)
{
    const struct finding *finding = experiment->finding;
    double run_seconds = finding->analysis->run_seconds, recorded = experiment->recorded_seconds;
    double sync_seconds = recorded - finding->calls.slowest.load.seconds; // which the samples do not include
    double removed_seconds =
        sampled_seconds > 0 && fixed_seconds < recorded ? fmax(recorded, sampled_seconds + sync_seconds) : recorded;
    double saving = fmin(finding->max_saving, removed_seconds * (1 - fixed_seconds / recorded));
    return fmax(run_seconds - saving, fixed_seconds);
}

static bool is_reproduced(double recorded, struct number_range replayed)
{
    double nearest = CLAMP(recorded, replayed.low, replayed.high);
    return fmax(nearest / recorded, recorded / nearest) <= TOLERATED_FACTOR ||
           fabs(nearest - recorded) <= TOLERATED_SECONDS;
}

// Whether it hardly matters if the fixed trial is off by the same factor as the replay, or not at all.
static bool is_insensitive_to_replay(const struct whatif_experiment *experiment, double sampled_seconds,
                                     struct trial_times times)
{
    double unscaled = compute_run_seconds(experiment, sampled_seconds, times.fixed.high);
    double scaled = compute_run_seconds(experiment, sampled_seconds,
                                        times.fixed.high * experiment->recorded_seconds / times.replayed.high);
    return fabs(scaled - unscaled) <= fmax(MAX_ERROR_SECONDS, MAX_ERROR_FRACTION * fmin(scaled, unscaled));
}

// A replay faster than the recorded run would overstate the gain, so the fixed time is scaled by the same ratio.
static void record_expected_run(struct whatif_record *record, const struct whatif_experiment *experiment,
                                double sampled_seconds, struct trial_times times)
{
    double correction = record->moved.value ? 1 : fmax(1, experiment->recorded_seconds / times.replayed.high);
    struct number_range expected = {compute_run_seconds(experiment, sampled_seconds, times.fixed.low * correction),
                                    compute_run_seconds(experiment, sampled_seconds, times.fixed.high * correction)};
    store_expected_run(record, experiment->finding, expected);
    record->basis = sampled_seconds > 0 ? "a trial of the fix, and the sampled time in and around the calls"
                                        : "a trial of the fix, and the recorded time of the calls";
}

void prediction_record_from_replay(struct whatif_record *record, const struct whatif_experiment *experiment,
                                   const struct replay_target *target, struct trial_times times)
{
    struct number_range replayed = times.replayed, fixed = times.fixed;
    double sampled_seconds = removed_time_measure_seconds(experiment->finding);
    bool helps = fixed.high < (1 - MIN_GAIN) * replayed.high || fixed.low < (1 - MIN_GAIN) * replayed.low;
    bool is_valid =
        record->moved.value || is_reproduced(experiment->recorded_seconds, replayed) ||
        (helps && target->is_recorded_mount && is_insensitive_to_replay(experiment, sampled_seconds, times));
    store_seconds_range(replayed, &record->replayed_seconds, &record->replayed_range);
    store_seconds_range(fixed, &record->fixed_seconds, &record->fixed_range);
    record->outcome = !is_valid ? WHATIF_UNPREDICTABLE : helps ? WHATIF_HELPS : WHATIF_NO_GAIN;
    if (record->moved.value || record->outcome == WHATIF_HELPS)
        record_expected_run(record, experiment, sampled_seconds, times);
    if (replayed.low < replayed.high || fixed.low < fixed.high)
        string_list_append(&record->notes, "the run wrote more than the page cache holds but the trial did not, "
                                           "so the result is a range");
}

void prediction_record_from_model(struct whatif_record *record, const struct whatif_experiment *experiment,
                                  double fixed_seconds)
{
    struct model_result result = experiment->model(experiment, fixed_seconds);
    double remaining_seconds = fmin(result.remaining_seconds, experiment->recorded_seconds);
    record->fixed_seconds = remaining_seconds;
    record->outcome = remaining_seconds < (1 - MIN_GAIN) * experiment->recorded_seconds ? WHATIF_HELPS : WHATIF_NO_GAIN;
    record->basis = result.basis;
    double expected_seconds =
        compute_run_seconds(experiment, removed_time_measure_seconds(experiment->finding), remaining_seconds);
    if (record->outcome == WHATIF_HELPS)
        store_expected_run(record, experiment->finding, (struct number_range){expected_seconds, expected_seconds});
}
