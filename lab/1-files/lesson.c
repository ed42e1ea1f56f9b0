// Lesson 1: a shared file against a file for each process.
#include "lab.h"

enum { CHECKPOINT_COUNT = 8 };

static void write_shared_file(int checkpoint, int size)
{
    char name[64];
    snprintf(name, sizeof name, "shared.%d", checkpoint);
    MPI_File file = lab_open_file(MPI_COMM_WORLD, name, MPI_INFO_NULL);
    MPI_File_write_at(file, (MPI_Offset)rank * size, data + (long)checkpoint * size, size, MPI_BYTE, MPI_STATUS_IGNORE);
    lab_close_file(&file);
}

static void write_per_process_file(int checkpoint, int size)
{
    char name[64];
    snprintf(name, sizeof name, "own.%d.rank%d", checkpoint, rank);
    MPI_File file = lab_open_file(MPI_COMM_SELF, name, MPI_INFO_NULL);
    MPI_File_write_at(file, 0, data + (long)checkpoint * size, size, MPI_BYTE, MPI_STATUS_IGNORE);
    lab_close_file(&file);
}

int main(int argc, char **argv)
{
    lab_init_lesson(argc, argv);
    int size = (int)(volume / CHECKPOINT_COUNT);

    lab_begin();
    for (int checkpoint = 0; checkpoint < CHECKPOINT_COUNT; checkpoint++)
        write_shared_file(checkpoint, size);
    lab_end("one shared file");

    lab_begin();
    for (int checkpoint = 0; checkpoint < CHECKPOINT_COUNT; checkpoint++)
        write_per_process_file(checkpoint, size);
    lab_end("a file for each process");
    return lab_finalize_lesson();
}
