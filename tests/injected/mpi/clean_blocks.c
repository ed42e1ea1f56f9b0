// No fault: each rank writes one contiguous block of a shared file, independently or collectively.
#include "injected_mpi.h"

static void run_workload(bool collective, long bytes)
{
    MPI_File file = open_shared_file(MPI_INFO_NULL);
    MPI_File_seek(file, bytes / rank_count * rank, MPI_SEEK_SET);
    for (long offset = 0; offset < bytes / rank_count; offset += MIB)
        (collective ? MPI_File_write_all : MPI_File_write)(file, block, MIB, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_close(&file);
}
