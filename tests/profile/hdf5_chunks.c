// hdf5_chunks write ROWS COLUMNS: writes a cube in chunks of 1 x ROWS x COLUMNS, compressed if ROWS is 128.
// hdf5_chunks slices COUNT [CACHE_SLOTS CACHE_BYTES]: reads COUNT slices that each cross all chunks.
// hdf5_chunks update COUNT: writes such slices.
// hdf5_chunks planes COUNT: reads COUNT planes, and then the first and the last in one sparse selection.
#include <hdf5.h>
#include <stdlib.h>
#include <string.h>

enum { PLANE_COUNT = 64, EDGE = 128 };

static float values[PLANE_COUNT * EDGE * EDGE];
static int is_update;

static int write_cube(hsize_t rows, hsize_t columns)
{
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        values[i] = (float)(i * i % 1009);
    hid_t file = H5Fcreate("cube.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT), plist = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(plist, 3, (hsize_t[]){1, rows, columns});
    if (rows == EDGE) {
        H5Pset_shuffle(plist);
        H5Pset_deflate(plist, 1);
    }
    hid_t space = H5Screate_simple(3, (hsize_t[]){PLANE_COUNT, EDGE, EDGE}, NULL);
    hid_t dataset = H5Dcreate2(file, "x", H5T_NATIVE_FLOAT, space, H5P_DEFAULT, plist, H5P_DEFAULT);
    return H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0 || H5Dclose(dataset) < 0;
}

static int transfer_selection(hid_t dataset, const hsize_t *start, const hsize_t *stride, const hsize_t *count)
{
    hid_t space = H5Dget_space(dataset), memory = H5Screate_simple(3, count, NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, stride, count, NULL);
    int failed = is_update ? H5Dwrite(dataset, H5T_NATIVE_FLOAT, memory, space, H5P_DEFAULT, values) < 0
                           : H5Dread(dataset, H5T_NATIVE_FLOAT, memory, space, H5P_DEFAULT, values) < 0;
    return failed || H5Sclose(space) < 0 || H5Sclose(memory) < 0;
}

int main(int argc, char **argv)
{
    hsize_t count = strtoul(argv[2], NULL, 10);
    if (!strcmp(argv[1], "write"))
        return write_cube(count, strtoul(argv[3], NULL, 10));
    is_update = !strcmp(argv[1], "update");
    hid_t plist = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(plist, argc > 3 ? strtoul(argv[3], NULL, 10) : 521,
                       argc > 4 ? strtoul(argv[4], NULL, 10) : 1 << 20, 0.75);
    hid_t dataset = H5Dopen2(H5Fopen("cube.h5", H5F_ACC_RDWR, H5P_DEFAULT), "x", plist);
    int failed = 0, selects_slices = strcmp(argv[1], "planes") != 0;
    for (hsize_t i = 0; i < count; i++)
        failed |= selects_slices
                      ? transfer_selection(dataset, (hsize_t[]){0, i, 0}, NULL, (hsize_t[]){PLANE_COUNT, 1, EDGE})
                      : transfer_selection(dataset, (hsize_t[]){i, 0, 0}, NULL, (hsize_t[]){1, EDGE, EDGE});
    return failed ||
           (!selects_slices && transfer_selection(dataset, (hsize_t[]){0, 0, 0}, (hsize_t[]){PLANE_COUNT - 1, 1, 1},
                                                  (hsize_t[]){2, EDGE, EDGE}));
}
