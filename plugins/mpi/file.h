// Helpers shared by the mpiio and hdf5 engines. The hdf5 plug-in compiles its own copy of file.c.
#pragma once

#include "communicator.h"
#include "storage/engine.h"

// Returns the communicator of the ranks that open the channel's file collectively.
static inline MPI_Comm mpi_file_get_communicator(const struct io_channel *channel)
{
    return channel->config->is_shared_file ? group_get_communicator(channel->config->group) : MPI_COMM_SELF;
}

// Stores the --hint values in `*info`. The caller frees it, even after a failure.
[[nodiscard]] bool mpi_file_create_hints(const struct engine_config *config, MPI_Info *info, struct error *err);

// Stores the MPI library version and the hints in effect in `details`, unless an earlier call did.
void mpi_file_collect_details(MPI_File file, struct engine_details *details);

// Some libraries report success for a failed transfer, or hide its cause. Clear errno before the library call; this
// function fails if errno then holds a storage error (ENOSPC, EDQUOT, EFBIG or EIO).
[[nodiscard]] bool mpi_file_check_errno(struct error *err);
