// Code shared by the darshan-parser and darshan-dxt-parser command lines. Both print Darshan records, so an iohop
// profile is first exported as a temporary log.
#pragma once

#include "profile/darshan/records.h"

#include <getopt.h>

// getopt_long() values of the options.
enum darshan_cli_flag : int {
    SHOW_BASE = 1 << 8,
    SHOW_TOTAL = 1 << 9,
    SHOW_PERF = 1 << 10,
    SHOW_FILES = 1 << 11,
    SHOW_INCOMPLETE = 1 << 12,
    SHOW_HELP = 1 << 13,
    SHOW_VERSION = 1 << 14,
};

// The last rows of a parser's option table, with its terminator.
#define DARSHAN_COMMON_OPTIONS                                                                             \
    {"show-incomplete", no_argument, nullptr, SHOW_INCOMPLETE}, {"help", no_argument, nullptr, SHOW_HELP}, \
        {"version", no_argument, nullptr, SHOW_VERSION}, {},

struct darshan_cli {
    const char *name, *help;
    const struct option *options;
    bool (*print_modules)(const struct darshan_log *log, int flags, struct error *err); // called after the job header
};

int darshan_cli_run_parser(const struct darshan_cli *cli, int argc, char **argv);

// Fails for a module with incomplete data unless `flags` has SHOW_INCOMPLETE.
[[nodiscard]] bool darshan_cli_print_module_heading(const struct darshan_log *log, int module, int flags,
                                                    struct error *err);

// A record's name, mount point and file system type. They belong to the log, and are not escaped.
struct darshan_location {
    const char *name, *mount, *type;
};

struct darshan_location darshan_cli_get_location(const struct darshan_log *log, uint64_t id);
