#include "advice/whatif/launch.h"

#include "advice/whatif/experiment.h"
#include "base/option.h"
#include "base/text.h"
#include "machine/host.h"
#include "machine/install.h"
#include "machine/launcher.h"
#include "machine/mpirun.h"
#include "machine/plugin.h"

#include <unistd.h>

// Threads can replace ranks unless the replay calls MPI-IO or must come from several hosts.
static bool needs_ranks(const struct finding *finding, bool has_multiple_hosts)
{
    struct whatif_experiment experiment;
    struct error err;
    if (!finding_design_experiment(finding, true, &experiment, &err) || experiment.recorded.pattern_count == 0)
        return false;
    const struct replay_pattern *pattern = experiment.recorded.patterns;
    return pattern->api == API_MPIIO || (has_multiple_hosts && experiment.calls->timeline_count > 1);
}

// Returns the value of the first of `variables` that is set, or 0.
static long read_first_variable(const char *const *variables)
{
    for (const char *value; *variables; variables++)
        if ((value = getenv(*variables)))
            return strtol(value, nullptr, 10);
    return 0;
}

void whatif_launch_ranks_if_needed(const struct findings *findings, const struct whatif_options *options, char **argv)
{
    long slot_count =
        read_first_variable(CHOICES("SLURM_NTASKS", "PBS_NP", "LSB_DJOB_NUMPROC", "NSLOTS", "SLURM_JOB_CPUS_PER_NODE"));
    bool has_multiple_hosts = read_first_variable(CHOICES("SLURM_JOB_NUM_NODES", "PBS_NUM_NODES")) > 1;
    int rank_count =
        (int)MIN(findings->analysis.profile->rank_count, slot_count > 0 ? slot_count : host_count_usable_cpus());
    bool is_needed = false;
    for (size_t i = 0; rank_count > 1 && i < MIN(findings->count, (size_t)options->max_findings); i++)
        is_needed |= needs_ranks(&findings->items[i], has_multiple_hosts);
    struct error err;
    if (!is_needed || launcher_detect().name || !plugin_load_symbol("mpi", "iohop_mpi_runtime", &err))
        return;

    AUTO_FREE char *iohop = install_resolve_path("bin/iohop");
    struct string_list words = {};
    for (const char *const *word = CHOICES("mpirun", "-n", text_intern_format("%d", rank_count), iohop); *word; word++)
        *LIST_APPEND(&words) = *word;
    for (bool has_option = false; *++argv;) {
        *LIST_APPEND(&words) = *argv;
        if (!has_option && (has_option = !strcmp(*argv, "whatif")))
            *LIST_APPEND(&words) = "--no-launch";
    }
    *LIST_APPEND(&words) = nullptr;
    mpirun_allow_ranks(rank_count);
    // Debian installs each MPI's launcher with a suffix, and the plain name may belong to an MPI without a plug-in.
    for (const char *const *name = CHOICES(text_intern_format("mpirun.%s", plugin_select_mpi()), "mpirun", "mpiexec");
         *name; name++) {
        words.items[0] = *name;
        execvp(*name, (char *const *)words.items);
    }
    free(words.items);
}
