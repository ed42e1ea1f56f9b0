// The timeouts of waits for other ranks. In a job of one process these functions do nothing.
#pragma once

#include "machine/watchdog.h"

// Enables them. `default_seconds` is IOHOP_MPI_TIMEOUT.
void ranks_enable_timeouts(double default_seconds);

// From now on, the timeouts of ranks_set_timeout() and ranks_shorten_timeout() last at least `seconds`, or the default
// timeout if that is shorter, so that the job outlasts a network outage. Returns that minimum.
double ranks_tolerate_outages(double seconds);

// Returns the default timeout, or one of `min_seconds` if that is longer, counting from now.
struct timeout ranks_start_timeout(const char *operation, double min_seconds);

// Ends the job unless `operation`, a library call that waits for other ranks, ends within the default timeout.
void ranks_watch_operation(const char *operation);

// Ends the job with `err` after `seconds`, unless the timeout is replaced or cleared first.
void ranks_set_timeout(double seconds, const struct error *err);

// The same, but keeps a timeout that expires sooner.
void ranks_shorten_timeout(double seconds, const struct error *err);

void ranks_clear_timeout();
