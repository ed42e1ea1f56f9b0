// Tests of records: their JSON form, copies, and the files of earlier and later releases.
#include "unit.h"

#include "measure/json.h"
#include "measure/point.h"
#include "measure/results.h"

#include <glob.h>

static uint64_t seed = 1;

static size_t draw_below(size_t limit)
{
    return (size_t)(random_next_double(&seed) * (double)limit);
}

static json_object *draw_string()
{
    static const char *const strings[] = {"", "a", "two words", "é\"\\/\n", "1", "true"};
    return json_object_new_string(strings[draw_below(COUNT_OF(strings))]);
}

static json_object *draw_number()
{
    return json_new_number(draw_below(4) ? (random_next_double(&seed) - 0.2) * pow(10, (double)draw_below(24) - 6) : 0);
}

static json_object *draw_value()
{
    switch (draw_below(5)) {
    case 0:
        return json_object_new_boolean(draw_below(2));
    case 1:
        return json_object_new_int64(INT64_MAX - (int64_t)draw_below(9));
    case 2:
        return json_tokener_parse(R"(["a=b","c"])");
    case 3:
        return draw_number();
    default:
        return draw_string();
    }
}

static json_object *draw_members(const struct schema *schema, json_object *object);

static json_object *draw_container(const struct schema_field *field)
{
    json_object *container = field->kind == SCHEMA_MAP ? json_object_new_object() : json_object_new_array();
    for (size_t count = field->kind == SCHEMA_RANGE ? 2 : draw_below(4); count > 0; count--) {
        if (field->kind == SCHEMA_MAP)
            json_put_member(container, text_intern_format("name %zu", count), draw_value());
        else if (field->kind == SCHEMA_ARRAY)
            json_push_element(container, draw_members(field->schema, json_object_new_object()));
        else
            json_push_element(container, field->kind == SCHEMA_STRINGS ? draw_string() : draw_number());
    }
    return container;
}

// JSON that a writer could have produced for `field`; nullptr for none.
static json_object *draw_member(const struct schema_field *field)
{
    switch (field->kind) {
    case SCHEMA_STRING:
        return draw_string();
    case SCHEMA_NUMBER:
        return draw_number();
    case SCHEMA_INTEGER:
        return json_object_new_int64(draw_below(2) ? (int64_t)draw_below(2) : INT64_MAX - 1);
    case SCHEMA_COUNT:
        return json_object_new_int64((int64_t)draw_below(3) + !field->is_required);
    case SCHEMA_FLAG:
    case SCHEMA_BOOLEAN:
        return json_object_new_boolean(field->kind == SCHEMA_FLAG || draw_below(2));
    case SCHEMA_ENUM:
        return json_object_new_string(field->names[1 + draw_below(field->name_count - 1)]);
    case SCHEMA_VALUE:
        return draw_value();
    case SCHEMA_OBJECT: {
        AUTO_UNREF json_object *object = draw_members(field->schema, json_object_new_object());
        return json_object_object_length(object) > 0 ? json_object_get(object) : nullptr;
    }
    default:
        return draw_container(field);
    }
}

static json_object *draw_members(const struct schema *schema, json_object *object)
{
    for (const struct schema_field *field = schema->fields; field->key; field++)
        if (field->is_required || draw_below(2))
            json_put_member(object, field->key, draw_member(field));
    return object;
}

static void assert_serializes_as(const struct record *record, const char *expected)
{
    AUTO_FREE char *line = record_serialize_line(record);
    assert_string_equal(line, expected);
}

static void test_random_records_round_trip(void **)
{
    static const struct {
        const char *type;
        const struct schema *schema;
    } types[] = {
        {"run", &run_record_schema},         {"point", &point_schema},
        {"verdict", &verdict_schema},        {"absent", &absent_record_schema},
        {"plan", &plan_record_schema},       {"node", &node_record_schema},
        {"ranking", &ranking_record_schema}, {"link_errors", &link_errors_record_schema},
        {"whatif", &whatif_record_schema},   {"link_probes", &link_probes_record_schema},
    };
    for (size_t i = 0; i < 200 * COUNT_OF(types); i++) {
        AUTO_UNREF json_object *json = draw_members(&record_schema, json_new_record(types[i % COUNT_OF(types)].type));
        const char *line = json_serialize_line(draw_members(types[i % COUNT_OF(types)].schema, json));
        AUTO_FREE_RECORD struct record *record = record_parse_line(line, false);
        AUTO_FREE_RECORD struct record *copy = record_copy(record);
        assert_serializes_as(record, line);
        assert_serializes_as(copy, line);
    }
}

