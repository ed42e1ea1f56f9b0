// Linked into sanitized builds only. MPI libraries leak from components that they then unload, which no suppression can
// match. So once MPI is initialized, leaks are checked only for MPICH without a launcher.
#include <dlfcn.h>
#include <stdlib.h>

__attribute__((visibility("default"))) int __lsan_is_turned_off()
{
    int (*initialized)(int *) = dlsym(RTLD_DEFAULT, "MPI_Initialized"), started = 0;
    if (initialized && (getenv("PMI_RANK") || dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world")))
        initialized(&started);
    return started;
}
