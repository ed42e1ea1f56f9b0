#include "report/variation.h"

constexpr int MAX_DIMENSIONS = 31;

// In priority order: if one dimension determines another, as depth may determine the cache mode, the earlier is kept.
static const char *const preferred_dimensions[] = {DIMENSION_STEP, "method",   PARAM_OP,        PARAM_DIRECTION,
                                                   PARAM_MODE,     PARAM_SIZE, PARAM_RANKS,     PARAM_THREADS,
                                                   PARAM_DEPTH,    PARAM_API,  PARAM_TRANSPORT, PARAM_PROTOCOL};

// Labels show only the values of these dimensions, without their names.
static const char *const unlabeled_dimensions[] = {DIMENSION_RUN,   DIMENSION_STEP, DIMENSION_PATH, DIMENSION_HOSTS,
                                                   PARAM_HOST,      PARAM_OP,       PARAM_API,      PARAM_PATTERN,
                                                   PARAM_LAYOUT,    PARAM_CACHE,    PARAM_MODE,     PARAM_DIRECTION,
                                                   PARAM_TRANSPORT, PARAM_PROTOCOL, PARAM_BACKEND,  "method"};

static struct value get_dimension_value(const struct variation *variation, const char *name, size_t point_index)
{
    const struct point *point = variation->points->items[point_index];
    if (!strcmp(name, DIMENSION_RUN))
        return value_from_string(string_list_get(&variation->run_names, point_index));
    if (!strcmp(name, DIMENSION_STEP))
        return value_from_string(point->step);
    if (!strcmp(name, DIMENSION_PATH))
        return value_from_string(point->path);
    if (!strcmp(name, DIMENSION_HOSTS))
        return value_from_string(point->hosts.count ? string_list_join(&point->hosts, ",") : nullptr);
    return value_map_get(&point->params, name);
}

static int compare_levels(const void *left, const void *right)
{
    const struct variation_level *a = left, *b = right;
    return COMPARE(a->number, b->number);
}

static void sort_levels(struct variation_dimension *dimension, size_t point_count)
{
    size_t count = dimension->level_count, size = sizeof *dimension->levels;
    AUTO_FREE struct variation_level *unsorted = memcpy(xcalloc(count, size), dimension->levels, count * size);
    qsort(dimension->levels, count, size, compare_levels);
    for (size_t *level = dimension->level_indices; level < dimension->level_indices + point_count; level++) {
        const struct variation_level *found =
            bsearch(&unsorted[*level], dimension->levels, count, size, compare_levels);
        *level = found - dimension->levels;
    }
}

static void free_dimension(struct variation_dimension *dimension)
{
    free(dimension->levels);
    free(dimension->level_indices);
}

static void add_dimension_if_varying(struct variation *variation, const char *name)
{
    if (variation_find_dimension(variation, name) || variation->dimension_count == MAX_DIMENSIONS)
        return;
    size_t point_count = variation->points->count, present_count = 0;
    struct variation_dimension dimension = {name, true, .level_indices = xcalloc(point_count, sizeof(size_t))};
    AUTO_STRING_MAP(level_texts);
    bool all_integers = true;
    for (size_t i = 0; i < point_count; i++) {
        struct value value = get_dimension_value(variation, name, i);
        dimension.level_indices[i] = string_map_add_key(&level_texts, value.text ?: "");
        if (dimension.level_indices[i] < dimension.level_count)
            continue;
        *APPEND(dimension.levels, dimension.level_count) =
            (struct variation_level){value.text ? param_format_value(name, value) : nullptr, value.number};
        all_integers &= value_is_integer(value);
        dimension.is_numeric &= all_integers && value.number > 0;
        present_count += value.kind != VALUE_ABSENT;
    }
    // A failed point may have no path or hosts; a missing value must not create a separate series.
    bool is_location = !strcmp(name, DIMENSION_PATH) || !strcmp(name, DIMENSION_HOSTS);
    if ((is_location ? present_count : dimension.level_count) < 2) {
        free_dimension(&dimension);
        return;
    }
    if (all_integers)
        sort_levels(&dimension, point_count);
    *APPEND(variation->dimensions, variation->dimension_count) = dimension;
}

// Removes the dimensions at index `first` or later that are not needed to distinguish the points.
static void remove_redundant_dimensions(struct variation *variation, size_t first)
{
    size_t distinct_count = variation_count_classes(variation, variation_get_all_dimensions(variation));
    for (size_t i = variation->dimension_count; i-- > first;) {
        if (variation_count_classes(variation, variation_get_all_dimensions(variation) & ~(1U << i)) < distinct_count)
            continue;
        free_dimension(&variation->dimensions[i]);
        memmove(&variation->dimensions[i], &variation->dimensions[i + 1],
                (--variation->dimension_count - i) * sizeof *variation->dimensions);
    }
}

