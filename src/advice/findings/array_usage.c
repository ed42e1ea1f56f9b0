#include "advice/findings/array_usage.h"

#include "advice/findings/streams.h"
#include "base/string_map.h"
#include "base/text.h"

#include <math.h>

struct usage_list {
    const struct profile *profile;
    size_t count;
    struct array_usage *items;
};

static struct array_usage *add_usage(struct usage_list *list, struct profile_array array,
                                     enum profile_direction direction)
{
    struct array_usage *usage = APPEND(list->items, list->count);
    array.direction = direction;
    *usage = (struct array_usage){array, 1, .start_ns = INFINITY};
    return usage;
}

static double get_counter(const struct profile_record *record, enum profile_counter counter)
{
    return (double)record_get_counter_or_zero(record, counter);
}

static void extend_interval(struct array_usage *usage, const struct profile_record *record)
{
    usage->start_ns = fmin(usage->start_ns, get_counter(record, COUNTER_FIRST_READ_NS + usage->array.direction));
    usage->end_ns = fmax(usage->end_ns, get_counter(record, COUNTER_LAST_READ_NS + usage->array.direction));
}

#define for_each_file_record(profile, file, name)                                                        \
    for (const struct profile_record *(name) = (profile)->records + (profile)->files[file].first_record, \
                                     *end_ = (name) + (profile)->files[file].record_count;               \
         (name) < end_; (name)++)

static void add_dataset_usage(struct usage_list *list, const struct profile_array *array)
{
    constexpr int MIN_DATASET_NS = 100000; // which spares the search of the records for most of many small datasets
    const struct array_counters *counters = &array->counters;
    const struct array_layout *layout = &array->layout;
    if (counters->ns < MIN_DATASET_NS)
        return;
    struct array_usage *usage = add_usage(list, *array, array->direction);
    *APPEND(usage->files, usage->file_count) = array->file;
    usage->requested_bytes = (double)counters->requested_bytes;
    usage->call_count = (double)counters->call_count;
    usage->open_count = (double)counters->open_count;
    usage->max_seconds = (double)counters->ns / NS_PER_S;
    usage->chunk_count = (double)counters->selected_chunk_count;
    usage->stored_bytes =
        fmax((double)counters->stored_bytes, array->direction == DIRECTION_READ ? 0 : usage->requested_bytes);
    usage->processed_bytes = array_get_decompressed_bytes(array) ?: usage->stored_bytes;
    double distinct_bytes = *layout->chunk_shape
                                ? (double)counters->distinct_chunk_count * array_get_chunk_bytes(layout)
                                : array_get_total_bytes(layout);
    usage->distinct_bytes = fmin(distinct_bytes, usage->processed_bytes);
    for_each_file_record(list->profile, array->file, record) if (text_equals(record->object, array->name) &&
                                                                 get_counter(record, COUNTER_READS + array->direction) >
                                                                     0) extend_interval(usage, record);
}

// Adds the system calls on `file`. Their extent stands for its size.
static void add_file_transfers(const struct profile *profile, struct array_usage *usage, uint32_t file)
{
    enum profile_direction direction = usage->array.direction;
    double bytes = 0, written_bytes = 0, extent = 0, process_count = 0;
    uint32_t last_process = NO_INDEX;
    for_each_file_record(profile, file, record)
    {
        double record_bytes = get_counter(record, COUNTER_BYTES_READ + direction);
        written_bytes += layer_is_kernel_level(record->layer) ? get_counter(record, COUNTER_BYTES_WRITTEN) : 0;
        if (!layer_is_kernel_level(record->layer) || record_bytes == 0)
            continue;
        bytes += record_bytes;
        extent = fmax(extent, get_counter(record, COUNTER_READ_EXTENT + direction));
        process_count += record->process != last_process ? record->process_count : 0;
        last_process = record->process;
        extend_interval(usage, record);
    }
    *APPEND(usage->files, usage->file_count) = file;
    extent = extent ?: bytes;
    usage->stored_bytes += bytes;
    usage->processed_bytes += bytes;
    usage->distinct_bytes += fmin(bytes, extent * process_count);
    usage->chunk_count += bytes / fmax(extent, 1);
    usage->is_rewritten |= direction == DIRECTION_READ && bytes > 0 && written_bytes > bytes / 2;
}

