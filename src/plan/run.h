// Executes a plan, directly or as Slurm jobs.
#pragma once

#include "report/command_session.h"

extern const option_table plan_option_tables[];

// Returns the exit status.
int plan_run_command(const struct invocation *invocation);
