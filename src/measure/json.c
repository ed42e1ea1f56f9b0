#include "measure/json.h"

#include "base/text.h"

#include <math.h>

json_object *json_new_string(const char *text)
{
    AUTO_FREE char *valid = text ? text_escape_invalid_utf8(text) : nullptr;
    return valid ? json_object_new_string(valid) : nullptr;
}

struct short_text json_format_number(double number)
{
    return format_short_text(fabs(number) >= 1e9 && fabs(number) < 1e18 ? "%.0f" : "%.10g", number);
}

json_object *json_new_number(double number)
{
    return isfinite(number) ? json_object_new_double_s(number, json_format_number(number).text) : nullptr;
}

json_object *json_new_record(const char *type)
{
    json_object *record = json_object_new_object();
    json_put_string(record, "type", type);
    return record;
}

json_object *json_put_member(json_object *object, const char *key, json_object *value)
{
    if (value)
        json_object_object_add(object, key, value);
    return value;
}

json_object *json_push_element(json_object *array, json_object *value)
{
    json_object_array_add(array, value);
    return value;
}

void json_put_string(json_object *object, const char *key, const char *text)
{
    json_put_member(object, key, json_new_string(text));
}

void json_put_format(json_object *object, const char *key, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    json_put_string(object, key, text);
}

void json_put_integer(json_object *object, const char *key, int64_t integer)
{
    json_put_member(object, key, json_object_new_int64(integer));
}

void json_put_number(json_object *object, const char *key, double number)
{
    json_put_member(object, key, json_new_number(number));
}

void json_put_bool(json_object *object, const char *key, bool flag)
{
    json_put_member(object, key, json_object_new_boolean(flag));
}

json_object *json_get_member(const json_object *object, const char *key)
{
    json_object *value = nullptr;
    json_object_object_get_ex(object, key, &value);
    return value;
}

const char *json_serialize_line(json_object *value)
{
    int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    return text_escape_json_controls(require_allocation((char *)json_object_to_json_string_ext(value, flags)));
}
