// Each rank writes one column of a table, with an independent request per cell.
#include "injected_mpi.h"

static void write_collectively(MPI_File file, int cell_size, int row_count)
{
    MPI_Datatype column;
    MPI_Type_vector(row_count, cell_size, cell_size * rank_count, MPI_BYTE, &column);
    MPI_Type_commit(&column);
    MPI_File_set_view(file, (MPI_Offset)rank * cell_size, MPI_BYTE, column, "native", MPI_INFO_NULL);
    for (long offset = 0; offset < (long)row_count * cell_size; offset += MIB)
        MPI_File_write_all(file, block, MIB, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Type_free(&column);
}

static void run_workload(bool repaired, long bytes)
{
    int cell_size = 256, row_count = (int)(bytes / cell_size / rank_count);
    MPI_File file = open_shared_file(MPI_INFO_NULL);
    if (repaired)
        write_collectively(file, cell_size, row_count);
    for (MPI_Offset offset = rank * cell_size; !repaired && offset < bytes; offset += rank_count * cell_size)
        MPI_File_write_at(file, offset, block, cell_size, MPI_BYTE, MPI_STATUS_IGNORE); // injected fault
    MPI_File_sync(file);
    MPI_File_close(&file);
}
