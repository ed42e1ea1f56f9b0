#include "profile/arrays.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

constexpr double MAX_ARRAY_QUANTITY = 0x1p58;

static bool are_values_in_range(const int64_t *values, size_t count, int64_t min)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] < min || (double)values[i] >= MAX_ARRAY_QUANTITY)
            return false;
    return true;
}

bool array_is_valid(const struct profile_array *array)
{
    const struct array_layout *layout = &array->layout;
    int64_t counters[sizeof array->counters / sizeof(int64_t)];
    memcpy(counters, &array->counters, sizeof counters);
    return layout->format < ARRAY_FORMAT_COUNT && layout->rank >= 1 && layout->rank <= MAX_ARRAY_RANK &&
           layout->element_size && memchr(layout->filters, '\0', sizeof layout->filters) &&
           are_values_in_range(layout->shape, layout->rank, 0) &&
           are_values_in_range(layout->chunk_shape, layout->rank, *layout->chunk_shape != 0) &&
           are_values_in_range((int64_t[]){layout->cache_bytes, layout->cache_slots}, 2, 0) &&
           are_values_in_range(counters, COUNT_OF(counters), 0) &&
           array_get_chunk_bytes(layout) * fmax((double)array->counters.loaded_chunk_count, 1) < MAX_ARRAY_QUANTITY;
}

static double get_box_bytes(const struct array_layout *layout, const int64_t *shape)
{
    double bytes = layout->element_size;
    for (int i = 0; i < layout->rank; i++)
        bytes *= (double)shape[i];
    return bytes;
}

double array_get_total_bytes(const struct array_layout *layout)
{
    return get_box_bytes(layout, layout->shape);
}

double array_get_chunk_bytes(const struct array_layout *layout)
{
    return get_box_bytes(layout, layout->chunk_shape);
}

double array_count_chunks(const struct array_layout *layout)
{
    double count = *layout->chunk_shape != 0;
    for (int i = 0; count > 0 && i < layout->rank; i++)
        count *= ceil((double)layout->shape[i] / (double)layout->chunk_shape[i]);
    return count;
}

double array_get_decompressed_bytes(const struct profile_array *array)
{
    const struct array_layout *layout = &array->layout;
    return *layout->filters ? (double)array->counters.loaded_chunk_count * array_get_chunk_bytes(layout) : 0;
}

static int compare_array_names(const void *left, const void *right)
{
    const struct profile_array *a = left, *b = right;
    return COMPARE(a->file, b->file) ?: strcmp(a->name ?: "", b->name ?: "");
}

const struct profile_array *profile_find_arrays(const struct profile *profile, uint32_t file, const char *name,
                                                size_t *count)
{
    const struct profile_array key = {file, name}, *arrays = profile->arrays;
    const struct profile_array *first =
        arrays ? bsearch(&key, arrays, profile->array_count, sizeof key, compare_array_names) : nullptr;
    while (first && first > arrays && !compare_array_names(first - 1, &key))
        first--;
    for (*count = 0; first && first + *count < arrays + profile->array_count;) {
        if (compare_array_names(first + *count, &key))
            break;
        ++*count;
    }
    return first;
}

void profile_sort_arrays(struct profile *profile)
{
    SORT_ARRAY(profile->arrays, profile->array_count, compare_array_names);
}
