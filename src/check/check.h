// The check: runs the steps of every hop, and evaluates them.
#pragma once

#include "report/command_session.h"

extern const option_table check_option_tables[];

// Returns the exit status.
int check_run_command(const struct invocation *invocation);
