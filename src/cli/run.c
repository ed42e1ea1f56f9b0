// iohop run: executes a plan.
#include "plan/run.h"
#include "cli/command.h"

const struct command run_command = {
    .name = "run",
    .summary = "Run a campaign from a plan, directly or as Slurm jobs",
    .operands = "PLAN",
    .details = "PLAN is a YAML file, or one of these:\n"
               "  gds           storage to GPU by three routes (--set op=write, --set pattern=seq)\n"
               "  pio           POSIX, MPI-IO and HDF5 on one shared file, by rank count\n"
               "  pcie          host to GPU and back, 1K to 512M\n"
               "  ibv           ping-pong by MPI and by seven RDMA protocols\n"
               "  ssd           the four datasheet workloads (--set sustained=yes adds a fifth)\n"
               "  io500-shapes  easy and hard data and metadata; no official score\n\n"
               "The whole plan is validated before anything runs, and --dry-run prints its points, "
               "time and disk space. A missed expectation exits 3.\n\n"
               "Examples:\n"
               "  iohop run ssd --dir /mnt/nvme\n"
               "  iohop run ibv --submit --jobs 7 --site expanse --account abc123",
    .options = plan_option_tables,
    .run = plan_run_command,
};