static void add_parquet_usages(struct usage_list *list, const struct profile_array *array)
{
    for (enum profile_direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        struct array_usage *usage = add_usage(list, *array, direction);
        add_file_transfers(list->profile, usage, array->file);
        if (usage->stored_bytes < 2 * usage->distinct_bytes) // the footer is read twice
            usage->chunk_count = usage->chunk_count * usage->distinct_bytes / usage->stored_bytes;
        usage->chunk_count *= array_count_chunks(&array->layout);
    }
}

// Returns the index in `directories` of the nearest ancestor of `path`, or -1.
static ptrdiff_t find_ancestor(const struct string_map *directories, const char *path)
{
    AUTO_FREE char *ancestor = xstrdup(path);
    ptrdiff_t index = -1;
    for (char *slash; index < 0 && (slash = strrchr(ancestor, '/'));) {
        *slash = '\0';
        index = string_map_find_key(directories, ancestor);
    }
    return index;
}

// Every file below the directory of an array is a chunk or a shard, unless its name is that of metadata.
static void add_zarr_usages(struct usage_list *list)
{
    const struct profile *profile = list->profile;
    size_t first = list->count;
    AUTO_STRING_MAP(directories);
    for (const struct profile_array *array = profile->arrays; array < profile->arrays + profile->array_count; array++) {
        if (array->layout.format != ARRAY_ZARR ||
            !string_map_add_new_key(&directories, file_get_parent_directory(&profile->files[array->file])))
            continue;
        add_usage(list, *array, DIRECTION_READ);
        add_usage(list, *array, DIRECTION_WRITE);
    }
    for (uint32_t file = 0; list->count > first && file < profile->file_count; file++) {
        const char *path = profile->files[file].path, *name = basename(path);
        ptrdiff_t index = *name == '.' || !strncmp(name, "zarr.", 5) ? -1 : find_ancestor(&directories, path);
        for (int direction = 0; index >= 0 && direction < DIRECTION_COUNT; direction++)
            add_file_transfers(profile, &list->items[first + DIRECTION_COUNT * index + direction], file);
    }
    for (size_t i = first; i < list->count; i++) {
        struct array_usage *usage = &list->items[i];
        const struct array_layout *layout = &usage->array.layout;
        if (*layout->filters) // sharded: assumes that the shards were transferred whole
            usage->chunk_count = usage->stored_bytes / array_get_chunk_bytes(layout);
    }
}

// The calls of an HDF5 that is linked statically are not recorded, but it is on the stacks of the samples.
static void add_unrecorded_hdf5_usages(struct usage_list *list)
{
    const struct profile *profile = list->profile;
    AUTO_STRING_MAP(paths);
    for (const struct profile_sample *sample = profile->samples; sample < profile->samples + profile->sample_count;
         sample++)
        if (sample->path && sample->library == LIBRARY_HDF5)
            string_map_add_key(&paths, sample->path);
    for (uint32_t file = 0; file < profile->file_count; file++) {
        const char *path = profile->files[file].path, *suffix = strrchr(path, '.');
        bool is_unrecorded = text_equals(suffix, ".h5") || text_equals(suffix, ".hdf5") || text_equals(suffix, ".nc") ||
                             string_map_find_key(&paths, path) >= 0;
        for_each_file_record(profile, file, record) is_unrecorded &= record->layer != LAYER_HDF5;
        if (is_unrecorded)
            add_file_transfers(profile, add_usage(list, (struct profile_array){file}, DIRECTION_READ), file);
    }
}

struct array_usage *array_usages_scan_profile(const struct profile *profile, size_t *count)
{
    struct usage_list list = {profile};
    for (size_t i = 0; i < profile->array_count; i++)
        if (profile->arrays[i].layout.format == ARRAY_HDF5)
            add_dataset_usage(&list, &profile->arrays[i]);
        else if (profile->arrays[i].layout.format == ARRAY_PARQUET)
            add_parquet_usages(&list, &profile->arrays[i]);
    add_zarr_usages(&list);
    if (profile->sample_count)
        add_unrecorded_hdf5_usages(&list);
    *count = list.count;
    return list.items;
}
