// What every lesson shares: its arguments, its data, and a timer around MPI-IO.
//
// Without iohop: mpicc -g lesson.c -o lesson && mpirun -n 4 ./lesson DIRECTORY BYTES_PER_RANK
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, rank_count;
static MPI_Offset volume; // the bytes that each rank writes in each variant
static char *data;        // a buffer of `volume` bytes

static const char *lab_directory;
static char (*lab_paths)[4096]; // of the files that this variant has opened
static int lab_file_count;
static MPI_Comm lab_file_communicator;
static double lab_start_seconds, lab_sync_seconds;
static unsigned long long lab_random_state;

static inline void *lab_resize_buffer(void *memory, size_t size)
{
    memory = realloc(memory, size);
    if (!memory) {
        perror("lesson");
        exit(1);
    }
    return memory;
}

static inline unsigned long long lab_generate_random(void)
{
    lab_random_state = lab_random_state * 6364136223846793005ULL + 1442695040888963407ULL;
    return lab_random_state ^ lab_random_state >> 32;
}

static inline void lab_init_lesson(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    lab_directory = argc > 1 ? argv[1] : ".";
    volume = argc > 2 ? strtoll(argv[2], NULL, 10) : 32 << 20;
    lab_random_state = rank;
    data = lab_resize_buffer(NULL, volume);
    // Random, so that no file system can compress it.
    for (MPI_Offset i = 0; i < volume / 8; i++)
        ((unsigned long long *)data)[i] = lab_generate_random();
}

// Returns a random permutation of 0 to `count` - 1. The caller frees it.
static inline int *lab_create_permutation(int count)
{
    int *indices = lab_resize_buffer(NULL, count * sizeof *indices);
    for (int i = 0; i < count; i++) {
        int swap_index = (int)(lab_generate_random() % (i + 1));
        indices[i] = i;
        indices[i] = indices[swap_index];
        indices[swap_index] = i;
    }
    return indices;
}

// Starts the timer after a barrier of all ranks.
static inline void lab_begin(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    lab_sync_seconds = 0;
    lab_start_seconds = MPI_Wtime();
}

static inline MPI_File lab_open_file(MPI_Comm communicator, const char *name, MPI_Info hints)
{
    lab_paths = lab_resize_buffer(lab_paths, (lab_file_count + 1) * sizeof *lab_paths);
    char *path = lab_paths[lab_file_count++];
    snprintf(path, sizeof *lab_paths, "%s/%s", lab_directory, name);
    MPI_File file;
    lab_file_communicator = communicator;
    MPI_File_open(communicator, path, MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file);
    return file;
}

// Syncs and closes `file`. The sync is timed separately, since until then the data may be only in the page cache.
static inline void lab_close_file(MPI_File *file)
{
    MPI_Barrier(lab_file_communicator);
    double sync_start_seconds = MPI_Wtime();
    MPI_File_sync(*file);
    MPI_Barrier(lab_file_communicator);
    lab_sync_seconds += MPI_Wtime() - sync_start_seconds;
    MPI_File_close(file);
}

// Stops the timer, prints the slowest rank's times for the table, and removes the files.
static inline void lab_end(const char *variant)
{
    double total_seconds = MPI_Wtime() - lab_start_seconds;
    double local_seconds[2] = {total_seconds - lab_sync_seconds, total_seconds}, max_seconds[2];
    MPI_Reduce(local_seconds, max_seconds, 2, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("ranks=%d bytes=%lld cached=%.6f synced=%.6f variant=%s\n", rank_count, (long long)volume * rank_count,
               max_seconds[0], max_seconds[1], variant);
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    while (lab_file_count > 0)
        remove(lab_paths[--lab_file_count]);
}

static inline int lab_finalize_lesson(void)
{
    free(data);
    free(lab_paths);
    return MPI_Finalize();
}
