// The candidate is the most likely change point between two constant rates. It is a fall only if it is larger than
// noise, the rate does not recover, and no earlier period was as slow: periodic slowdowns belong in the average.
#include "base/rate_fall.h"

#include "base/memory.h"

#include <math.h>

constexpr double MIN_FALL_RATIO = 1.6;      // of the rates before and after
constexpr double CERTAIN_FALL_RATIO = 6;    // no noise explains this ratio
constexpr double MIN_NOISE_MULTIPLE = 5;    // of log(ratio), below CERTAIN_FALL_RATIO
constexpr double MIN_AVERAGE_ERROR = 0.05;  // by which the average must overstate the sustained rate
constexpr double MIN_SLOW_SECONDS = 0.5;    // after the fall, in addition to the longest stall
constexpr double MIN_EVIDENCE = 0.75;       // seconds * log2(ratio): a small fall must last longer than a large one
constexpr double TRANSITION_FRACTION = 0.2; // of the time after the fall; queued requests complete at a mixed rate

// Maximizes the Poisson likelihood, which weighs ratios of rates rather than differences. Returns `from` if the rate
// does not decrease anywhere in [from, to].
static double find_change_point(const struct rate_trace *trace, double from, double to)
{
    double total_work = rate_trace_sum_work(trace, from, to, to), step = rate_trace_get_bin_seconds(trace);
    double change_point = from, max_log_likelihood = -INFINITY;
    for (int bin = (int)(from / step) + 1; (bin + 1) * step <= to; bin++) {
        double time = bin * step, work_before = rate_trace_sum_work(trace, from, time, to);
        double work_after = fmax(total_work - work_before, 1e-9 * total_work);
        double rate_before = work_before / (time - from), rate_after = work_after / (to - time);
        double log_likelihood = work_before * log(rate_before) + work_after * log(rate_after);
        if (rate_before > rate_after && log_likelihood > max_log_likelihood) {
            max_log_likelihood = log_likelihood;
            change_point = time;
        }
    }
    return change_point;
}

// The lowest and highest rate over `window_seconds` within [from, to], in a trace of `seconds`.
static void find_rate_extremes(const struct rate_trace *trace, double from, double to, double seconds,
                               double window_seconds, double *min_rate, double *max_rate)
{
    int step_count = (int)ceil(8 * (to - from - window_seconds) / window_seconds);
    *min_rate = INFINITY;
    *max_rate = 0;
    for (int step = 0; step <= step_count; step++) {
        double start = from + (to - from - window_seconds) * step / fmax(step_count, 1);
        double rate = rate_trace_sum_work(trace, start, start + window_seconds, seconds) / window_seconds;
        *min_rate = fmin(*min_rate, rate);
        *max_rate = fmax(*max_rate, rate);
    }
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

// Estimates the standard deviation of log(rate) in [from, to] as the median difference between consecutive windows,
// which a stall or another fall does not affect. Returns INFINITY if the range is too short.
static double estimate_log_noise(const struct rate_trace *trace, double from, double to, double seconds,
                                 double window_seconds)
{
    constexpr int MAX_WINDOW_COUNT = 12;
    constexpr double MIN_WINDOW_SECONDS = 0.2; // writeback completes requests in batches
    if (to - from < 3 * MIN_WINDOW_SECONDS)
        return INFINITY;
    int window_count = (int)CLAMP((to - from) / fmax(window_seconds, MIN_WINDOW_SECONDS), 3, MAX_WINDOW_COUNT);
    double step = (to - from) / window_count, differences[MAX_WINDOW_COUNT - 1], previous_work = 0;
    for (int i = 0; i < window_count; i++) {
        double work = fmax(rate_trace_sum_work(trace, from + i * step, from + (i + 1) * step, seconds), 1e-9);
        if (i > 0)
            differences[i - 1] = fabs(log(work / previous_work));
        previous_work = work;
    }
    qsort(differences, window_count - 1, sizeof *differences, compare_doubles);
    return differences[(window_count - 1) / 2];
}

// Evaluates [from, seconds] for a single fall.
static struct rate_fall detect_single_fall(const struct rate_trace *trace, double from, double seconds,
                                           double max_stall_seconds)
{
    double change_point = find_change_point(trace, from, seconds);
    double fast_seconds = change_point - from, slow_seconds = seconds - change_point;
    if (fast_seconds <= 0 || slow_seconds < MIN_SLOW_SECONDS)
        return (struct rate_fall){};
    double sustained_start = change_point + TRANSITION_FRACTION * slow_seconds;
    double burst_work = rate_trace_sum_work(trace, from, change_point, seconds), burst_rate = burst_work / fast_seconds;
    double sustained_rate = rate_trace_sum_work(trace, sustained_start, seconds, seconds) / (seconds - sustained_start);
    double average_rate = rate_trace_sum_work(trace, from, seconds, seconds) / (seconds - from);
    // The longer phase shows how much the rate varies by itself, on the time scale of the shorter one.
    double noise = fast_seconds > slow_seconds
                       ? estimate_log_noise(trace, from, change_point, seconds, slow_seconds / 3)
                       : estimate_log_noise(trace, sustained_start, seconds, seconds, fast_seconds / 3);
    double min_ratio = CLAMP(exp(MIN_NOISE_MULTIPLE * noise), MIN_FALL_RATIO, CERTAIN_FALL_RATIO);
    if (burst_rate < min_ratio * sustained_rate || average_rate < (1 + MIN_AVERAGE_ERROR) * sustained_rate ||
        slow_seconds * log2(burst_rate / sustained_rate) < MIN_EVIDENCE ||
        fast_seconds * (burst_rate / sustained_rate - 1) < MIN_SLOW_SECONDS)
        return (struct rate_fall){};

    double min_rate_before, max_rate_after, unused_rate;
    find_rate_extremes(trace, from, change_point, seconds, fmin(slow_seconds, fast_seconds), &min_rate_before,
                       &unused_rate);
    find_rate_extremes(trace, sustained_start, seconds, seconds, (seconds - sustained_start) / 2, &unused_rate,
                       &max_rate_after);
    double final_rate = rate_trace_sum_work(trace, seconds - MIN_SLOW_SECONDS, seconds, seconds) / MIN_SLOW_SECONDS;
    double midpoint_rate = (burst_rate + sustained_rate) / 2;
    if (min_rate_before < sqrt(burst_rate * sustained_rate) || fmax(max_rate_after, final_rate) > midpoint_rate)
        return (struct rate_fall){};
    if (slow_seconds < max_stall_seconds + MIN_SLOW_SECONDS)
        return (struct rate_fall){RATE_FALL_SUSPECTED};
    return (struct rate_fall){RATE_FALL_CONFIRMED, fast_seconds, burst_work, sustained_start, sustained_rate};
}

struct rate_fall rate_fall_detect(const struct rate_trace *trace, double seconds, double max_stall_seconds)
{
    struct rate_fall fall = detect_single_fall(trace, 0, seconds, max_stall_seconds);
    // Several caches, or a cache and then thermal throttling, lower the rate in several steps.
    for (struct rate_fall next = fall; next.status == RATE_FALL_CONFIRMED;
         next = detect_single_fall(trace, next.sustained_start_seconds, seconds, max_stall_seconds)) {
        fall.sustained_start_seconds = next.sustained_start_seconds;
        fall.sustained_rate = next.sustained_rate;
    }
    return fall;
}
