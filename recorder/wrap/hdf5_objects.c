// Maps HDF5 identifiers to the recorder's files and datasets.
#include "wrap/hdf5_query.h"

#include "base/random.h"

#include <string.h>

#define ANONYMOUS_NAME "(anonymous)"

constexpr int CACHE_SLOT_COUNT = 1 << 14;
constexpr int MAX_NAME_SIZE = 2048;
constexpr int ANONYMOUS_NAME_CAPACITY = 256;
constexpr int MIN_SEARCH_NS = 100000;
constexpr int SEARCH_BUDGET_NS = 250000000; // plus 1% of the elapsed time
constexpr uintptr_t NAME_IS_AMBIGUOUS = 1;

// Direct-mapped, since identifiers are also closed by calls that are not wrapped. `check` is the key XOR `value`, so
// a slot that two threads wrote at once matches no key.
struct object_cache {
    struct {
        uint64_t check;
        uintptr_t value;
    } slots[CACHE_SLOT_COUNT];
};

// `files_by_name` has the names that were passed to H5Fopen(), which may be relative to an earlier working directory.
static struct object_cache objects_by_id, files_by_id, files_by_name;
static uint32_t identifier_generation;

static uintptr_t get_cached_value(const struct object_cache *cache, uint64_t key)
{
    auto slot = &cache->slots[key % CACHE_SLOT_COUNT];
    uintptr_t value = __atomic_load_n(&slot->value, __ATOMIC_ACQUIRE);
    return (__atomic_load_n(&slot->check, __ATOMIC_RELAXED) ^ value) == key ? value : 0;
}

static void put_cached_value(struct object_cache *cache, uint64_t key, uintptr_t value)
{
    auto slot = &cache->slots[key % CACHE_SLOT_COUNT];
    __atomic_store_n(&slot->check, key ^ value, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->value, value, __ATOMIC_RELEASE);
}

// Consecutive identifiers get consecutive slots. The type, in the top byte, selects the first of them.
static uint64_t make_id_key(const void *library, hid_t id)
{
    uint64_t generation = __atomic_load_n(&identifier_generation, __ATOMIC_RELAXED);
    return random_mix_bits((uintptr_t)library ^ generation << 48 ^ (uint64_t)id >> 56) + id;
}

static uint64_t make_name_key(const void *library, const char *name)
{
    uint64_t key = (uintptr_t)library;
    for (; *name; name++)
        key = random_mix_bits(key + (unsigned char)*name);
    return key;
}

void hdf5_invalidate_identifiers()
{
    __atomic_fetch_add(&identifier_generation, 1, __ATOMIC_RELAXED);
}

struct recorder_file *hdf5_register_file(const void *library, hid_t id, const char *path)
{
    struct recorder_file *file = path ? call_intern_library_file(path, nullptr) : nullptr;
    if (file && id >= 0) {
        uint64_t key = make_name_key(library, path);
        uintptr_t previous = get_cached_value(&files_by_name, key), value = (uintptr_t)file;
        put_cached_value(&files_by_name, key, previous && previous != value ? value | NAME_IS_AMBIGUOUS : value);
        put_cached_value(&files_by_id, make_id_key(library, id), value);
        put_cached_value(&objects_by_id, make_id_key(library, id), value);
    }
    return file;
}

static struct recorder_file *find_containing_file(const void *library, hid_t id)
{
    uintptr_t value = get_cached_value(&files_by_id, make_id_key(library, id));
    if (value)
        return (struct recorder_file *)value;
    char path[PATH_MAX];
    if (HDF5_FUNCTION(ssize_t, H5Fget_name, library, hid_t, char *, size_t)(id, path, sizeof path) <= 0)
        return nullptr;
    value = get_cached_value(&files_by_name, make_name_key(library, path));
    if (value & NAME_IS_AMBIGUOUS) {
        hid_t file_id = HDF5_FUNCTION(hid_t, H5Iget_file_id, library, hid_t)(id);
        value = get_cached_value(&files_by_id, make_id_key(library, file_id)) ?: value & ~NAME_IS_AMBIGUOUS;
        if (file_id > 0)
            HDF5_FUNCTION(int, H5Idec_ref, library, hid_t)(file_id);
    }
    // HDF5 itself opens the target of an external link.
    return (struct recorder_file *)value ?: call_intern_library_file(path, nullptr);
}

static struct recorder_file *intern_object(const struct recorder_file *file, const char *name)
{
    struct recorder_thread *thread = file ? thread_begin_update() : nullptr;
    if (!thread)
        return nullptr;
    struct recorder_file *object = file_intern_dataset(thread, file, name);
    thread_end_update(thread);
    return object;
}

