// Definitions shared by the plug-ins that call MPI.
#pragma once

#include "machine/group.h"

#include <mpi.h>

// Reserved for the group. It is the highest tag that every MPI must support.
constexpr int ABORT_REQUEST_TAG = 32767;

// A singleton group may have been created before MPI_Init, and then has no comm_handle.
static inline MPI_Comm group_get_communicator(const struct group *group)
{
    return group->size == 1 ? MPI_COMM_SELF : MPI_Comm_f2c(group->comm_handle);
}