// The parameters that the user requested take precedence over those that the measurement resolved.
struct variation variation_analyze_points(const struct point_list *points, struct string_list run_names)
{
    AUTO_FREE_LIST struct value_map is_requested = {};
    FOR_EACH_POINTER(points, point)
        LIST_FOR_EACH(&point->params, param)
            if (!value_map_get_bool(&is_requested, param->name))
                value_map_set(&is_requested, param->name, value_from_bool(point_is_key_param(point, param->name)));

    struct variation variation = {points, run_names};
    for (size_t i = 0; i < COUNT_OF(preferred_dimensions); i++)
        add_dimension_if_varying(&variation, preferred_dimensions[i]);
    LIST_FOR_EACH(&is_requested, param)
        if (param->value.number != 0)
            add_dimension_if_varying(&variation, param->name);
    remove_redundant_dimensions(&variation, 0);

    add_dimension_if_varying(&variation, DIMENSION_RUN);
    size_t first_optional = variation.dimension_count;
    add_dimension_if_varying(&variation, DIMENSION_PATH);
    add_dimension_if_varying(&variation, DIMENSION_HOSTS);
    LIST_FOR_EACH(&is_requested, param)
        add_dimension_if_varying(&variation, param->name);
    remove_redundant_dimensions(&variation, first_optional);
    return variation;
}

void variation_free(struct variation *variation)
{
    for (size_t i = 0; i < variation->dimension_count; i++)
        free_dimension(&variation->dimensions[i]);
    free(variation->dimensions);
    free(variation->run_names.items);
}

dimension_set variation_get_all_dimensions(const struct variation *variation)
{
    return (1U << variation->dimension_count) - 1;
}

dimension_set variation_find_dimension(const struct variation *variation, const char *name)
{
    for (size_t i = 0; i < variation->dimension_count; i++)
        if (!strcmp(variation->dimensions[i].name, name))
            return 1U << i;
    return 0;
}

const struct variation_dimension *variation_get_first_dimension(const struct variation *variation, dimension_set set)
{
    return &variation->dimensions[__builtin_ctz(set)];
}

struct variation_level variation_get_level(const struct variation *variation, dimension_set set, size_t point_index)
{
    const struct variation_dimension *dimension = variation_get_first_dimension(variation, set);
    return dimension->levels[dimension->level_indices[point_index]];
}

// Stable counting sort of the point indices in `order` by their levels of `dimension`.
static void sort_points_by_level(size_t *order, size_t count, const struct variation_dimension *dimension)
{
    AUTO_FREE size_t *next = xcalloc(dimension->level_count + 1, sizeof *next);
    AUTO_FREE size_t *sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        next[dimension->level_indices[i] + 1]++;
    for (size_t level = 1; level < dimension->level_count; level++)
        next[level] += next[level - 1];
    for (size_t i = 0; i < count; i++)
        sorted[next[dimension->level_indices[order[i]]]++] = order[i];
    memcpy(order, sorted, count * sizeof *order);
}

// A radix sort, from the last dimension to the first, makes the points of each class adjacent.
struct variation_partition variation_partition_points(const struct variation *variation, dimension_set set)
{
    size_t count = variation->points->count;
    AUTO_FREE size_t *order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    for (size_t i = variation->dimension_count; i-- > 0;)
        if (set & 1U << i)
            sort_points_by_level(order, count, &variation->dimensions[i]);

    struct variation_partition partition = {1, xcalloc(count, sizeof(size_t))};
    for (size_t i = 1; i < count; i++) {
        bool differs = false;
        for (dimension_set remaining = set; remaining && !differs; remaining &= remaining - 1) {
            const size_t *levels = variation_get_first_dimension(variation, remaining)->level_indices;
            differs = levels[order[i]] != levels[order[i - 1]];
        }
        partition.class_count += differs;
        partition.class_indices[order[i]] = partition.class_count - 1;
    }
    return partition;
}

size_t variation_count_classes(const struct variation *variation, dimension_set set)
{
    struct variation_partition partition = variation_partition_points(variation, set);
    free(partition.class_indices);
    return partition.class_count;
}

const char *variation_format_label(const struct variation *variation, dimension_set set, size_t point_index)
{
    AUTO_FREE char *label = nullptr;
    for (; set; set &= set - 1) {
        const char *name = variation_get_first_dimension(variation, set)->name;
        const char *text = variation_get_level(variation, set, point_index).text;
        for (size_t i = 0; i < COUNT_OF(unlabeled_dimensions); i++)
            if (!strcmp(name, unlabeled_dimensions[i]))
                name = "";
        if (text)
            text_append(&label, ", ", "%s%s%s", name, *name ? " " : "", text);
    }
    return text_intern(label ?: "");
}
