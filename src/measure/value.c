#include "measure/value.h"

#include "base/text.h"
#include "measure/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct value value_from_bool(bool flag)
{
    return (struct value){VALUE_BOOLEAN, flag ? "true" : "false", flag};
}

struct value value_from_integer(int64_t integer)
{
    return (struct value){VALUE_NUMBER, text_intern_format("%" PRId64, integer), (double)integer};
}

struct value value_from_number(double number)
{
    if (!isfinite(number))
        return (struct value){};
    return (struct value){VALUE_NUMBER, text_intern(json_format_number(number).text), number};
}

struct value value_from_string(const char *string)
{
    AUTO_FREE char *valid = string ? text_escape_invalid_utf8(string) : nullptr;
    return (struct value){valid ? VALUE_STRING : VALUE_ABSENT, text_intern(valid)};
}

struct value value_from_strings(const char *const *strings)
{
    AUTO_UNREF json_object *array = json_object_new_array();
    for (; *strings; strings++)
        json_push_element(array, json_new_string(*strings));
    return value_decode_json(array);
}

struct value value_decode_json(json_object *json)
{
    static const enum value_kind kinds[] = {
        [json_type_boolean] = VALUE_BOOLEAN, [json_type_double] = VALUE_NUMBER, [json_type_int] = VALUE_NUMBER,
        [json_type_string] = VALUE_STRING,   [json_type_array] = VALUE_LIST,    [json_type_object] = VALUE_LIST,
    };
    enum value_kind kind = kinds[json_object_get_type(json)];
    return (struct value){kind, text_intern(json_object_get_string(json)),
                          kind == VALUE_STRING ? 0 : json_object_get_double(json)};
}

json_object *value_encode_json(struct value value)
{
    switch (value.kind) {
    case VALUE_ABSENT:
        return nullptr;
    case VALUE_BOOLEAN:
        return json_object_new_boolean(value.number != 0);
    case VALUE_NUMBER:
        return json_object_new_double_s(value.number, value.text);
    case VALUE_STRING:
        return json_new_string(value.text);
    default:
        return json_tokener_parse(value.text);
    }
}

bool value_equals(struct value a, struct value b)
{
    return a.kind == b.kind && (a.kind == VALUE_ABSENT || text_equals(a.text, b.text));
}

bool value_is_integer(struct value value)
{
    return value.kind == VALUE_NUMBER && fabs(value.number) < 0x1p63 && !strpbrk(value.text, ".eE");
}

const char *value_join_elements(struct value value, const char *separator)
{
    if (value.kind != VALUE_LIST || *value.text != '[')
        return value.text;
    AUTO_UNREF json_object *array = value_encode_json(value);
    AUTO_FREE char *joined = nullptr;
    for (size_t i = 0; array && json_object_array_get_idx(array, i); i++)
        text_append(&joined, separator, "%s", json_object_get_string(json_object_array_get_idx(array, i)));
    return text_intern(joined ?: "");
}

void string_list_append(struct string_list *list, const char *string)
{
    *LIST_APPEND(list) = text_intern(string);
}

const char *string_list_get(const struct string_list *list, size_t index)
{
    return index < list->count ? list->items[index] : nullptr;
}

const char *string_list_join(const struct string_list *list, const char *separator)
{
    AUTO_FREE char *joined = nullptr;
    LIST_FOR_EACH(list, string)
        text_append(&joined, separator, "%s", *string);
    return text_intern(joined ?: "");
}

static struct named_value *find_entry(const struct value_map *map, const char *name)
{
    LIST_FOR_EACH(map, entry)
        if (*entry->name == *name && !strcmp(entry->name, name))
            return entry;
    return nullptr;
}

void value_map_set(struct value_map *map, const char *name, struct value value)
{
    struct named_value *entry = find_entry(map, name);
    if (entry && value.kind == VALUE_ABSENT)
        memmove(entry, entry + 1, (map->items + --map->count - entry) * sizeof *entry);
    else if (entry)
        entry->value = value;
    else if (value.kind != VALUE_ABSENT)
        *LIST_APPEND(map) = (struct named_value){text_intern(name), value};
}

void value_map_merge(struct value_map *destination, const struct value_map *source)
{
    LIST_FOR_EACH(source, entry)
        value_map_set(destination, entry->name, entry->value);
}

struct value value_map_get(const struct value_map *map, const char *name)
{
    const struct named_value *entry = map ? find_entry(map, name) : nullptr;
    return entry ? entry->value : (struct value){};
}

const char *value_map_get_string(const struct value_map *map, const char *name)
{
    struct value value = value_map_get(map, name);
    return value.kind == VALUE_STRING ? value.text : nullptr;
}

double value_map_get_number(const struct value_map *map, const char *name)
{
    struct value value = value_map_get(map, name);
    return value.kind == VALUE_NUMBER ? value.number : NAN;
}

bool value_map_get_bool(const struct value_map *map, const char *name)
{
    struct value value = value_map_get(map, name);
    return value.kind == VALUE_BOOLEAN && value.number != 0;
}

bool value_map_has_string(const struct value_map *map, const char *name, const char *string)
{
    return text_equals(value_map_get_string(map, name), string);
}
