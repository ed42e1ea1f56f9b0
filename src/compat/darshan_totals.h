// darshan-parser's --total, --file and --perf, for the POSIX, MPI-IO and STDIO modules.
#pragma once

#include "profile/darshan/records.h"

struct darshan_totals *darshan_totals_create(const struct darshan_cursor *cursor);
void darshan_totals_add_record(struct darshan_totals *totals, const struct darshan_record *record);

// `flags`, a mask of enum darshan_cli_flag, selects the sections to print.
void darshan_totals_print_and_free(struct darshan_totals *totals, int flags);
