// The entry points of the compatible command lines, whose rows are in cli/compat.c. Each returns the exit status.
#pragma once

#include "report/command_session.h"

// These parse their own arguments. argv[0] is the tool's name.
int gdsio_run_command(int argc, char **argv);
int darshan_parser_run_command(int argc, char **argv);
int darshan_dxt_parser_run_command(int argc, char **argv);

extern const struct option_spec rvs_option_table[], h5perf_option_table[];

int rvs_run_command(const struct invocation *invocation);
int h5perf_run_command(const struct invocation *invocation);

// Rewrites `argv` in place before it is parsed, and returns the new argument count.
int h5perf_strip_legacy_flag_values(int argc, char **argv);
