// Uses each HDF5 call that moves data on an object of its own, and prints what a profile must have for that object:
// "FILE NAME READS BYTES_READ WRITES BYTES_WRITTEN". Also built as a library, for a process with two copies of HDF5.
#include <hdf5.h>
#include <hdf5_hl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ELEMENT_COUNT = 100, CHUNK_LENGTH = 25, SIZE = ELEMENT_COUNT * sizeof(int), CHUNK_SIZE = SIZE / 4 };

#define CHECK(call) check_result(call, #call)
#define WHOLE_DATASET H5S_ALL, H5S_ALL, H5P_DEFAULT

static int data[ELEMENT_COUNT];
static const char *path_prefix, *path;
static hid_t file;

static hid_t check_result(hid_t result, const char *call)
{
    if (result < 0) {
        fprintf(stderr, "%s failed\n", call);
        exit(1);
    }
    return result;
}

static void print_expected(const char *name, int reads, int bytes_read, int writes, int bytes_written)
{
    printf("%s%s %s %d %d %d %d\n", path_prefix, path, name, reads, bytes_read, writes, bytes_written);
}

static hid_t create_space(hsize_t length)
{
    return H5Screate_simple(1, &length, (hsize_t[]){H5S_UNLIMITED});
}

// The dataset is anonymous if `name` is null.
static hid_t create_dataset(const char *name, hid_t type, hsize_t length)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, (hsize_t[]){CHUNK_LENGTH});
    return CHECK(name ? H5Dcreate2(file, name, type, create_space(length), H5P_DEFAULT, creation, H5P_DEFAULT)
                      : H5Dcreate_anon(file, type, create_space(length), creation, H5P_DEFAULT));
}

static hid_t create_integers(const char *name)
{
    return create_dataset(name, H5T_NATIVE_INT, ELEMENT_COUNT);
}

static hid_t write_integers(hid_t dataset)
{
    CHECK(H5Dwrite(dataset, H5T_NATIVE_INT, WHOLE_DATASET, data));
    return dataset;
}

static void read_and_close(hid_t dataset)
{
    CHECK(H5Dread(dataset, H5T_NATIVE_INT, WHOLE_DATASET, data));
    CHECK(H5Idec_ref(dataset));
}

static void use_anonymous_datasets(void)
{
    hid_t first = write_integers(create_integers(NULL)), second = write_integers(create_integers(NULL));
    CHECK(H5Olink(second, file, "linked", H5P_DEFAULT, H5P_DEFAULT));
    read_and_close(second);
    CHECK(H5Dclose(first));
    print_expected("/linked", 1, SIZE, 1, SIZE);
    print_expected("(anonymous)", 0, 0, 1, SIZE);
}

static void use_object_opens(void)
{
    CHECK(H5Dclose(write_integers(create_integers("opened"))));
    hobj_ref_t reference;
    CHECK(H5Rcreate(&reference, file, "opened", H5R_OBJECT, -1));
    read_and_close(H5Dopen1(file, "opened"));
    read_and_close(H5Dopen2(file, "opened", H5P_DEFAULT));
    read_and_close(H5Oopen(file, "opened", H5P_DEFAULT));
    read_and_close(H5Oopen_by_idx(file, ".", H5_INDEX_NAME, H5_ITER_DEC, 0, H5P_DEFAULT));
    read_and_close(H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &reference));
    read_and_close(H5Rdereference1(file, H5R_OBJECT, &reference));
    read_and_close(H5Oopen_by_addr(file, reference));
    int read_count = 7;
#if H5_VERSION_GE(1, 14, 0)
    H5O_info2_t info;
    H5R_ref_t opaque_reference;
    CHECK(H5Oget_info_by_name3(file, "opened", &info, H5O_INFO_BASIC, H5P_DEFAULT));
    CHECK(H5Rcreate_object(file, "opened", H5P_DEFAULT, &opaque_reference));
    read_and_close(H5Oopen_by_token(file, info.token));
    read_and_close(H5Ropen_object(&opaque_reference, H5P_DEFAULT, H5P_DEFAULT));
    read_and_close(H5Ropen_object_async(&opaque_reference, H5P_DEFAULT, H5P_DEFAULT, H5ES_NONE));
    CHECK(H5Rdestroy(&opaque_reference));
    read_count += 3;
#endif
    print_expected("/opened", read_count, read_count * SIZE, 1, SIZE);

    CHECK(H5Ocopy(file, "opened", file, "copy", H5P_DEFAULT, H5P_DEFAULT));
    read_and_close(H5Dopen2(file, "copy", H5P_DEFAULT));
    print_expected("/copy", 1, SIZE, 0, 0);
}

