// Records the layout of an HDF5 dataset, and how many of its chunks the transfers select and load.
#include "wrap/hdf5_query.h"

#include "base/memory.h"

#include <string.h>

enum hdf5_layout_kind : int { LAYOUT_CONTIGUOUS = 1, LAYOUT_CHUNKED }; // H5D_layout_t

constexpr int MAX_HDF5_RANK = 32;
constexpr uint64_t MIN_BITMAP_BITS = 512;
constexpr uint64_t MAX_BITMAP_BITS = 1 << 23;
constexpr int QUERY_BUDGET_NS = 20000000; // plus 0.5% of the elapsed time
constexpr int SLOW_TRANSFER_NS = 1000000;

// Inclusive coordinates, in chunks.
struct chunk_box {
    uint64_t first[MAX_ARRAY_RANK], last[MAX_ARRAY_RANK];
};

// One thread's state for one direction of a dataset.
struct dataset_tracker {
    struct array_entry *entry; // null if the dataset is scalar, compact or virtual, or its rank is too high
    hid_t id;
    int64_t shape_margin_ns;
    struct chunk_box previous_box;
    uint64_t bit_count;
    uint8_t loaded_chunks[]; // a bitmap by the chunk's index modulo `bit_count`
};

// The identifiers are those of The HDF Group's registry of filters.
static const char *get_filter_name(int id)
{
    static const struct {
        int id;
        char name[12];
    } filters[] = {{1, "deflate"},        {2, "shuffle"}, {3, "fletcher32"}, {4, "szip"},      {5, "nbit"},
                   {6, "scaleoffset"},    {307, "bzip2"}, {32000, "lzf"},    {32001, "blosc"}, {32004, "lz4"},
                   {32008, "bitshuffle"}, {32013, "zfp"}, {32015, "zstd"},   {32026, "blosc2"}};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (filters[i].id == id)
            return filters[i].name;
    return "other";
}

