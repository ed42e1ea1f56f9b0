// Writes two datasets in "out", the first collectively, and then fails to open a third.
#include <hdf5.h>

int main(void)
{
    static double data[1000];
    int rank, rank_count;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), collective = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(collective, H5FD_MPIO_COLLECTIVE);
    hid_t file = H5Fcreate("out", H5F_ACC_TRUNC, H5P_DEFAULT, access);

    hsize_t per_rank = 1000, total = per_rank * rank_count, start = per_rank * rank;
    hid_t memory = H5Screate_simple(1, &per_rank, NULL), space = H5Screate_simple(1, &total, NULL);
    hid_t field = H5Dcreate2(file, "field", H5T_NATIVE_DOUBLE, space, 0, 0, 0);
    hid_t mesh = H5Dcreate2(file, "mesh", H5T_NATIVE_INT, memory, 0, 0, 0);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &per_rank, NULL);
    H5Dwrite(field, H5T_NATIVE_DOUBLE, memory, space, collective, data);
    if (rank == 0)
        H5Dwrite(mesh, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, data);

    // The program's error must still be on HDF5's stack.
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    int error_preserved = H5Dopen2(file, "missing", H5P_DEFAULT) < 0 && H5Eget_num(H5E_DEFAULT) > 0;
    H5Dclose(field);
    H5Dclose(mesh);
    H5Fclose(file);
    MPI_Finalize();
    return !error_preserved;
}
