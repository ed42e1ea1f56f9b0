// Lesson 2: the same bytes in order, shuffled, and in one piece.
#include "lab.h"

enum { RECORD_SIZE = 1024 };

// Writes this rank's part of a file record by record: in the given `order`, or sequentially if it is NULL.
static void write_records(const char *name, const int *order)
{
    MPI_File file = lab_open_file(MPI_COMM_WORLD, name, MPI_INFO_NULL);
    for (int i = 0; i < volume / RECORD_SIZE; i++) {
        MPI_Offset offset = (MPI_Offset)(order ? order[i] : i) * RECORD_SIZE;
        MPI_File_write_at(file, rank * volume + offset, data + offset, RECORD_SIZE, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    lab_close_file(&file);
}

static void write_single_request(const char *name)
{
    MPI_File file = lab_open_file(MPI_COMM_WORLD, name, MPI_INFO_NULL);
    MPI_File_write_at(file, rank * volume, data, (int)volume, MPI_BYTE, MPI_STATUS_IGNORE);
    lab_close_file(&file);
}

int main(int argc, char **argv)
{
    lab_init_lesson(argc, argv);
    int *order = lab_create_permutation((int)(volume / RECORD_SIZE));

    lab_begin();
    write_records("sequential", NULL);
    lab_end("sequential records");

    lab_begin();
    write_records("random", order);
    lab_end("random records");

    lab_begin();
    write_single_request("whole");
    lab_end("one request");
    free(order);
    return lab_finalize_lesson();
}
