// What the HDF5 wrappers ask the library. Each query clears HDF5's error stack, and one with an invalid identifier
// prints it, so queries run before the real call on validated identifiers, or after its success. Avoid those that read
// an object header, such as H5Oget_info(): in parallel HDF5 that can be a collective operation.
#pragma once

#include "call.h"

typedef int64_t hid_t;

// `library` is an address in the copy of HDF5 that owns the identifiers; a process may have several copies.
#define HDF5_FIND_FUNCTION(name, library) LAZY_SYMBOL(#name, library, SCOPE_MODULE)
#define HDF5_FUNCTION(type, name, library, ...) \
    ((type (*)(__VA_ARGS__))interpose_substitute_stub(HDF5_FIND_FUNCTION(name, library)))

// The values of H5I_type_t that are the same in all versions.
enum hdf5_id_type : int { HDF5_INVALID = -1, HDF5_FILE = 1, HDF5_GROUP, HDF5_DATATYPE, HDF5_DATASPACE, HDF5_DATASET };

// H5S_BLOCK and H5S_PLIST, which take the place of a dataspace as H5S_ALL (0) does.
constexpr hid_t SPACE_BLOCK = 1;
constexpr hid_t SPACE_PLIST = 2;

// H5Iis_valid() would reject the predefined types.
static inline enum hdf5_id_type hdf5_get_id_type(const void *library, hid_t id)
{
    return library && id > 0 ? HDF5_FUNCTION(int, H5Iget_type, library, hid_t)(id) : HDF5_INVALID;
}

static inline void hdf5_close_identifier(const void *library, hid_t id)
{
    if (id > 0)
        HDF5_FUNCTION(int, H5Idec_ref, library, hid_t)(id);
}

// hdf5_objects.c: the recorder's file for an identifier. All return null on failure.

// `id` is negative if the open failed.
struct recorder_file *hdf5_register_file(const void *library, hid_t id, const char *path);

enum hdf5_naming : uint8_t {
    NAMED_BY_PATH,
    NAMED_BY_SEARCH, // HDF5 may have to traverse the file for the name, as for an object opened by reference
    NAMED_LATER,     // anonymous
};

// `id` is a dataset that has just been opened or created.
struct recorder_file *hdf5_register_dataset(const void *library, hid_t id, enum hdf5_naming naming);

// Returns the dataset if `id` is one, and otherwise the file that contains the object.
struct recorder_file *hdf5_find_object(const void *library, hid_t id);

// `id` must be a valid attribute. Its name in the profile is "OBJECT@ATTRIBUTE".
struct recorder_file *hdf5_find_attribute(const void *library, hid_t id);

// Gives an anonymous dataset the name that H5Olink() has just created, also for the calls counted before.
void hdf5_name_linked_dataset(const void *library, hid_t id);

// Call when a library is closed, since it then reuses identifiers.
void hdf5_invalidate_identifiers();

// hdf5_transfer.c: the bytes that a successful transfer moved to or from the program's memory.

struct hdf5_transfer {
    hid_t object, memory_type, memory_space, file_space;
    const void *data;
    bool is_attribute;
    bool is_async_read; // `data` may not have been filled yet
};

int64_t hdf5_get_transfer_bytes(const void *library, const struct hdf5_transfer *transfer);

// hdf5_chunks.c: the layout of a dataset, and the chunks that its transfers select and load.

// A successful, synchronous transfer.
struct hdf5_dataset_call {
    const void *library;
    hid_t dataset, file_space; // `file_space` is a dataspace or H5S_ALL
    enum spool_operation direction;
    int64_t bytes, ns;
    struct read_totals nested_reads;
};

void hdf5_record_dataset_call(struct recorder_file *file, const struct hdf5_dataset_call *call);
