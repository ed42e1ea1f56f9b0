// A command of the iohop executable. Each has its own file and one row in commands.c, unless it is a benchmark's.
#pragma once

#include "measure/benchmark.h"
#include "report/command_session.h"

struct command {
    const char *name;
    const char *summary;
    const char *operands; // for the usage line, such as "DIR..."
    const char *details;  // printed after the options in --help
    const option_table *options;
    bool operand_ends_options; // arguments after the first operand belong to another program

    // Exactly one of these three is set. The functions return the exit status.
    const struct benchmark *benchmark;
    int (*run)(const struct invocation *invocation);
    int (*parse_and_run)(int argc, char **argv); // has its own parser; argv[0] is its name

    // A compatible command line also runs when iohop is invoked through a symbolic link named `name` or `alias`.
    bool is_compatible;
    const char *alias;
    int (*rewrite_arguments)(int argc, char **argv); // optional: in place, before parsing; returns the new argc
};

// In the order of --help, and ending with a zeroed row. The first call registers the benchmarks.
const struct command *command_get_table();

#define FOR_EACH_COMMAND(row) for (const struct command *row = command_get_table(); row->name; row++) // NOLINT

const struct command *command_find_by_name(const char *name);

// argv[name_index] names the command, and its arguments follow. Both return the exit status.
int command_parse_and_run(const struct command *command, int argc, char **argv, int name_index);
int command_run_invocation(const struct command *command, const struct invocation *invocation);

// Returns new settings that hold the defaults of all the command's options.
struct settings *command_create_settings(const struct command *command);

// Parses a command's arguments, argv[0] being its name, into invocation->settings and invocation->operands. Prints the
// help and exits for --help.
[[nodiscard]] bool command_parse_arguments(const struct command *command, int argc, char **argv,
                                           struct invocation *invocation, struct error *err);