// Without its source line a record is written from its struct, which therefore must hold every member.
static void test_released_files_pass_through_unchanged(void **)
{
    glob_t files;
    assert_int_equal(glob(TESTS_DIR "/{fixtures,fuzz/seeds}/*.jsonl", GLOB_BRACE, nullptr, &files), 0);
    for (char **path = files.gl_pathv; *path; path++) {
        AUTO_CLEAR_RECORDS struct record_list kept = {}, decoded = {};
        assert_true(results_load_file(*path, RESULTS_KEEP_SOURCE, &kept, IGNORE_ERROR));
        assert_true(results_load_file(*path, RESULTS_DISCARD_SOURCE, &decoded, IGNORE_ERROR));
        // NOLINTBEGIN(clang-analyzer-*): it models neither AUTO_FREE nor that the file was just loaded
        FILE *file = fopen(*path, "re");
        AUTO_FREE char *line = nullptr;
        size_t capacity = 0, index = 0;
        for (; getline(&line, &capacity, file) > 0; index++) {
            line[strcspn(line, "\n")] = '\0';
            assert_serializes_as(kept.items[index], line);
            AUTO_FREE char *encoded = record_serialize_line(decoded.items[index]);
            AUTO_UNREF json_object *expected = json_tokener_parse(line), *actual = json_tokener_parse(encoded);
            if (!json_object_equal(actual, expected))
                fail_msg("%s: %s became %s", *path, line, encoded);
        }
        assert_int_equal(index, kept.count);
        fclose(file);
        // NOLINTEND(clang-analyzer-*)
    }
    globfree(&files);
}

static void test_unknown_types_members_and_values_are_preserved(void **)
{
    const char *unknown = R"({"type":"later","status":"failed","x":[1.50]})";
    AUTO_FREE_RECORD struct record *record = record_parse_line(unknown, false);
    assert_int_equal(record->type, RECORD_UNKNOWN);
    assert_int_equal(record->status, STATUS_FAILED);
    assert_serializes_as(record, unknown);

    AUTO_FREE_RECORD struct record *original = record_parse_line(
        R"({"type":"point","status":"later","x":1,"latency_ns":{"mean":2,"p75":3},"ops":4,"bytes":5})", true);
    AUTO_FREE_RECORD struct point *copy = RECORD_AS(point, record_copy(original));
    assert_int_equal(copy->status, STATUS_NONE);
    copy->ops = UNSET;
    copy->bytes = 6;
    copy->step = "s";
    assert_serializes_as(
        &copy->record,
        R"({"type":"point","status":"later","x":1,"latency_ns":{"mean":2,"p75":3},"bytes":6,"step":"s"})");
}

static void test_lenient_json_is_written_as_strict_json(void **)
{
    for (const char *const *line = CHOICES("{'type':'end',}", "{\"type\":\r\"end\"} x", "{\"type\":\"end\"}\r\n");
         *line; line++) {
        AUTO_FREE_RECORD struct record *record = record_parse_line(*line, true);
        assert_serializes_as(record, R"({"type":"end"})");
    }
}

static void test_members_of_the_wrong_type_are_absent(void **)
{
    AUTO_FREE_RECORD struct record *record = record_parse_line(
        R"({"type":"point","test":1,"params":[1],"bytes":"1","ops":-5,"seconds":true,"steady":"no","interval":[1],)"
        R"("hosts":{"a":1},"latency_ns":7,"ends":"x","status":0,"again":null,"probe":[],"parts":NaN})",
        false);
    assert_serializes_as(record, R"({"type":"point","params":{}})");
    for (const char *const *line = CHOICES("", "[]", "{", "{}", R"({"type":1})"); *line; line++)
        assert_null(record_parse_line(*line, true));
}

static void test_merge_keeps_members_that_the_source_lacks(void **)
{
    AUTO_FREE_RECORD struct point *point = point_create("io", (struct value_map){}), *result = RECORD_CREATE(point);
    point_set_param(point, PARAM_SIZE, value_from_integer(8));
    point->bytes = 1;
    result->bytes = 0;
    result->path = "\xff";
    record_merge(&point->record, &result->record);
    assert_serializes_as(
        &point->record,
        R"({"type":"point","path":"\\xff","test":"io","params":{"size":8},"key":"io size=8","bytes":0})");
}

static void test_key_is_sorted_and_omits_false_flags_and_durations(void **)
{
    AUTO_FREE_LIST struct value_map params = {};
    value_map_set(&params, "z", value_from_bool(true));
    value_map_set(&params, "off", value_from_bool(false));
    value_map_set(&params, PARAM_TIME, value_from_number(0.5));
    value_map_set(&params, "removed", value_from_number(1));
    value_map_set(&params, "hint", value_from_strings(CHOICES("a=b", "c=d")));
    value_map_set(&params, "removed", (struct value){});
    assert_string_equal(point_format_key("io", &params), R"(io hint=[ "a=b", "c=d" ] z=true)");
    assert_string_equal(param_format_value("hint", value_map_get(&params, "hint")), "a=b,c=d");
}

static void test_units_come_from_option_rows(void **)
{
    static const struct option_spec options[] = {{"stride", OPTION_BYTES}, {"group-size", OPTION_COUNT}, {}};
    param_declare_units(OPTION_TABLES(options));
    assert_string_equal(param_format_value("stride", value_from_integer(4096)), "4K");
    assert_string_equal(param_format_value("group-size", value_from_integer(4096)), "4096");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_records_round_trip),
        cmocka_unit_test(test_released_files_pass_through_unchanged),
        cmocka_unit_test(test_unknown_types_members_and_values_are_preserved),
        cmocka_unit_test(test_lenient_json_is_written_as_strict_json),
        cmocka_unit_test(test_members_of_the_wrong_type_are_absent),
        cmocka_unit_test(test_merge_keeps_members_that_the_source_lacks),
        cmocka_unit_test(test_key_is_sorted_and_omits_false_flags_and_durations),
        cmocka_unit_test(test_units_come_from_option_rows),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
