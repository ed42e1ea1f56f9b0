// Slurm job settings for one cluster, merged from a site file, the plan's `job` section and the command line.
#pragma once

#include "plan/plan.h"

struct slurm_site {
    const char *account, *partition, *qos, *constraint;
    int64_t nodes, ranks_per_node;
    const char *walltime;
    int64_t cpus_per_rank, gpus_per_node;
    bool exclusive;
    double warning_seconds; // lead time of the warning signal; <= 0 if unset
    const char *const *sbatch_flags, *const *modules, *const *environment;
    const char *launcher, *const *launcher_flags;

    struct settings *settings; // owns the strings above
};

// The site keys that are also command-line options.
extern const struct option_spec slurm_site_option_table[];

// Loads the site file or bundled site `name`. Prints the site file's diagnostics, and adds those of the `job` section
// to `plan`. Free site->settings even on failure.
[[nodiscard]] bool slurm_site_load(struct slurm_site *site, const char *name, struct plan *plan,
                                   const struct settings *command_line, struct error *err);

// Adds diagnostics for the `job` section, so that its errors are reported even when the plan runs without Slurm.
void slurm_validate_job_section(struct plan *plan);
