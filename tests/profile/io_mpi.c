// Each rank writes four blocks of "out", each with a different MPI-IO call, and reads past the end of the file.
#include "cases.h"

#include <mpi.h>

constexpr int INTS_PER_BLOCK = 1024;
constexpr int BLOCK_BYTES = INTS_PER_BLOCK * sizeof(int);

int write_checkpoint()
{
    static int data[INTS_PER_BLOCK];
    int rank, rank_count;
    MPI_File file;
    MPI_Info info;
    MPI_Request request;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "1048576");
    assert_true(!MPI_File_open(MPI_COMM_WORLD, "out", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file));

    MPI_Offset start = (MPI_Offset)rank * 4 * BLOCK_BYTES;
    assert_true(!MPI_File_write_at(file, start, data, INTS_PER_BLOCK, MPI_INT, MPI_STATUS_IGNORE));
    assert_true(!MPI_File_write_at_all(file, start + BLOCK_BYTES, data, INTS_PER_BLOCK, MPI_INT, MPI_STATUS_IGNORE));
    assert_true(!MPI_File_iwrite_at(file, start + 2 * BLOCK_BYTES, data, INTS_PER_BLOCK, MPI_INT, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    assert_true(!MPI_File_set_view(file, start, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    assert_true(!MPI_File_seek(file, 3 * INTS_PER_BLOCK, MPI_SEEK_SET));
    assert_true(!MPI_File_write(file, data, INTS_PER_BLOCK, MPI_INT, MPI_STATUS_IGNORE));

    assert_true(!MPI_File_sync(file) && !MPI_Barrier(MPI_COMM_WORLD));
    MPI_Offset tail_offset = (MPI_Offset)(rank_count - rank) * 4 * INTS_PER_BLOCK - 10;
    assert_true(!MPI_File_read_at(file, tail_offset, data, INTS_PER_BLOCK, MPI_INT, MPI_STATUS_IGNORE));
    assert_true(!MPI_File_close(&file));
    return MPI_Finalize();
}

int main()
{
    return write_checkpoint();
}
