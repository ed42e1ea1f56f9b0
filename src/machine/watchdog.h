// The one timeout mechanism. Code that polls calls timeout_check_expiry() and fails normally. Code that blocks in a
// library cannot, so it hands its timeout to the watchdog thread, which ends the job on expiry.
#pragma once

#include "base/error.h"

// The time allowed to stop after a failure or a stop signal.
constexpr double WATCHDOG_GRACE_SECONDS = 5;

// Installs the handlers of base/interrupt.h, and starts the thread that enforces a stop signal and detects suspensions.
// Call it on the main thread.
void watchdog_monitor_signals();

// Returns a count that rises whenever the process resumes from a stop signal, a frozen cgroup or a paused machine.
unsigned watchdog_get_suspension_count();

// Its strings must be static or interned. A zero-initialized timeout never expires.
struct timeout {
    double seconds;
    double seconds_after_signal; // optional: the limit once a stop signal has arrived

    // The error on expiry is "OPERATION[ on SUBJECT] timed out after N s; ADVICE", unless `error` holds another.
    const char *operation, *subject, *advice;
    struct error error;

    double start_seconds; // on the watchdog's clock, which stands still while the job is suspended
};

// Returns `timeout`, counting from now.
struct timeout timeout_start_countdown(struct timeout timeout);

[[nodiscard]] bool timeout_check_expiry(const struct timeout *timeout, struct error *err);

// A thread can wait for other ranks and call a GPU driver at the same time, so it has a timeout of each kind.
enum watch_kind : int { WATCH_RANKS, WATCH_DRIVER, WATCH_KIND_COUNT };

// Replaces the calling thread's timeout of this kind with one that has been started, and returns the previous one.
struct timeout watchdog_replace_timeout(enum watch_kind kind, struct timeout timeout);

// For a job of several ranks: errors name `rank`, `abort_ranks` ends all ranks, and a stop signal also sets a limit.
void watchdog_join_job(int rank, void (*abort_ranks)(int status));

// `handler` saves what it can just before the job ends. Other threads may be running or blocked, and it must not call
// MPI.
void watchdog_set_expiry_handler(void (*handler)(const struct error *err));

// Reports `err` and ends the job, from any thread. At most the handlers of at_quick_exit() run.
[[noreturn]] void watchdog_abort_job(struct error err);