static void use_chunk_calls(void)
{
    hid_t dataset = create_integers("chunks");
    hsize_t offset = CHUNK_LENGTH;
    uint32_t filters;
    CHECK(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, &offset, CHUNK_SIZE, data));
    CHECK(H5DOwrite_chunk(dataset, H5P_DEFAULT, 0, &offset, CHUNK_SIZE, data));
    CHECK(H5DOread_chunk(dataset, H5P_DEFAULT, &offset, &filters, data));
#if H5_VERSION_GE(2, 0, 0)
    size_t size = 0;
    CHECK(H5Dread_chunk1(dataset, H5P_DEFAULT, &offset, &filters, data));
    CHECK(H5Dread_chunk2(dataset, H5P_DEFAULT, &offset, &filters, NULL, &size));
    CHECK(H5Dread_chunk2(dataset, H5P_DEFAULT, &offset, &filters, data, &size));
    print_expected("/chunks", 3, 3 * CHUNK_SIZE, 2, 2 * CHUNK_SIZE);
#else
    CHECK(H5Dread_chunk(dataset, H5P_DEFAULT, &offset, &filters, data));
    print_expected("/chunks", 2, 2 * CHUNK_SIZE, 2, 2 * CHUNK_SIZE);
#endif
    dataset = create_integers("appended");
    CHECK(H5DOappend(dataset, H5P_DEFAULT, 0, 10, H5T_NATIVE_INT, data));
    CHECK(H5Dextend(dataset, (hsize_t[]){2 * ELEMENT_COUNT}));
    CHECK(H5Dflush(dataset));
    CHECK(H5Oflush(dataset));
    print_expected("/appended", 0, 0, 1, 10 * sizeof(int));
}

static hid_t create_string_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    return type;
}

static void use_variable_length_strings(void)
{
    const char *strings[] = {"a", "four", NULL, "sixsix"}, *results[4] = {(char *)1, NULL, (char *)1, NULL};
    hid_t type = create_string_type(), dataset = create_dataset("strings", type, 4), space = create_space(4);
    CHECK(H5Dwrite(dataset, type, WHOLE_DATASET, strings));
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){1}, (hsize_t[]){2}, (hsize_t[]){2}, NULL);
    CHECK(H5Dread(dataset, type, H5S_ALL, space, H5P_DEFAULT, results));
    CHECK(H5Dvlen_get_buf_size(dataset, type, space, (hsize_t[]){0}));
    print_expected("/strings", 1, 10, 1, 11);

    hid_t attribute = CHECK(H5Acreate2(dataset, "title", type, H5Screate(H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT));
    CHECK(H5Awrite(attribute, type, &strings[1]));
    CHECK(H5Aread(attribute, type, results));
    print_expected("/strings@title", 1, 4, 1, 4);
}

static void use_nested_variable_length_types(void)
{
    struct record {
        double time;
        hvl_t samples;
        const char *names[2], *absent;
    } record = {0, {ELEMENT_COUNT, data}, {"ab", "cde"}, (char *)1};
    hid_t type = H5Tcreate(H5T_COMPOUND, sizeof record);
    H5Tinsert(type, "time", offsetof(struct record, time), H5T_NATIVE_DOUBLE);
    H5Tinsert(type, "samples", offsetof(struct record, samples), H5Tvlen_create(H5T_NATIVE_INT));
    H5Tinsert(type, "names", offsetof(struct record, names), H5Tarray_create2(create_string_type(), 1, (hsize_t[]){2}));
    hid_t dataset = create_dataset("records", type, 1), wider_type = H5Tcopy(type);
    H5Tinsert(wider_type, "absent", offsetof(struct record, absent), create_string_type());
    CHECK(H5Dwrite(dataset, type, WHOLE_DATASET, &record));
    CHECK(H5Dread(dataset, wider_type, WHOLE_DATASET, &record));
    int size = sizeof record.time + SIZE + strlen("abcde") + sizeof record.absent;
    print_expected("/records", 1, size, 1, size);
}

#if H5_VERSION_GE(1, 14, 0)
static void use_multi_dataset_calls(hid_t events)
{
    hid_t datasets[] = {create_integers("multi1"), create_dataset("multi2", H5T_NATIVE_INT, 10)};
    hid_t types[] = {H5T_NATIVE_INT, H5T_NATIVE_SHORT}, memory_spaces[] = {H5S_ALL, H5S_BLOCK}, spaces[2] = {H5S_ALL};
    void *buffers[] = {data, data};
    CHECK(H5Dwrite_multi(2, datasets, types, memory_spaces, spaces, H5P_DEFAULT, (const void **)buffers));
    CHECK(H5Dread_multi(2, datasets, types, memory_spaces, spaces, H5P_DEFAULT, buffers));
    CHECK(H5Dwrite_multi_async(2, datasets, types, memory_spaces, spaces, H5P_DEFAULT, (const void **)buffers, events));
    CHECK(H5Dread_multi_async(2, datasets, types, memory_spaces, spaces, H5P_DEFAULT, buffers, events));
    print_expected("/multi1", 2, 2 * SIZE, 2, 2 * SIZE);
    print_expected("/multi2", 2, 40, 2, 40);
}