static void query_filters(const void *library, hid_t creation_plist, struct array_layout *layout)
{
    auto get_filter =
        HDF5_FUNCTION(int, H5Pget_filter2, library, hid_t, unsigned, void *, void *, void *, size_t, void *, void *);
    char *end = layout->filters;
    for (int i = 0, count = HDF5_FUNCTION(int, H5Pget_nfilters, library, hid_t)(creation_plist); i < count; i++) {
        const char *name =
            get_filter_name(get_filter(creation_plist, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
        if (end + strlen(name) + sizeof "," <= layout->filters + sizeof layout->filters)
            end = stpcpy(stpcpy(end, i ? "," : ""), name);
    }
}

static void query_chunk_cache(const void *library, hid_t dataset, struct array_layout *layout)
{
    size_t slot_count = 0, bytes = 0;
    hid_t access_plist = HDF5_FUNCTION(hid_t, H5Dget_access_plist, library, hid_t)(dataset);
    if (access_plist > 0)
        HDF5_FUNCTION(int, H5Pget_chunk_cache, library, hid_t, size_t *, size_t *, double *)(access_plist, &slot_count,
                                                                                             &bytes, nullptr);
    hdf5_close_identifier(library, access_plist);
    layout->cache_slots = (int64_t)MIN(slot_count, UINT32_MAX);
    layout->cache_bytes = (int64_t)MIN(bytes, UINT64_C(1) << 50);
}

// Returns the rank of `space`, or 0 if `layout` cannot hold its shape.
static int query_shape(const void *library, hid_t space, struct array_layout *layout)
{
    int64_t shape[MAX_HDF5_RANK];
    int rank = HDF5_FUNCTION(int, H5Sget_simple_extent_dims, library, hid_t, void *, void *)(space, shape, nullptr);
    if (rank < 1 || rank > MAX_ARRAY_RANK)
        return 0;
    memcpy(layout->shape, shape, rank * sizeof *shape);
    return rank;
}

// The result's rank is 0 if the dataset is not to be tracked.
static struct array_layout query_layout(const void *library, hid_t dataset)
{
    struct array_layout layout = {ARRAY_HDF5};
    hid_t creation_plist = HDF5_FUNCTION(hid_t, H5Dget_create_plist, library, hid_t)(dataset);
    int kind = creation_plist > 0 ? HDF5_FUNCTION(int, H5Pget_layout, library, hid_t)(creation_plist) : -1;
    if (kind == LAYOUT_CONTIGUOUS || kind == LAYOUT_CHUNKED) {
        hid_t space = HDF5_FUNCTION(hid_t, H5Dget_space, library, hid_t)(dataset);
        hid_t type = HDF5_FUNCTION(hid_t, H5Dget_type, library, hid_t)(dataset);
        layout.rank = query_shape(library, space, &layout);
        layout.element_size = HDF5_FUNCTION(size_t, H5Tget_size, library, hid_t)(type);
        hdf5_close_identifier(library, space);
        hdf5_close_identifier(library, type);
    }
    if (kind == LAYOUT_CHUNKED && layout.rank) {
        HDF5_FUNCTION(int, H5Pget_chunk, library, hid_t, int, void *)(creation_plist, layout.rank, layout.chunk_shape);
        query_filters(library, creation_plist, &layout);
        query_chunk_cache(library, dataset, &layout);
    }
    hdf5_close_identifier(library, creation_plist);
    return layout;
}

static uint64_t choose_bitmap_bits(const struct array_layout *layout)
{
    uint64_t chunk_count = 1;
    for (int i = 0; i < layout->rank; i++)
        chunk_count =
            MIN(chunk_count * MIN((uint64_t)(layout->shape[i] - 1) / layout->chunk_shape[i] + 1, MAX_BITMAP_BITS),
                MAX_BITMAP_BITS);
    return MAX(chunk_count, MIN_BITMAP_BITS);
}

// A query costs as much as opening the dataset, so past a time budget only slow datasets are tracked.
static struct dataset_tracker *create_tracker(struct recorder_thread *thread, const struct recorder_file *file,
                                              const struct hdf5_dataset_call *call)
{
    static int64_t query_ns;
    int64_t start_ns = process_get_time_ns();
    if (call->ns < SLOW_TRANSFER_NS && __atomic_load_n(&query_ns, __ATOMIC_RELAXED) > QUERY_BUDGET_NS + start_ns / 200)
        return nullptr;
    struct array_layout layout = query_layout(call->library, call->dataset);
    __atomic_fetch_add(&query_ns, process_get_time_ns() - start_ns, __ATOMIC_RELAXED);

    uint64_t bit_count = *layout.chunk_shape ? choose_bitmap_bits(&layout) : 1;
    struct dataset_tracker *tracker = thread_allocate_memory(thread, sizeof *tracker + bit_count / 8 + 1);
    if (!tracker || !table_put_value(&thread->table, (uintptr_t)file, KEY_DATASET_READS - call->direction, tracker))
        return nullptr;
    tracker->bit_count = bit_count;
    if (layout.rank && (tracker->entry = log_begin_entry(&thread->log, ENTRY_DATASET, sizeof *tracker->entry))) {
        tracker->entry->file = file->number;
        tracker->entry->operation = call->direction;
        tracker->entry->layout = layout;
        log_commit_entry(&thread->log, tracker->entry);
    }
    return tracker;
}

// Returns the number of selected elements and sets their bounds, or returns 0. Updates the shape, which may have grown.
static int64_t query_selection(const struct hdf5_dataset_call *call, struct array_layout *layout,
                               struct chunk_box *bounds)
{
    const void *library = call->library;
    hid_t opened = call->file_space ? 0 : HDF5_FUNCTION(hid_t, H5Dget_space, library, hid_t)(call->dataset);
    hid_t space = opened ?: call->file_space;
    int64_t element_count = query_shape(library, space, layout) == layout->rank
                                ? HDF5_FUNCTION(int64_t, H5Sget_select_npoints, library, hid_t)(space)
                                : 0;
    auto get_bounds = HDF5_FUNCTION(int, H5Sget_select_bounds, library, hid_t, uint64_t *, uint64_t *);
    if (element_count > 0 && get_bounds(space, bounds->first, bounds->last) < 0)
        element_count = 0;
    hdf5_close_identifier(library, opened);
    return element_count;
}

// Sets the bits of the chunks of `box` whose leading coordinates give `prefix`. Returns how many were clear.
static int64_t mark_loaded_chunks(struct dataset_tracker *tracker, const struct chunk_box *box, int dimension,
                                  uint64_t prefix)
{
    const struct array_layout *layout = &tracker->entry->layout;
    if (dimension == layout->rank) {
        uint64_t bit = prefix % tracker->bit_count;
        bool is_new = !(tracker->loaded_chunks[bit / 8] & 1 << bit % 8);
        tracker->loaded_chunks[bit / 8] |= 1 << bit % 8;
        return is_new;
    }
    int64_t new_count = 0;
    prefix *= (uint64_t)(layout->shape[dimension] - 1) / layout->chunk_shape[dimension] + 1;
    for (uint64_t index = box->first[dimension]; index <= box->last[dimension]; index++)
        new_count += mark_loaded_chunks(tracker, box, dimension + 1, prefix + index);
    return new_count;
}

// HDF5 loads a chunk with one read. The reads of its index are few, and the selected chunks limit the count.
static void count_chunks(struct dataset_tracker *tracker, const struct hdf5_dataset_call *call, struct chunk_box box,
                         int64_t element_count)
{
    constexpr int MAX_MARKS_PER_LOAD = 256;
    const struct array_layout *layout = &tracker->entry->layout;
    struct array_counters *counters = &tracker->entry->counters;
    double box_count = 1;
    for (int i = 0; i < layout->rank; i++) {
        box.first[i] /= layout->chunk_shape[i];
        box.last[i] /= layout->chunk_shape[i];
        box_count *= (double)(box.last[i] - box.first[i] + 1);
    }
    int64_t selected_count = (int64_t)MIN(box_count, (double)element_count);
    counters->selected_chunk_count += selected_count;
    int64_t loaded_count = MIN(call->nested_reads.count, selected_count);
    counters->loaded_chunk_count += loaded_count;
    counters->max_selected_chunk_count = MAX(counters->max_selected_chunk_count, selected_count);
    if (counters->call_count > 1 && !memcmp(&box, &tracker->previous_box, sizeof box))
        counters->immediate_reload_count += loaded_count;
    else
        counters->distinct_chunk_count += box_count <= (double)loaded_count * MAX_MARKS_PER_LOAD
                                              ? mark_loaded_chunks(tracker, &box, 0, 0)
                                              : loaded_count;
    tracker->previous_box = box;
}

static void count_transfer(struct dataset_tracker *tracker, const struct hdf5_dataset_call *call)
{
    struct array_layout *layout = &tracker->entry->layout;
    struct array_counters *counters = &tracker->entry->counters;
    struct chunk_box bounds = {};
    int64_t element_count = query_selection(call, layout, &bounds);
    if (element_count <= 0)
        return;
    if (tracker->id != call->dataset && ++counters->open_count == 2 && *layout->chunk_shape)
        query_chunk_cache(call->library, call->dataset, layout); // netCDF reopens a dataset to resize its cache
    tracker->id = call->dataset;
    counters->call_count++;
    counters->ns += call->ns;
    counters->requested_bytes += call->bytes;
    counters->stored_bytes += call->nested_reads.bytes;
    // The majority shape by the Boyer-Moore vote, weighted by time.
    int64_t shape[MAX_ARRAY_RANK] = {};
    for (int i = 0; i < layout->rank; i++)
        shape[i] = (int64_t)(bounds.last[i] - bounds.first[i] + 1);
    tracker->shape_margin_ns += memcmp(shape, counters->selection_shape, sizeof shape) ? -call->ns : call->ns;
    if (tracker->shape_margin_ns <= 0) {
        tracker->shape_margin_ns = -tracker->shape_margin_ns;
        memcpy(counters->selection_shape, shape, sizeof shape);
    }
    if (*layout->chunk_shape)
        count_chunks(tracker, call, bounds, element_count);
}

void hdf5_record_dataset_call(struct recorder_file *file, const struct hdf5_dataset_call *call)
{
    PRESERVE_ERRNO;
    struct recorder_thread *thread = thread_begin_update();
    if (!thread)
        return;
    if ((file = file_get_thread_copy(thread, file)) && !file->entry->rolled_up) {
        struct dataset_tracker *tracker =
            table_get_value(&thread->table, (uintptr_t)file, KEY_DATASET_READS - call->direction)
                ?: create_tracker(thread, file, call);
        if (tracker && tracker->entry)
            count_transfer(tracker, call);
    }
    thread_end_update(thread);
}
