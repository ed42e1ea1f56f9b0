#include "report/text_sections.h"

#include "base/text.h"
#include "report/points_text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void append_integer_if_set(char **text, const char *label, int64_t value)
{
    if (value >= 0)
        text_append(text, ", ", "%s %" PRId64, label, value);
}

static char *format_endpoint(const struct endpoint_record *endpoint)
{
    char *text = xasprintf("rank %" PRId64 " on %s:", endpoint->rank, endpoint->host ?: "?");
    LIST_FOR_EACH(&endpoint->nics, nic) {
        text_append(&text, nic > endpoint->nics.items ? "; " : " ", "%s", nic->kind ?: "?");
        if (nic->name)
            text_append(&text, " on ", "%s", nic->name);
        if (nic->address)
            text_append(&text, ", ", "%s", nic->address);
        append_integer_if_set(&text, "GID", nic->gid_index);
        append_integer_if_set(&text, "MTU", nic->mtu);
        append_integer_if_set(&text, "inline", nic->inline_size);
        append_integer_if_set(&text, "GPU", nic->gpu);
        if (!isnan(nic->rate))
            text_append(&text, ", ", "%s", format_bit_rate(nic->rate).text);
    }
    return text;
}

void net_print_endpoints(const struct point_list *points, FILE *out)
{
    constexpr int MAX_LINES = 16;
    AUTO_STRING_MAP(lines);
    FOR_EACH_POINTER(points, point)
        for (size_t i = 0; point_is_ok(point) && i < point->ends.count; i++) {
            AUTO_FREE char *line = format_endpoint(&point->ends.items[i]);
            if (string_map_add_key(&lines, line) == MAX_LINES)
                return;
        }
    for (size_t i = 0; i < lines.count; i++)
        print_escaped_line(out, "  %s", lines.keys[i]);
}

// Returns the endpoint with the lowest rank above `rank`, or null.
static const struct endpoint_record *find_next_endpoint(const struct point_list *points, int64_t rank)
{
    const struct endpoint_record *next = nullptr;
    FOR_EACH_POINTER(points, point)
        LIST_FOR_EACH(&point->ends, endpoint)
            if (endpoint->rank > rank && (!next || endpoint->rank < next->rank))
                next = endpoint;
    return next;
}

// Returns the last point between ranks `a` and `b` in either direction, or null.
static const struct point *find_pair_point(const struct point_list *points, int64_t a, int64_t b)
{
    const struct point *found = nullptr;
    FOR_EACH_POINTER(points, point) {
        const struct endpoint_record *ends = point->ends.items;
        if (point->ends.count == 2 &&
            ((ends[0].rank == a && ends[1].rank == b) || (ends[0].rank == b && ends[1].rank == a)))
            found = point;
    }
    return found;
}

// Shows the mean latency in microseconds or the bandwidth in Gb/s, as the matrix title states.
static void add_matrix_cell(struct report_table *table, const struct point *point)
{
    if (!point_is_ok(point)) {
        table_add_cell(table, "%s ", point ? point_get_status_name(point) : "-");
        return;
    }
    double value = point->metric == METRIC_LATENCY ? point->latency_ns.mean / 1e3 : point->bytes_per_s * 8 / 1e9;
    table_add_cell(table, "%.*f%s", (int)CLAMP(2 - floor(log10(value)), 0, 6), value,
                   point->same_host.value ? "*" : " ");
}

// Prints nothing if there are more than MAX_MATRIX_SIZE endpoints.
static void print_matrix(const struct point_list *points, FILE *out)
{
    constexpr int MAX_MATRIX_SIZE = 24;
    AUTO_FREE_LIST struct endpoint_record_list endpoints = {};
    for (auto next = find_next_endpoint(points, UNSET); next; next = find_next_endpoint(points, next->rank)) {
        if (endpoints.count == MAX_MATRIX_SIZE)
            return;
        *LIST_APPEND(&endpoints) = *next;
    }
    struct report_table *table = table_create_with_columns(">rank,host");
    LIST_FOR_EACH(&endpoints, column)
        table_add_column(table, text_intern_format("%" PRId64 " ", column->rank), ALIGN_RIGHT);
    LIST_FOR_EACH(&endpoints, row) {
        table_add_cell(table, "%" PRId64, row->rank);
        table_add_text_cell(table, row->host ?: "?");
        LIST_FOR_EACH(&endpoints, column)
            add_matrix_cell(table, find_pair_point(points, row->rank, column->rank));
    }
    table_print_and_free(table, out, 2);
}

