// Runs the profiled command transparently: iohop forwards signals to it and propagates its exit status.
#pragma once

#include "profile/native/recording.h"

// Runs `argv` to completion, recording into `recording` unless it is null. Fails only if the command cannot be
// started, and then sets `outcome->wait_status` to exit status 126 or 127, like a shell.
[[nodiscard]] bool child_run_command(char *const *argv, struct profile_recording *recording,
                                     struct command_outcome *outcome, struct error *err);

// Blocks signals ahead of child_run_command(), so that neither SIGXFSZ nor an early signal terminates iohop while it
// is creating its files.
void child_block_signals();

// Returns the exit status for `wait_status`. If a signal killed the command, raises the same signal in iohop.
int child_propagate_exit_status(int wait_status);
