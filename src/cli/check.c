// iohop check: measures every hop, and reports the bottleneck.
#include "check/check.h"
#include "cli/command.h"

const struct command check_command = {
    .name = "check",
    .summary = "Measure every available hop, and report the bottleneck",
    .operands = "[DIR...]",
    .details = "Each directory takes about 30 s, and a result slower than --baseline is measured up to twice more. The "
               "default "
               "directory is the current one. The records are "
               "saved under a timestamped name unless -o gives another.\n\n"
               "Under srun or mpirun it checks every node and the links between them, reports those "
               "that are slower than their peers, and exits 3 if one fails:\n"
               "  srun -N 64 iohop check /scratch",
    .options = check_option_tables,
    .run = check_run_command,
};
