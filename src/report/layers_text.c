#include "report/text_sections.h"

#include "base/text.h"
#include "report/points_text.h"

#include <math.h>
#include <string.h>

struct pivot_table {
    struct string_map rows, columns;
    struct point_groups cells; // named by format_cell_name()
};

static const char *format_cell_name(size_t row, size_t column)
{
    return text_intern_format("%zu %zu", row, column);
}

static const char *get_point_api(const struct point *point)
{
    return value_map_get_string(&point->params, PARAM_API) ?: "";
}

// Parameters that vary for the first API define the rows; those that vary only for another API split its column.
// "writes" (append mode) is selected automatically for each point, so it would split identical workloads.
static void add_pivot_cell(struct pivot_table *pivot, const struct point *point, const struct value_map *row_params,
                           const struct value_map *column_params)
{
    AUTO_FREE char *row = xstrdup(""), *column = xstrdup(get_point_api(point));
    LIST_FOR_EACH(&point->params, param) {
        bool defines_row = value_map_contains(row_params, param->name);
        if ((defines_row || value_map_contains(column_params, param->name)) && strcmp(param->name, PARAM_WRITES) != 0)
            text_append(defines_row ? &row : &column, " ", "%s=%s", param->name,
                        param_format_value(param->name, param->value));
    }
    const char *name =
        format_cell_name(string_map_add_key(&pivot->rows, row), string_map_add_key(&pivot->columns, column));
    point_groups_add(&pivot->cells, name, point);
}

static struct pivot_table build_pivot_table(const struct point_list *points, const struct point_groups *apis)
{
    struct pivot_table pivot = {};
    AUTO_FREE struct value_map *varying = xcalloc(apis->count, sizeof *varying);
    for (size_t i = 0; i < apis->count; i++)
        varying[i] = points_find_varying_params(&apis->items[i].points);
    FOR_EACH_POINTER(points, point)
        add_pivot_cell(&pivot, point, &varying[0], &varying[string_map_find_key(&apis->indices, get_point_api(point))]);
    for (size_t i = 0; i < apis->count; i++)
        free(varying[i].items);
    return pivot;
}

static const char *const stage_titles[] = {"whole phase", "raw transfers", "open to close"};

// Uses the cell's last point. Returns NAN for an empty cell.
static double get_stage_throughput(const struct pivot_table *pivot, size_t row, size_t column, size_t stage_index)
{
    struct point_list points = point_groups_find(&pivot->cells, format_cell_name(row, column));
    if (points.count == 0)
        return NAN;
    const struct stages_record *stages = &points.items[points.count - 1]->stages;
    return (struct stage_record[]){stages->phase, stages->raw, stages->open_close}[stage_index].bytes_per_s;
}

static void add_stage_row(struct report_table *table, const struct pivot_table *pivot, size_t row, size_t stage_index)
{
    table_add_text_cell(table, stage_index == 0 ? pivot->rows.keys[row] : "");
    table_add_text_cell(table, stage_titles[stage_index]);
    double baseline = 0;
    for (size_t column = 0; column < pivot->columns.count; column++) {
        double throughput = get_stage_throughput(pivot, row, column, stage_index);
        table_add_text_cell(table, throughput > 0 ? format_byte_rate(throughput).text : "-");
        table_add_percent_cell(table, throughput > 0 && baseline > 0 ? 100 * throughput / baseline : NAN);
        baseline = baseline > 0 ? baseline : throughput;
    }
}

void layers_print_table(const struct point_list *points, FILE *out)
{
    AUTO_FREE_LIST struct point_list measured = {};
    AUTO_CLEAR_POINT_GROUPS struct point_groups apis = {};
    bool uses_mpi = false;
    FOR_EACH_POINTER(points, point) {
        if (!point_is_ok(point) || isnan(point->stages.phase.bytes_per_s))
            continue;
        point_list_append(&measured, point);
        point_groups_add(&apis, get_point_api(point), point);
        uses_mpi |= point->mpi != nullptr;
    }
    if (!uses_mpi || apis.count < 2)
        return;
    struct pivot_table pivot = build_pivot_table(&measured, &apis);
    struct report_table *table = table_create_with_columns("layers,");
    for (size_t column = 0; column < pivot.columns.count; column++) {
        table_add_column(table, pivot.columns.keys[column], ALIGN_RIGHT);
        table_add_column(table, "", ALIGN_RIGHT);
    }
    for (size_t row = 0; row < pivot.rows.count; row++)
        for (size_t stage_index = 0; stage_index < COUNT_OF(stage_titles); stage_index++)
            add_stage_row(table, &pivot, row, stage_index);
    fputc('\n', out);
    table_print_and_free(table, out, 2);
    string_map_clear(&pivot.rows);
    string_map_clear(&pivot.columns);
    point_groups_clear(&pivot.cells);
}
