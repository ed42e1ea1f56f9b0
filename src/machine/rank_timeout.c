#include "machine/rank_timeout.h"

#include "base/interrupt.h"

#include <math.h>

static double limit_seconds; // 0 while disabled
static double tolerated_outage_seconds;

void ranks_enable_timeouts(double default_seconds)
{
    limit_seconds = default_seconds;
}

double ranks_tolerate_outages(double seconds)
{
    tolerated_outage_seconds = fmin(seconds, limit_seconds);
    return tolerated_outage_seconds;
}

static struct timeout start_if_enabled(struct timeout timeout)
{
    return limit_seconds > 0 ? timeout_start_countdown(timeout) : (struct timeout){};
}

struct timeout ranks_start_timeout(const char *operation, double min_seconds)
{
    return start_if_enabled((struct timeout){fmax(limit_seconds, round(min_seconds)), .operation = operation,
                                             .advice = "IOHOP_MPI_TIMEOUT sets the limit"});
}

void ranks_watch_operation(const char *operation)
{
    watchdog_replace_timeout(WATCH_RANKS, ranks_start_timeout(operation, 0));
}

static struct timeout start_abort_timeout(double seconds, const struct error *err)
{
    if (seconds >= tolerated_outage_seconds || interrupt_get_signal())
        return start_if_enabled((struct timeout){seconds, .error = *err});
    return start_if_enabled((struct timeout){tolerated_outage_seconds, .seconds_after_signal = seconds, .error = *err});
}

void ranks_set_timeout(double seconds, const struct error *err)
{
    watchdog_replace_timeout(WATCH_RANKS, start_abort_timeout(seconds, err));
}

void ranks_shorten_timeout(double seconds, const struct error *err)
{
    struct timeout timeout = start_abort_timeout(seconds, err);
    struct timeout previous = watchdog_replace_timeout(WATCH_RANKS, timeout);
    if (previous.seconds > 0 && previous.start_seconds + previous.seconds < timeout.start_seconds + timeout.seconds)
        watchdog_replace_timeout(WATCH_RANKS, previous);
}

void ranks_clear_timeout()
{
    watchdog_replace_timeout(WATCH_RANKS, (struct timeout){});
}
