// Lesson 3: find the slow part of a mystery program.
//
// Profile it before you read on.
#include "lab.h"

enum { PARTICLE_SIZE = 512 };

// Returns this rank's offset in `section`. The file has three sections, each with `size` bytes per rank.
static MPI_Offset get_section_offset(int section, MPI_Offset size)
{
    return ((MPI_Offset)section * rank_count + rank) * size;
}

static void save_mesh(MPI_File file, int size)
{
    MPI_File_write_at(file, get_section_offset(0, size), data, size, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void save_particles(MPI_File file, int size, const int *indices)
{
    for (int i = 0; i < size / PARTICLE_SIZE; i++) {
        MPI_Offset at = get_section_offset(1, size) + (MPI_Offset)indices[i] * PARTICLE_SIZE;
        const char *particle = data + size + (long)i * PARTICLE_SIZE;
        MPI_File_write_at(file, at, particle, PARTICLE_SIZE, MPI_BYTE, MPI_STATUS_IGNORE);
    }
}

static void save_fields(MPI_File file, int size)
{
    MPI_File_write_at(file, get_section_offset(2, size), data + 2L * size, size, MPI_BYTE, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    lab_init_lesson(argc, argv);
    int size = (int)(volume / 3 / PARTICLE_SIZE * PARTICLE_SIZE);
    int *indices = lab_create_permutation(size / PARTICLE_SIZE);

    lab_begin();
    MPI_File file = lab_open_file(MPI_COMM_WORLD, "snapshot", MPI_INFO_NULL);
    save_mesh(file, size);
    save_particles(file, size, indices);
    save_fields(file, size);
    lab_close_file(&file);
    lab_end("the snapshot");

    lab_begin();
    file = lab_open_file(MPI_COMM_WORLD, "plain", MPI_INFO_NULL);
    MPI_File_write_at(file, rank * volume, data, (int)volume, MPI_BYTE, MPI_STATUS_IGNORE);
    lab_close_file(&file);
    lab_end("as many bytes, written plainly");
    free(indices);
    return lab_finalize_lesson();
}
