// iohop lab: the I/O profiling course.
#include "lab/lab.h"
#include "cli/command.h"

#define FIELD(name) offsetof(struct lab_options, name)

static const struct option_spec lab_options[] = {
    {"ranks", OPTION_COUNT, FIELD(setup.ranks), "The number of processes (default: the CPU count, from 2 to 4)",
     .min = 1, .max = 256},
    {"volume", OPTION_BYTES, FIELD(setup.volume), "The bytes that each rank writes in each variant",
     .default_text = "32M", .min = 64 * KIB, .max = GIB},
    {"dir", OPTION_TEXT, FIELD(setup.directory), "The directory that the lesson writes to", .default_text = ".",
     .value_name = "DIR"},
    {"copy", OPTION_TEXT, FIELD(copy_directory), "Copy the sources and questions to this directory, and run nothing",
     .value_name = "DIR"},
    {"mpicc", OPTION_TEXT, FIELD(setup.mpicc), "The MPI compiler (default: mpicc)", .value_name = "COMMAND"},
    {"mpirun", OPTION_TEXT, FIELD(setup.mpirun), "The MPI launcher (default: mpirun)", .value_name = "COMMAND"},
    {"time-limit", OPTION_SECONDS, FIELD(setup.time_limit), "Terminate a lesson that runs longer than this",
     .default_text = "5min", .min = 1, .max = 86400},
    {"output", OPTION_TEXT, FIELD(output),
     "The HTML page; the profile is written beside it (default: a dated name in the current directory)",
     .short_name = 'o', .value_name = "FILE"},
    {"force", OPTION_FLAG, FIELD(force), "Replace an existing page and profile"},
    {},
};

static int run_lab_command(const struct invocation *invocation)
{
    struct lab_options options;
    struct error err;
    settings_fill_struct(invocation->settings, lab_options, &options);
    bool ok = (invocation->operand_count <= 1 ||
               raise_usage_error(&err, "lab takes one lesson, so '%s' is unexpected", invocation->operands[1])) &&
              lab_run_course(&options, invocation->operands[0], &err);
    return ok ? EXIT_OK : error_print(&err);
}

const struct command lab_command = {
    .name = "lab",
    .summary = "The I/O profiling course",
    .operands = "[N | DIR]",
    .details = "Without an operand, lists the lessons. Each is a short MPI program that is built "
               "with your mpicc and run under the profiler.\n\n"
               "Examples:\n"
               "  iohop lab 3\n"
               "  iohop lab 2 --ranks 4 --volume 128M --dir /scratch\n"
               "  iohop lab --copy course && iohop lab course/1-files",
    .options = OPTION_TABLES(lab_options),
    .run = run_lab_command,
};
