#include "machine/mpirun.h"

#include "machine/host.h"

#include <stdlib.h>

void mpirun_allow_ranks(int rank_count)
{
    setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", false);
    setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", false);
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", false);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", false);
    if (rank_count > host_count_usable_cpus())
        setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
}
