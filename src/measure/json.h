// Helpers for the code that writes or parses JSON.
#pragma once

#include "base/units.h"

#include <json.h>
#include <stdio.h>

// Invalid UTF-8 is escaped, and a number keeps ten significant digits. A null string or a non-finite number yields
// null, which the json_put_member functions omit.
json_object *json_new_string(const char *text);
json_object *json_new_number(double number);

// A number as json_new_number() writes it.
struct short_text json_format_number(double number);

// Returns a new object with the member "type".
json_object *json_new_record(const char *type);

// These take ownership of `value`, and return it.
json_object *json_put_member(json_object *object, const char *key, json_object *value);
json_object *json_push_element(json_object *array, json_object *value);

void json_put_string(json_object *object, const char *key, const char *text);
PRINTF_LIKE(3) void json_put_format(json_object *object, const char *key, const char *format, ...);
void json_put_integer(json_object *object, const char *key, int64_t integer);
void json_put_number(json_object *object, const char *key, double number);
void json_put_bool(json_object *object, const char *key, bool flag);

// Returns null if `object` is null, is of another type or lacks `key`.
json_object *json_get_member(const json_object *object, const char *key);

// The returned string is owned by `value`.
const char *json_serialize_line(json_object *value);

// Releases a local value when it goes out of scope.
#define AUTO_UNREF __attribute__((cleanup(json_unref_indirect)))

static inline void json_unref_indirect(json_object **value)
{
    json_object_put(*value);
}
