#include "base/rate_trace.h"

#include <math.h>

double rate_trace_get_bin_seconds(const struct rate_trace *trace)
{
    return ldexp(1e-6, trace->bin_width_log2);
}

// Returns the length of [from, to] that lies in `bin`. All values are in units of bins.
static double get_bin_overlap(size_t bin, double from, double to)
{
    return fmin(to, (double)bin + 1) - fmax(from, (double)bin);
}

void rate_trace_extend_range(struct rate_trace *trace, double seconds)
{
    for (; seconds >= rate_trace_get_bin_seconds(trace) * RATE_TRACE_BIN_COUNT; trace->bin_width_log2++)
        for (size_t bin = 0; bin < RATE_TRACE_BIN_COUNT; bin++)
            trace->work[bin] = 2 * bin < RATE_TRACE_BIN_COUNT ? trace->work[2 * bin] + trace->work[2 * bin + 1] : 0;
}

void rate_trace_add_work(struct rate_trace *trace, double from, double to, double work)
{
    trace->update_count++;
    rate_trace_extend_range(trace, to);
    to /= rate_trace_get_bin_seconds(trace);
    from = fmin(from / rate_trace_get_bin_seconds(trace), to);
    if (from == to)
        trace->work[(size_t)to] += work;
    for (size_t bin = (size_t)from; from < to && (double)bin < to; bin++)
        trace->work[bin] += work * get_bin_overlap(bin, from, to) / (to - from);
}

double rate_trace_sum_work(const struct rate_trace *trace, double from, double to, double seconds)
{
    double bin_seconds = rate_trace_get_bin_seconds(trace), end = fmin(seconds / bin_seconds, RATE_TRACE_BIN_COUNT);
    double work = 0;
    from /= bin_seconds;
    to = fmin(to / bin_seconds, end);
    for (size_t bin = (size_t)from; (double)bin < to; bin++) // the last bin is partly used
        work += trace->work[bin] * get_bin_overlap(bin, from, to) / get_bin_overlap(bin, 0, end);
    return work;
}

void rate_trace_compute_rates(const struct rate_trace *trace, double from, double seconds, double *rates,
                              size_t interval_count)
{
    double step = (seconds - from) / (double)interval_count;
    for (size_t i = 0; i < interval_count; i++)
        rates[i] = rate_trace_sum_work(trace, from + (double)i * step, from + (double)(i + 1) * step, seconds) / step;
}
