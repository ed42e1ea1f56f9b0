// Observes a process that iohop did not start. Nothing is loaded into it, and it is never stopped or signalled.
#pragma once

#include "profile/native/recording.h"

#include <sys/types.h>

// Replaces the id of a thread by that of its process, and stores that process's redacted command line.
[[nodiscard]] bool attach_identify_process(pid_t *pid, char *command, size_t capacity, struct error *err);

// Samples `pid` and its descendants until it exits, `seconds` have passed, or iohop receives a termination signal.
// Those signals must be blocked.
void attach_observe_process(pid_t pid, double seconds, struct profile_recording *recording,
                            struct command_outcome *outcome);