// Returns the length, which is 0 for an anonymous object.
// Searches have a time budget, since one for each object would take quadratic time.
static size_t get_object_name(const void *library, hid_t id, enum hdf5_naming naming, char name[MAX_NAME_SIZE])
{
    static int64_t search_ns;
    int64_t start_ns = process_get_time_ns();
    if (naming == NAMED_BY_SEARCH && __atomic_load_n(&search_ns, __ATOMIC_RELAXED) > SEARCH_BUDGET_NS + start_ns / 100)
        return stpcpy(name, "(by reference)") - name;
    *name = '\0';
    if (naming != NAMED_LATER)
        HDF5_FUNCTION(ssize_t, H5Iget_name, library, hid_t, char *, size_t)(id, name, MAX_NAME_SIZE);
    int64_t duration_ns = process_get_time_ns() - start_ns;
    if (naming == NAMED_BY_SEARCH && duration_ns >= MIN_SEARCH_NS)
        __atomic_fetch_add(&search_ns, duration_ns, __ATOMIC_RELAXED);
    return strlen(name);
}

// The dataset name in the entry of `object`. It is empty if the file has been rolled up into its directory.
static char *get_entry_name(const struct recorder_file *object)
{
    return strchr(object->entry->strings, '\0') + 1;
}

// The entry is created with a unique name as long as the capacity, and then cut, which leaves space for the final name.
static struct recorder_file *intern_anonymous_dataset(const struct recorder_file *file, uint64_t key)
{
    char name[ANONYMOUS_NAME_CAPACITY] = ANONYMOUS_NAME;
    for (size_t i = strlen(ANONYMOUS_NAME); i < sizeof name - 1; i++, key >>= 4)
        name[i] = (char)('a' + key % 16);
    struct recorder_file *dataset = intern_object(file, name);
    if (dataset && !strcmp(get_entry_name(dataset), name))
        get_entry_name(dataset)[strlen(ANONYMOUS_NAME)] = '\0';
    return dataset;
}

// Runs once for each dataset identifier, so properties of a dataset are to be queried here.
struct recorder_file *hdf5_register_dataset(const void *library, hid_t id, enum hdf5_naming naming)
{
    PRESERVE_ERRNO;
    char name[MAX_NAME_SIZE];
    uint64_t key = make_id_key(library, id);
    struct recorder_file *file = find_containing_file(library, id);
    struct recorder_file *dataset =
        get_object_name(library, id, naming, name) ? intern_object(file, name) : intern_anonymous_dataset(file, key);
    put_cached_value(&objects_by_id, key, (uintptr_t)dataset);
    return dataset;
}

static struct recorder_file *intern_attribute(const void *library, hid_t id)
{
    char name[2 * MAX_NAME_SIZE];
    char *end = stpcpy(name + get_object_name(library, id, NAMED_BY_SEARCH, name), "@");
    HDF5_FUNCTION(ssize_t, H5Aget_name, library, hid_t, size_t, char *)(id, MAX_NAME_SIZE, end);
    return intern_object(find_containing_file(library, id), name);
}

// A datatype may be transient, and then has no file.
static struct recorder_file *intern_location(const void *library, hid_t id)
{
    enum hdf5_id_type type = hdf5_get_id_type(library, id);
    if (type == HDF5_DATASET)
        return hdf5_register_dataset(library, id, NAMED_BY_SEARCH);
    bool is_in_file = type == HDF5_FILE || type == HDF5_GROUP ||
                      (type == HDF5_DATATYPE && HDF5_FUNCTION(int, H5Tcommitted, library, hid_t)(id) > 0);
    return is_in_file ? find_containing_file(library, id) : nullptr;
}

static struct recorder_file *find_or_intern_object(const void *library, hid_t id,
                                                   struct recorder_file *(*intern)(const void *, hid_t))
{
    if (!library || !call_ensure_recording())
        return nullptr;
    PRESERVE_ERRNO;
    uint64_t key = make_id_key(library, id);
    struct recorder_file *object = (struct recorder_file *)get_cached_value(&objects_by_id, key);
    if (!object && (object = intern(library, id)))
        put_cached_value(&objects_by_id, key, (uintptr_t)object);
    return object;
}

struct recorder_file *hdf5_find_object(const void *library, hid_t id)
{
    return find_or_intern_object(library, id, intern_location);
}

struct recorder_file *hdf5_find_attribute(const void *library, hid_t id)
{
    return find_or_intern_object(library, id, intern_attribute);
}

static void rename_anonymous_entry(const struct recorder_file *dataset, const char *name)
{
    if (dataset && !strcmp(get_entry_name(dataset), ANONYMOUS_NAME) && strlen(name) < ANONYMOUS_NAME_CAPACITY)
        stpcpy(get_entry_name(dataset), name);
}

void hdf5_name_linked_dataset(const void *library, hid_t id)
{
    char name[MAX_NAME_SIZE];
    struct recorder_file *dataset = hdf5_find_object(library, id);
    if (!dataset || strcmp(get_entry_name(dataset), ANONYMOUS_NAME) != 0 ||
        !get_object_name(library, id, NAMED_BY_PATH, name))
        return;
    struct recorder_thread *thread = thread_begin_update();
    if (thread) {
        rename_anonymous_entry(file_get_thread_copy(thread, dataset), name);
        thread_end_update(thread);
    }
    rename_anonymous_entry(dataset, name);
    hdf5_register_dataset(library, id, NAMED_BY_PATH);
}
