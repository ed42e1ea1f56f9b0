#include "net/ranking.h"

#include <math.h>

// The parameters that group points into one ranking. Omits those whose defaults depend on the size or the protocol.
static struct value_map get_common_params(const struct point *point, const struct string_map *swept_options)
{
    struct value_map params = {};
    value_map_merge(&params, &point->params);
    value_map_set(&params, PARAM_SIZE, (struct value){});
    value_map_set(&params, PARAM_PROTOCOL, (struct value){});
    for (auto name = CHOICES(PARAM_WINDOW, PARAM_SIGNAL_EVERY, PARAM_MESSAGES, PARAM_REGISTER); *name; name++)
        if (string_map_find_key(swept_options, *name) < 0)
            value_map_set(&params, *name, (struct value){});
    return params;
}

// Returns 0 if `point` is null.
static int64_t get_message_size(const struct point *point)
{
    return point ? (int64_t)value_map_get(&point->params, PARAM_SIZE).number : 0;
}

static const char *get_protocol_name(const struct point *point)
{
    return value_map_get_string(&point->params, PARAM_PROTOCOL);
}

static double get_message_seconds(const struct point *point)
{
    return point->metric == METRIC_LATENCY ? point->latency_ns.mean / NS_PER_S : 1 / point->ops_per_s;
}

// The half-width of the confidence interval of get_message_seconds().
static double get_margin_seconds(const struct point *point)
{
    double low = point->interval.low, high = point->interval.high;
    return high > 0 ? get_message_seconds(point) * (high - low) / (high + low) : 0;
}

static bool is_significantly_faster(const struct point *point, const struct point *other)
{
    return get_message_seconds(other) - get_message_seconds(point) >
           hypot(get_margin_seconds(point), get_margin_seconds(other));
}

static int compare_size_then_time(const void *a, const void *b)
{
    const struct point *one = *(const struct point *const *)a, *other = *(const struct point *const *)b;
    double order = (double)(get_message_size(one) - get_message_size(other));
    order = order ?: get_message_seconds(one) - get_message_seconds(other);
    return (order > 0) - (order < 0);
}

// Finds the point of `protocol` among points->items[first_index] and the following points of the same size.
static const struct point *find_protocol_point(const struct point_list *points, size_t first_index,
                                               const char *protocol)
{
    int64_t size = get_message_size(points->items[first_index]);
    for (size_t i = first_index; i < points->count && get_message_size(points->items[i]) == size; i++)
        if (text_equals(get_protocol_name(points->items[i]), protocol))
            return points->items[i];
    return nullptr;
}

static struct fastest_protocol_record describe_fastest_protocol(const struct point *best, const struct point *next)
{
    struct fastest_protocol_record row = {get_message_size(best), get_protocol_name(best), .lead = NAN};
    if (get_message_size(next) == row.size) {
        row.next = get_protocol_name(next);
        row.lead = get_message_seconds(next) / get_message_seconds(best) - 1;
        row.clear = optional_bool_from(is_significantly_faster(best, next));
    }
    return row;
}

// A crossover is recorded only when the current best protocol is slower beyond both confidence intervals.
static struct record *build_ranking_record(struct point_list *points, const struct string_map *swept_options)
{
    struct ranking_record *ranking = RECORD_CREATE(ranking_record);
    ranking->params = get_common_params(points->items[0], swept_options);
    qsort(points->items, points->count, sizeof *points->items, compare_size_then_time);
    const char *current_protocol = nullptr;
    int64_t previous_size = 0;
    for (size_t i = 0; i < points->count; i++) {
        const struct point *best = points->items[i];
        if (get_message_size(best) == previous_size)
            continue;
        *LIST_APPEND(&ranking->fastest) = describe_fastest_protocol(best, point_list_get(points, i + 1));
        const struct point *current_point = find_protocol_point(points, i, current_protocol);
        bool is_crossover = current_point && is_significantly_faster(best, current_point);
        if (is_crossover)
            *LIST_APPEND(&ranking->crossovers) = (struct crossover_record){current_protocol, get_protocol_name(best),
                                                                           previous_size, get_message_size(best)};
        if (!current_point || is_crossover)
            current_protocol = get_protocol_name(best);
        previous_size = get_message_size(best);
    }
    return &ranking->record;
}

struct record_list ranking_build_records(const struct record_list *records, size_t first_index,
                                         const struct string_map *swept_options)
{
    AUTO_CLEAR_POINT_GROUPS struct point_groups groups = {};
    for (size_t i = first_index; i < records->count; i++) {
        const struct point *point = RECORD_AS(point, records->items[i]);
        if (!point_is_ok(point) || !get_protocol_name(point))
            continue;
        AUTO_FREE_LIST struct value_map params = get_common_params(point, swept_options);
        AUTO_FREE char *name = xstrdup("");
        LIST_FOR_EACH(&params, param)
            text_append(&name, " ", "%s=%s", param->name, param->value.text);
        point_groups_add(&groups, name, point);
    }
    struct record_list rankings = {};
    LIST_FOR_EACH(&groups, group) {
        AUTO_STRING_MAP(protocols);
        FOR_EACH_POINTER(&group->points, point)
            string_map_add_key(&protocols, get_protocol_name(point));
        if (protocols.count > 1)
            record_list_append(&rankings, build_ranking_record(&group->points, swept_options));
    }
    return rankings;
}
