// The timeouts of GPU drivers, whose calls can hang: 30 seconds, or IOHOP_GPU_TIMEOUT. `subject` names the device or
// the host, and like `operation` must be static or interned.
#pragma once

#include "machine/watchdog.h"

// For a loop that polls the driver, and calls driver_check_timeout() each time.
struct timeout driver_start_timeout(const char *operation, const char *subject);

// After an expiry the process exits without the libraries' exit handlers, which would wait for the same driver.
[[nodiscard]] bool driver_check_timeout(const struct timeout *timeout, struct error *err);

// Whether driver_check_timeout() has found an expiry in this process.
bool driver_has_timed_out();

// Watches a call that can block, and returns the timeout to restore afterwards. A null `subject` suspends the watch.
struct timeout driver_enter_call(const char *operation, const char *subject);
void driver_leave_call(const struct timeout *outer_timeout);

// Runs `function` in its own thread, and abandons it on expiry or Ctrl-C. The thread may then continue, so `context`
// must stay valid until the process exits.
[[nodiscard]] bool driver_run_with_timeout(const char *operation, const char *subject,
                                           bool (*function)(void *context, struct error *err), void *context,
                                           struct error *err);
