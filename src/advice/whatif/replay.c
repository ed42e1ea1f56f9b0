#include "advice/whatif/replay.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

// Throttles and device caches allow a short burst, whose effect is small in a trial of at least 1 s.
constexpr double MIN_TRIAL_SECONDS = 1;
constexpr double TARGET_TRIAL_SECONDS = 1.5;
constexpr double MAX_SETUP_SECONDS = 2.5;

// The first trials measure only burst throughput, so the growth from one trial to the next is limited.
constexpr int INITIAL_REQUEST_COUNT = 32;
constexpr int INITIAL_BYTES = 4 * MIB;
constexpr int MAX_GROWTH_FACTOR = 16;
constexpr int MAX_THREADS_PER_RANK = 64;

// Cycling over this many files is equivalent to repeated lookups of one file.
constexpr int MAX_METADATA_FILES = 2048;

struct replay_trial {
    double request_count, seconds; // per worker; `seconds` is the timed part
    double setup_seconds;          // the untimed part
};

static struct replay_scale distribute_workers(const struct replay_context *context,
                                              const struct replay_pattern *pattern)
{
    int rank_count = context->uses_ranks ? (int)fmin(pattern->worker_count, context->session->world->size) : 1;
    bool has_threads = pattern->api != API_MPIIO;
    return (struct replay_scale){
        rank_count, has_threads ? (int)fmin(round(pattern->worker_count / rank_count), MAX_THREADS_PER_RANK) : 1,
        .pass_count = 1};
}

[[nodiscard]] static bool run_replay_trial(const struct replay_context *context, const struct replay_pattern *pattern,
                                           const struct replay_scale *scale, struct replay_trial *trial,
                                           struct error *err)
{
    const struct group *world = context->session->world;
    struct session child_session = session_create_child(context->session, world);
    AUTO_FREE const char **options = pattern_build_options(pattern, scale, context->target->directory);
    uint64_t start_ns = clock_get_ns();
    bool ok = sweep_run_with_options(&child_session, pattern_get_benchmark(pattern), options, err);
    const struct point *point = RECORD_AS(point, record_list_get(&child_session.records, 0)); // only on rank 0
    ok = ok && group_reduce_status(world,
                                   interrupt_check_signal(err) &&
                                       (!point || point_is_ok(point) || raise_error(err, "%s", point->reason)),
                                   err);
    *trial = (struct replay_trial){};
    if (ok && point)
        *trial = (struct replay_trial){(double)point->ops / scale->rank_count / scale->thread_count, point->seconds,
                                       fmax(0, clock_get_seconds_since(start_ns) - point->seconds)};
    group_broadcast_bytes(world, trial, sizeof *trial, 0);
    session_free(&child_session);
    return ok;
}

// If creating more files would exceed the setup budget, the trial makes several passes over the same files.
static struct replay_scale compute_next_scale(const struct replay_pattern *pattern, struct replay_scale scale,
                                              const struct replay_trial *trial, double total_requests,
                                              double max_pass_requests, double remaining_seconds)
{
    double target_requests =
        trial->request_count * fmin(MAX_GROWTH_FACTOR, fmin(TARGET_TRIAL_SECONDS, remaining_seconds) / trial->seconds);
    if (total_requests < 1.25 * target_requests)
        target_requests = total_requests;
    double estimated_seconds = trial->seconds * target_requests / trial->request_count;
    double budget_requests = (double)scale.request_count *
                             fmin(remaining_seconds - estimated_seconds, MAX_SETUP_SECONDS) / trial->setup_seconds;
    // The setup time of a small trial is mostly constant, so it is not extrapolated.
    if (trial->setup_seconds > 0.1)
        max_pass_requests = fmin(max_pass_requests, fmax(budget_requests, (double)scale.request_count));
    if (pattern_needs_existing_files(pattern)) {
        max_pass_requests = fmin(max_pass_requests, (double)scale.request_count * MAX_GROWTH_FACTOR);
        scale.pass_count = (int64_t)fmax(1, ceil(target_requests / max_pass_requests));
    }
    scale.request_count = (int64_t)ceil(fmin(target_requests / (double)scale.pass_count, max_pass_requests));
    return scale;
}

// Interned.
static const char *format_command_line(const struct replay_context *context, const struct replay_pattern *pattern,
                                       const struct replay_scale *scale)
{
    AUTO_FREE const char **options = pattern_build_options(pattern, scale, context->target->directory);
    AUTO_FREE char *line = xasprintf("iohop %s", pattern_get_benchmark(pattern)->name);
    for (const char **option = options; *option; option += 2) {
        AUTO_FREE char *word = text_quote_for_shell(option[1]);
        text_append(&line, " ", "--%s=%s", option[0], word);
    }
    return text_intern(line);
}

bool replay_measure_pattern(struct replay_context *context, const struct replay_pattern *pattern, double *seconds,
                            struct error *err)
{
    struct replay_scale scale = distribute_workers(context, pattern);
    double worker_count = scale.rank_count * scale.thread_count,
           bytes_per_round = worker_count * (double)pattern_get_request_footprint(pattern);
    double total_requests = pattern->request_count * pattern->worker_count / worker_count;
    double max_bytes = fmin(context->target->max_bytes,
                            pattern_is_unsynced_write(pattern) ? context->target->dirty_limit_bytes / 2 : INFINITY);
    double max_pass_requests = floor(max_bytes / bytes_per_round);
    if (max_pass_requests < 1)
        return raise_usage_error(err,
                                 "%s is nearly full, and a trial needs %s; free space, or specify another "
                                 "directory with --dir",
                                 pattern->directory ?: context->target->directory,
                                 format_bytes(4 * bytes_per_round).text);
    if (pattern->meta_op && pattern->size == 0 && pattern_needs_existing_files(pattern))
        max_pass_requests = fmin(max_pass_requests, MAX_METADATA_FILES);
    scale.request_count = (int64_t)ceil(
        fmin(fmin(total_requests, max_pass_requests), fmin(INITIAL_REQUEST_COUNT, INITIAL_BYTES / bytes_per_round)));

    // Trials of the same scale are summed, for a pattern that cannot grow within `max_pass_requests`.
    struct replay_trial trial, sum = {};
    for (double remaining_seconds = context->budget_seconds;;) {
        if (!run_replay_trial(context, pattern, &scale, &trial, err))
            return false;
        sum = (struct replay_trial){sum.request_count + trial.request_count, sum.seconds + trial.seconds};
        remaining_seconds -= trial.seconds + trial.setup_seconds;
        if (sum.request_count >= 0.98 * total_requests || sum.seconds >= MIN_TRIAL_SECONDS)
            break;
        if (remaining_seconds < trial.seconds + trial.setup_seconds) {
            context->truncated = true;
            break;
        }
        struct replay_scale next =
            compute_next_scale(pattern, scale, &trial, total_requests, max_pass_requests, remaining_seconds);
        if (next.request_count != scale.request_count || next.pass_count != scale.pass_count)
            sum = (struct replay_trial){};
        scale = next;
    }
    *seconds = sum.seconds * total_requests / sum.request_count;
    *LIST_APPEND(context->trials) = (struct whatif_trial_record){
        format_command_line(context, pattern, &scale), sum.seconds, fmin(1, sum.request_count / total_requests)};
    return true;
}
