#include "advice/comparison.h"

#include "advice/point_match.h"
#include "measure/json.h"

#include <math.h>

struct change *comparison_add_change(struct comparison *comparison, const char *key, enum change_metric metric,
                                     double old, double new)
{
    struct change *change = LIST_APPEND(&comparison->changes);
    *change = (struct change){key, .metric = metric, old, new, new / old, {NAN, NAN}};
    return change;
}

size_t comparison_count_outcomes(const struct comparison *comparison, enum change_outcome outcome)
{
    size_t count = 0;
    LIST_FOR_EACH(&comparison->changes, change)
        count += change->outcome == outcome;
    return count;
}

size_t comparison_count_missing_points(const struct comparison *comparison)
{
    size_t count = 0;
    LIST_FOR_EACH(&comparison->only_old, unmatched)
        count += unmatched->regression;
    return count;
}

bool comparison_has_regression(const struct comparison *comparison)
{
    LIST_FOR_EACH(&comparison->changes, change)
        if (change->regression)
            return true;
    return comparison_count_missing_points(comparison) > 0;
}

struct short_text change_format_value(const struct change *change, double value)
{
    return isnan(value)                       ? (struct short_text){"-"}
           : change->metric == CHANGE_SECONDS ? format_seconds(value)
           : change->metric == CHANGE_BYTES   ? format_bytes(value)
           : change->metric == CHANGE_COUNT   ? format_count(value)
                                              : metric_format_value((enum metric)change->metric, value);
}

// clang-format off
SCHEMA(point_identity, (STRING, test), (MAP, params), (STRING, step), (STRING, path), (STRINGS, hosts));
SCHEMA_TABLE(change,
    (NUMBER, old), (NUMBER, new), (NUMBER, ratio), (RANGE, interval),
    (ENUM(change_outcome), outcome), (FLAG, regression), (STRING, reason));
SCHEMA_TABLE(unmatched_point, (FLAG, regression), (STRING, reason), (STRING, option));
// clang-format on

static json_object *encode_identity(const char *type, const char *key, const struct point *point)
{
    json_object *json = json_new_record(type);
    json_put_string(json, "key", key);
    if (point)
        schema_encode_object(
            &point_identity_schema,
            &(struct point_identity){point->test, point->params, point->step, point->path, point->hosts}, json);
    return json;
}

// Takes ownership of `json`.
static void write_line(json_object *json, FILE *out)
{
    fprintf(out, "%s\n", json_serialize_line(json));
    json_object_put(json);
}

static void write_unmatched_points(const struct unmatched_point_list *points, const char *side, FILE *out)
{
    LIST_FOR_EACH(points, unmatched) {
        json_object *json = encode_identity("unmatched", match_get_point_key(unmatched->point), unmatched->point);
        json_put_string(json, "side", side);
        write_line(schema_encode_object(&unmatched_point_schema, unmatched, json), out);
    }
}

void comparison_write_json(const struct comparison *comparison, FILE *out)
{
    static const char *const profile_metric_names[] = {
        [CHANGE_SECONDS] = "seconds", [CHANGE_BYTES] = "bytes", [CHANGE_COUNT] = "count"};
    LIST_FOR_EACH(&comparison->changes, change) {
        json_object *json = encode_identity("change", change->key, change->point);
        json_put_string(json, "metric", profile_metric_names[change->metric] ?: metric_names[change->metric]);
        write_line(schema_encode_object(&change_schema, change, json), out);
    }
    write_unmatched_points(&comparison->only_old, "old", out);
    write_unmatched_points(&comparison->only_new, "new", out);
    LIST_FOR_EACH(&comparison->differences, difference)
        write_line(schema_encode_object(&fact_difference_schema, difference, json_new_record("difference")), out);
}

void comparison_clear(struct comparison *comparison)
{
    free(comparison->changes.items);
    free(comparison->only_old.items);
    free(comparison->only_new.items);
    schema_clear_list(&fact_difference_schema, &comparison->differences);
}
