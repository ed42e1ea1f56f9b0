// Finds a minimal set of dimensions (parameters and labels) that distinguishes a list of points.
#pragma once

#include "measure/point.h"

// The dimensions that are not parameters.
static const char DIMENSION_RUN[] = "run", DIMENSION_STEP[] = "step", DIMENSION_PATH[] = "path",
                  DIMENSION_HOSTS[] = "hosts";

typedef uint32_t dimension_set; // bit mask of indices into `dimensions`

struct variation_dimension {
    const char *name;
    bool is_numeric; // every point's value is a positive integer
    size_t level_count;
    struct variation_level {
        const char *text; // nullptr for points without this dimension
        double number;
    } *levels;             // the distinct values: integers in ascending order, others in input order
    size_t *level_indices; // for each point, its index in `levels`
};

struct variation {
    const struct point_list *points;
    struct string_list run_names; // has an element for each point, or is empty
    size_t dimension_count;
    struct variation_dimension *dimensions;
};

// Takes ownership of `run_names`. `points` must outlive the result.
struct variation variation_analyze_points(const struct point_list *points, struct string_list run_names);
void variation_free(struct variation *variation);

#define AUTO_FREE_VARIATION [[gnu::cleanup(variation_free)]]

dimension_set variation_get_all_dimensions(const struct variation *variation);

// Returns the set that contains only the dimension `name`, or the empty set if it does not vary.
dimension_set variation_find_dimension(const struct variation *variation, const char *name);

// The dimension with the lowest index in `set`, which must not be empty, and a point's level of that dimension.
const struct variation_dimension *variation_get_first_dimension(const struct variation *variation, dimension_set set);
struct variation_level variation_get_level(const struct variation *variation, dimension_set set, size_t point_index);

// Points with equal values in a set of dimensions form an equivalence class. Classes are numbered in level order.
struct variation_partition {
    size_t class_count;
    size_t *class_indices; // for each point; the caller frees the array
};

struct variation_partition variation_partition_points(const struct variation *variation, dimension_set set);
size_t variation_count_classes(const struct variation *variation, dimension_set set);

// Formats a point's values of the dimensions in `set`, such as "read, size 4K". Interned.
const char *variation_format_label(const struct variation *variation, dimension_set set, size_t point_index);
