// Lesson 4: collective against independent, where it helps and where it hurts.
#include "lab.h"

enum { CELL_SIZE = 128 };

// The file is a 2D array in row-major order, and each rank owns one column.
static void write_cells_independently(void)
{
    MPI_File file = lab_open_file(MPI_COMM_WORLD, "cells", MPI_INFO_NULL);
    for (MPI_Offset row = 0; row < volume / CELL_SIZE; row++) {
        MPI_Offset offset = (row * rank_count + rank) * CELL_SIZE;
        MPI_File_write_at(file, offset, data + row * CELL_SIZE, CELL_SIZE, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    lab_close_file(&file);
}

// The same array. A file view gives MPI the offsets of all of a rank's cells, so that it can merge the ranks' writes.
static void write_cells_collectively(MPI_Info hints)
{
    MPI_Datatype column;
    MPI_Type_vector((int)(volume / CELL_SIZE), CELL_SIZE, rank_count * CELL_SIZE, MPI_BYTE, &column);
    MPI_Type_commit(&column);
    MPI_File file = lab_open_file(MPI_COMM_WORLD, "column", hints);
    MPI_File_set_view(file, (MPI_Offset)rank * CELL_SIZE, MPI_BYTE, column, "native", hints);
    MPI_File_write_all(file, data, (int)volume, MPI_BYTE, MPI_STATUS_IGNORE);
    lab_close_file(&file);
    MPI_Type_free(&column);
}

// Here each rank owns one contiguous block, and there is nothing to merge.
static void write_block_independently(void)
{
    MPI_File file = lab_open_file(MPI_COMM_WORLD, "block-alone", MPI_INFO_NULL);
    MPI_File_write_at(file, rank * volume, data, (int)volume, MPI_BYTE, MPI_STATUS_IGNORE);
    lab_close_file(&file);
}

static void write_block_collectively(MPI_Info hints)
{
    MPI_File file = lab_open_file(MPI_COMM_WORLD, "block-together", hints);
    MPI_File_write_at_all(file, rank * volume, data, (int)volume, MPI_BYTE, MPI_STATUS_IGNORE);
    lab_close_file(&file);
}

int main(int argc, char **argv)
{
    lab_init_lesson(argc, argv);
    MPI_Info hints; // all data goes through one rank, the aggregator
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_write", "enable");
    MPI_Info_set(hints, "cb_nodes", "1");

    lab_begin();
    write_cells_independently();
    lab_end("interleaved cells, independent");

    lab_begin();
    write_cells_collectively(hints);
    lab_end("interleaved cells, collective");

    lab_begin();
    write_block_independently();
    lab_end("long blocks, independent");

    lab_begin();
    write_block_collectively(hints);
    lab_end("long blocks, collective");
    MPI_Info_free(&hints);
    return lab_finalize_lesson();
}
