// The rows of the compatible command lines.
#include "compat/compat.h"
#include "cli/command.h"

const struct command gdsio_command = {
    .name = "gdsio",
    .summary = "Measure storage-to-GPU throughput with NVIDIA gdsio's command line",
    .parse_and_run = gdsio_run_command,
    .is_compatible = true,
};

const struct command rvs_command = {
    .name = "rvs",
    .summary = "Run the pebb and pbqt actions of a ROCm Validation Suite configuration",
    .operands = "-c FILE [-j JSON]",
    .details = "Actions of other modules are skipped. GBps is 10^9 bytes per second, and the reported bandwidth is "
               "that of the largest block size; each size and direction also has its own line.",
    .options = OPTION_TABLES(rvs_option_table),
    .run = rvs_run_command,
    .is_compatible = true,
};

const struct command h5perf_command = {
    .name = "h5perf",
    .summary = "Compare POSIX, MPI-IO and HDF5, as HDF5's h5perf and pio_perf do",
    .details =
        "The defaults and the report are h5perf's, or pio_perf's with -f or under that name. Writes are synced "
        "and reads are cold; '--cache warm --sync none' measures as the originals do. K, M "
        "and G are binary, with or without a B. The files are written in $HDF5_PARAPREFIX or the current directory, "
        "and are kept if $HDF5_NOCLEANUP is set. $HDF5_MPI_INFO holds hints: KEY=VALUE;KEY=VALUE.",
    .options = OPTION_TABLES(h5perf_option_table),
    .run = h5perf_run_command,
    .is_compatible = true,
    .alias = "pio_perf",
    .rewrite_arguments = h5perf_strip_legacy_flag_values,
};

const struct command darshan_parser_command = {
    .name = "darshan-parser",
    .summary = "Print the counters of a Darshan log or a profile",
    .parse_and_run = darshan_parser_run_command,
    .is_compatible = true,
};

const struct command darshan_dxt_parser_command = {
    .name = "darshan-dxt-parser",
    .summary = "Print the traced operations of a Darshan log or a profile",
    .parse_and_run = darshan_dxt_parser_run_command,
    .is_compatible = true,
};
