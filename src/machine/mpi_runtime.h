// What the mpi plug-in exports as "iohop_mpi_runtime".
#pragma once

#include "machine/group.h"
#include "machine/watchdog.h"

// The executable's timeout functions, which a plug-in cannot link to.
struct mpi_timeouts {
    struct timeout (*start_timeout)(const char *operation, double min_seconds);
    void (*abort_if_expired)(const struct timeout *timeout);
};

struct mpi_runtime {
    // Initializes MPI and returns the group of all ranks. is_singleton: no launcher started this process.
    const struct group *(*initialize_mpi)(bool is_singleton, struct mpi_timeouts timeouts);
    void (*finalize_mpi)();
    void (*abort_job)(int status);
};
