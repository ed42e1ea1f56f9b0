// Runs file I/O and analysis in a child process, so that a stalled file system, a crash or the out-of-memory killer
// cannot affect the process that forwards the job's signals and exit status.
#pragma once

#include <sys/types.h>

// Calls `function(context)` in a child that is killed when this process exits. Returns its pid, or -1.
pid_t worker_process_start(void (*function)(void *), void *context);

enum worker_status : int { WORKER_FINISHED, WORKER_FAILED, WORKER_STALLED };

// Waits until `worker` exits, or has used no CPU time for `stall_timeout_s`; a termination signal shortens that
// timeout. SIGCHLD and the termination signals must be blocked. A stalled worker is killed.
enum worker_status worker_process_wait(pid_t worker, double stall_timeout_s);

// The stall timeout once the job has been told to terminate.
constexpr double TERMINATION_STALL_TIMEOUT_S = 3;
