// SIGINT, SIGTERM, SIGHUP and SIGQUIT request a graceful stop, so that results are saved and scratch files removed.
#pragma once

#include "base/error.h"

// SIGXCPU, SIGUSR1 and SIGUSR2, a batch system's time limit warnings, are stop requests too. The last two are never
// re-raised, since a launcher would report that as a crash.
void interrupt_install_handlers();

// Runs the handlers of pending stop signals on the calling thread, which otherwise blocks them. The kernel gives a
// signal to the main thread even if that is in a system call that only a fatal signal ends, as on a dead mount.
void interrupt_accept_pending_signals();

// Returns the stop signal that was received, or 0.
int interrupt_get_signal();

// Fails with "interrupted" if a stop signal was received.
[[nodiscard]] bool interrupt_check_signal(struct error *err);

// Sleeps for `seconds`, or until a stop signal is received.
void interrupt_sleep_until_signal(double seconds);

// If a stop signal was received, terminates the process with it, so that a calling shell stops too.
void interrupt_reraise_signal();