static int compare_slowest_first(const void *a, const void *b)
{
    const struct point *left = *(const struct point *const *)a, *right = *(const struct point *const *)b;
    if (point_is_ok(left) && point_is_ok(right))
        return COMPARE(left->ops_per_s, right->ops_per_s);
    return point_is_ok(left) - point_is_ok(right);
}

// `points` must be sorted slowest first.
static void print_median_and_slowest(const struct point_list *points, FILE *out)
{
    size_t count = points->count, failed_count = 0;
    while (failed_count < count && !point_is_ok(points->items[failed_count]))
        failed_count++;
    if (failed_count == count)
        return;
    print_escaped_line(out, "  median of %zu pair(s): %s", count - failed_count,
                       point_format_result(points->items[(failed_count + count) / 2]).text);
    for (size_t i = failed_count; i < MIN(count, failed_count + (count > 100 ? 10 : 1)); i++) {
        const struct point *point = points->items[i];
        print_escaped_line(out, "  slowest: %s between %s and %s (ranks %s)", point_format_result(point).text,
                           points_get_endpoint_host(point, 0), points_get_endpoint_host(point, 1),
                           value_map_get(&point->params, PARAM_PAIR).text);
    }
}

bool net_print_matrices(const struct point_list *points, FILE *out)
{
    AUTO_FREE_LIST struct value_map varying = points_find_varying_params(points);
    AUTO_CLEAR_POINT_GROUPS struct point_groups matrices = {};
    bool has_same_host_pair = false;
    FOR_EACH_POINTER(points, point) {
        if (!value_map_contains(&point->params, PARAM_PAIR) || !value_map_contains(&point->params, PARAM_PAIRS))
            continue;
        bool is_latency = value_map_has_string(&point->params, PARAM_MODE, PARAM_MODE_PINGPONG);
        AUTO_FREE char *title = xstrdup(is_latency ? "mean latency in us" : "bandwidth in Gb/s");
        LIST_FOR_EACH(&point->params, param)
            if (value_map_contains(&varying, param->name) && strcmp(param->name, PARAM_PAIR) != 0)
                text_append(&title, ", ", "%s %s", param->name, param_format_value(param->name, param->value));
        point_groups_add(&matrices, title, point);
        has_same_host_pair |= point->same_host.value;
    }
    LIST_FOR_EACH(&matrices, matrix) {
        fputs(matrix > matrices.items ? "\n" : "", out);
        print_escaped_line(out, "  %s%s", matrix->name, has_same_host_pair ? " (*: on one host)" : "");
        qsort(matrix->points.items, matrix->points.count, sizeof *matrix->points.items, compare_slowest_first);
        print_matrix(&matrix->points, out);
        print_median_and_slowest(&matrix->points, out);
    }
    return matrices.count > 0;
}

// Names the mode, and the parameters that distinguish `ranking` from the other rankings.
static void print_ranking_title(const struct ranking_record *ranking, const struct record_list *records, FILE *out)
{
    AUTO_FREE char *title =
        xasprintf("The fastest protocol: %s", value_map_get_string(&ranking->params, PARAM_MODE) ?: "?");
    LIST_FOR_EACH(&ranking->params, param) {
        bool varies = false;
        FOR_EACH_RECORD(records, ranking_record, other)
            varies |= param_has_other_value(&other->params, param);
        if (varies && strcmp(param->name, PARAM_MODE) != 0)
            text_append(&title, ", ", "%s %s", param->name, param_format_value(param->name, param->value));
    }
    fputc('\n', out);
    print_escaped_line(out, "%s", title);
}

static void print_ranking_table(const struct ranking_record *ranking, FILE *out)
{
    struct report_table *table = table_create_with_columns("size,fastest,next,>behind by,");
    LIST_FOR_EACH(&ranking->fastest, row) {
        table_add_text_cell(table, format_exact_size(row->size).text);
        table_add_text_cell(table, row->protocol);
        table_add_text_cell(table, row->next);
        table_add_percent_cell(table, 100 * row->lead);
        table_add_text_cell(table, row->next && !row->clear.value ? "within noise" : "");
    }
    table_print_and_free(table, out, 2);
    LIST_FOR_EACH(&ranking->crossovers, crossover)
        print_escaped_line(out, "  crossover: %s overtakes %s between %s and %s", crossover->to ?: "?",
                           crossover->from ?: "?", format_exact_size(crossover->above).text,
                           format_exact_size(crossover->size).text);
    if (ranking->crossovers.count == 0 && ranking->fastest.count > 1)
        fputs("  no crossover beyond noise\n", out);
}

void net_print_rankings(const struct record_list *records, FILE *out)
{
    FOR_EACH_RECORD(records, ranking_record, ranking) {
        print_ranking_title(ranking, records, out);
        print_ranking_table(ranking, out);
    }
}
