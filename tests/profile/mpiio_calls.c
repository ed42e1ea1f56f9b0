// Uses each MPI-IO call that moves data on a file named after the call, through a view that shows 100 bytes of every
// 1,000, and prints what a trace must have: "FILE OFFSET BYTES". Most reads reach the end of the file.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DISPLACEMENT = 16, PIECE_SIZE = 100, PERIOD = 1000, PIECE_COUNT = 3, TAIL_SIZE = 40 };

static char data[PIECE_COUNT * PIECE_SIZE];
static MPI_Datatype memory_type, file_type;
static MPI_File file;
static MPI_Request request;

static void check_result(int error, const char *call)
{
    if (error) {
        fprintf(stderr, "%s failed\n", call);
        exit(1);
    }
}

// Open MPI 4's own layer never completes a non-blocking read that reaches the end of the file.
static int can_read_past_end(const char *name)
{
#ifdef OPEN_MPI
    return name[0] != 'i' && !strstr(name, "begin");
#else
    return name != NULL;
#endif
}

static void open_file(const char *name)
{
    int is_shared = strstr(name, "shared") || strstr(name, "ordered"), is_read = strstr(name, "read") != NULL;
    int is_short = is_read && !is_shared && can_read_past_end(name);
    if (is_read) {
        fclose(fopen(name, "w"));
        check_result(truncate(name, DISPLACEMENT + (is_short ? 2 : 5) * PERIOD + TAIL_SIZE), "truncate");
    }
    printf("%s %d %d\n", strncmp(name, "ufs:", 4) ? name : name + 4, is_shared ? -1 : DISPLACEMENT + PERIOD,
           is_short ? PIECE_SIZE + TAIL_SIZE : PIECE_COUNT * PIECE_SIZE);
    check_result(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), name);
    check_result(MPI_File_set_view(file, DISPLACEMENT, MPI_INT, file_type, "native", MPI_INFO_NULL), name);
    check_result(MPI_File_seek(file, PIECE_SIZE / sizeof(int), MPI_SEEK_SET), name);
}

#define BUFFER data, 1, memory_type
#define OFFSET (MPI_Offset)(PIECE_SIZE / sizeof(int))
#define WAIT MPI_Wait(&request, MPI_STATUS_IGNORE)
#define END(name) MPI_File_##name##_end(file, data, MPI_STATUS_IGNORE)

#define USE_CALL(name, completion, ...) \
    open_file(#name);                   \
    check_result(MPI_File_##name(file, __VA_ARGS__) || completion || MPI_File_close(&file), #name)

#define USE_CALLS(verb, suffix)                                                \
    USE_CALL(verb##suffix, 0, BUFFER, MPI_STATUS_IGNORE);                      \
    USE_CALL(verb##_all##suffix, 0, BUFFER, MPI_STATUS_IGNORE);                \
    USE_CALL(verb##_at##suffix, 0, OFFSET, BUFFER, MPI_STATUS_IGNORE);         \
    USE_CALL(verb##_at_all##suffix, 0, OFFSET, BUFFER, MPI_STATUS_IGNORE);     \
    USE_CALL(verb##_shared##suffix, 0, BUFFER, MPI_STATUS_IGNORE);             \
    USE_CALL(verb##_ordered##suffix, 0, BUFFER, MPI_STATUS_IGNORE);            \
    USE_CALL(i##verb##suffix, WAIT, BUFFER, &request);                         \
    USE_CALL(i##verb##_all##suffix, WAIT, BUFFER, &request);                   \
    USE_CALL(i##verb##_at##suffix, WAIT, OFFSET, BUFFER, &request);            \
    USE_CALL(i##verb##_at_all##suffix, WAIT, OFFSET, BUFFER, &request);        \
    USE_CALL(i##verb##_shared##suffix, WAIT, BUFFER, &request);                \
    USE_CALL(verb##_all_begin##suffix, END(verb##_all), BUFFER);               \
    USE_CALL(verb##_at_all_begin##suffix, END(verb##_at_all), OFFSET, BUFFER); \
    USE_CALL(verb##_ordered_begin##suffix, END(verb##_ordered), BUFFER)

// The argument is the name of one more file to write.
int main(int argc, char **argv)
{
    MPI_Datatype piece;
    MPI_Init(&argc, &argv);
    MPI_Type_contiguous(sizeof data / sizeof(int), MPI_INT, &memory_type);
    MPI_Type_commit(&memory_type);
    MPI_Type_contiguous(PIECE_SIZE / sizeof(int), MPI_INT, &piece);
    MPI_Type_create_resized(piece, 0, PERIOD, &file_type);
    MPI_Type_commit(&file_type);
    USE_CALLS(read, );
    USE_CALLS(write, );
#if MPI_VERSION >= 4
    USE_CALLS(read, _c);
    USE_CALLS(write, _c);
#endif
    open_file(argv[1]);
    check_result(MPI_File_write(file, BUFFER, MPI_STATUS_IGNORE) || MPI_File_close(&file), argv[1]);
    MPI_Type_free(&memory_type);
    MPI_Type_free(&file_type);
    MPI_Type_free(&piece);
    return MPI_Finalize();
}