static void use_asynchronous_calls(hid_t events)
{
    path = "async.h5";
    hid_t other = CHECK(H5Fcreate_async(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT, events));
    hid_t space = H5Screate_simple(1, (hsize_t[]){ELEMENT_COUNT}, NULL), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, (hsize_t[]){CHUNK_LENGTH});
    hid_t dataset = H5Dcreate_async(other, "d", H5T_NATIVE_INT, space, H5P_DEFAULT, creation, H5P_DEFAULT, events);
    CHECK(H5Dset_extent_async(dataset, (hsize_t[]){ELEMENT_COUNT}, events));
    CHECK(H5Dwrite_async(dataset, H5T_NATIVE_INT, WHOLE_DATASET, data, events));
    hid_t attribute = H5Acreate2(other, "a", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT);
    CHECK(H5Awrite_async(attribute, H5T_NATIVE_INT, data, events));
    CHECK(H5Aread_async(attribute, H5T_NATIVE_INT, data, events));
    CHECK(H5Aclose(attribute));
    CHECK(H5Ocopy_async(other, "d", other, "e", H5P_DEFAULT, H5P_DEFAULT, events));
    CHECK(H5Oflush_async(dataset, events));
    CHECK(H5Dclose_async(dataset, events));
    CHECK(H5Fflush_async(other, H5F_SCOPE_LOCAL, events));
    CHECK(H5Fclose_async(other, events));

    other = CHECK(H5Fopen_async(path, H5F_ACC_RDONLY, H5P_DEFAULT, events));
    dataset = H5Dopen_async(other, "d", H5P_DEFAULT, events);
    CHECK(H5Dread_async(dataset, H5T_NATIVE_INT, WHOLE_DATASET, data, events));
    CHECK(H5Oclose_async(dataset, events));
    read_and_close(H5Oopen_async(other, "d", H5P_DEFAULT, events));
    read_and_close(H5Oopen_by_idx_async(other, ".", H5_INDEX_NAME, H5_ITER_INC, 0, H5P_DEFAULT, events));
    print_expected("/d", 3, 3 * SIZE, 1, SIZE);
    print_expected("/@a", 1, SIZE, 1, SIZE);
}
#endif

// Two open files have the same relative name, and neither is in the working directory when its dataset is created.
static void use_files_after_chdir(void)
{
    hid_t files[2];
    const char *directories[] = {"first", "second"}, *paths[] = {"first/same.h5", "second/same.h5"};
    for (int i = 0; i < 2; i++) {
        mkdir(directories[i], 0700);
        CHECK(chdir(directories[i]));
        files[i] = CHECK(H5Fcreate("same.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
        CHECK(chdir(".."));
    }
    for (int i = 0; i < 2; i++) {
        file = H5Gopen2(files[i], "/", H5P_DEFAULT);
        path = paths[i];
        CHECK(H5Dclose(write_integers(create_dataset("d", H5T_NATIVE_INT, 1 + i))));
        print_expected("/d", 0, 0, 1, (1 + i) * sizeof(int));
    }
}

// After H5close(), the library issues the same identifiers again.
static void use_reused_identifiers(void)
{
    const char *paths[] = {"before.h5", "after.h5"};
    for (int i = 0; i < 2; i++) {
        CHECK(H5close());
        file = CHECK(H5Fcreate(path = paths[i], H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
        write_integers(create_integers("d"));
        print_expected("/d", 0, 0, 1, SIZE);
    }
}

// `prefix` is printed before each file's name.
int use_all_calls(const char *prefix)
{
    path_prefix = prefix;
    file = CHECK(H5Fcreate(path = "out.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    use_anonymous_datasets();
    use_object_opens();
    use_chunk_calls();
    use_variable_length_strings();
    use_nested_variable_length_types();
    CHECK(H5Fflush(file, H5F_SCOPE_LOCAL));
    size_t image_size = CHECK(H5Fget_file_image(file, NULL, 0));
    CHECK(H5Fget_file_image(file, malloc(image_size), image_size));
#if H5_VERSION_GE(1, 14, 0)
    hid_t events = H5EScreate();
    use_multi_dataset_calls(events);
    use_asynchronous_calls(events);
#endif
    use_files_after_chdir();
    use_reused_identifiers();
    return fflush(stdout);
}

int main(void)
{
    return use_all_calls("");
}
