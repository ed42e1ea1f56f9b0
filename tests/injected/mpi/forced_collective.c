// Forces large contiguous requests, which need no aggregation, through collective buffering.
#include "injected_mpi.h"

static void run_workload(bool repaired, long bytes)
{
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_write", repaired ? "disable" : "enable");
    MPI_File file = open_shared_file(hints);
    for (MPI_Offset offset = rank * MIB; offset < bytes; offset += rank_count * MIB)
        MPI_File_write_at_all(file, offset, block, MIB, MPI_BYTE, MPI_STATUS_IGNORE); // injected fault
    MPI_File_close(&file);
    MPI_Info_free(&hints);
}
