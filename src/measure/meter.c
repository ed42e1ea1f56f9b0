#include "measure/meter.h"

#include "base/interrupt.h"

#include <math.h>

// Adds the operations completed since the last call to the trace, over [traced_until, trial_seconds].
static void trace_completed_ops(struct meter *meter, double trial_seconds)
{
    uint64_t completed_count = meter->op_count - meter->pending_op_count;
    if (completed_count <= meter->traced_op_count)
        return;
    rate_trace_add_work(&meter->trace, meter->traced_until, trial_seconds,
                        (double)(completed_count - meter->traced_op_count));
    meter->traced_op_count = completed_count;
    meter->traced_until = trial_seconds;
}

static void poll_abort_request(struct meter *meter, uint64_t now_ns)
{
    if (!meter->group || now_ns < meter->next_abort_poll_ns)
        return;
    meter->next_abort_poll_ns = now_ns + (uint64_t)(0.05 * NS_PER_S);
    if (group_has_abort_request(meter->group))
        thread_pool_cancel_task(meter->pool);
}

bool meter_check_stop_conditions(struct meter *meter, uint64_t now_ns)
{
    double elapsed = (double)(int64_t)(now_ns - meter->start_ns - meter->excluded_ns) / NS_PER_S;
    double trial_seconds = meter->sample_offset_seconds + fmax(elapsed, 0);
    trace_completed_ops(meter, trial_seconds);
    poll_abort_request(meter, now_ns);
    if (meter->pool &&
        (now_ns >= meter->deadline_ns || interrupt_get_signal() || thread_pool_should_stop(meter->pool) ||
         (meter->workload_pool && thread_pool_should_stop(meter->workload_pool))))
        return false;
    double check_interval = CLAMP(trial_seconds / RATE_TRACE_BIN_COUNT, 20e-6, 10e-3);
    meter->next_check_ns = MIN(now_ns + (uint64_t)(check_interval * NS_PER_S), meter->deadline_ns);
    return true;
}

void meter_start_sample(struct meter *meter, double sample_offset_seconds, double max_seconds)
{
    meter->sample_offset_seconds = meter->traced_until = sample_offset_seconds;
    meter->excluded_ns = 0;
    meter->device_seconds = 0;
    meter->start_ns = clock_get_fast_ns();
    meter->deadline_ns = isfinite(max_seconds) ? meter->start_ns + (uint64_t)(max_seconds * NS_PER_S) : UINT64_MAX;
    meter->next_check_ns = meter->start_ns + 20000; // so that every sample performs at least one operation
}

void meter_finish_sample(struct meter *meter, double seconds)
{
    seconds = meter->device_seconds ?: seconds - (double)meter->excluded_ns / NS_PER_S;
    meter->sample_seconds = fmax(seconds, 1 / NS_PER_S);
    meter->seconds += meter->sample_seconds;
    meter->pending_op_count = 0;
    trace_completed_ops(meter, meter->sample_offset_seconds + meter->sample_seconds);
}
