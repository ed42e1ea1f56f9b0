// Starts what-if again under an MPI launcher, for fixes that only several ranks can test.
#pragma once

#include "advice/whatif.h"

// Replaces this process with a launcher that runs `argv` with --no-launch. Returns if the findings need no ranks, if
// this is already a rank, or if there is no MPI or only one CPU. Outside a batch allocation it uses only this host.
void whatif_launch_ranks_if_needed(const struct findings *findings, const struct whatif_options *options, char **argv);
