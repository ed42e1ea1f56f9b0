// Values whose type is not fixed by a schema, and ordered maps of them: a point's parameters, a
// node's configuration, error counters.
#pragma once

#include "base/text.h"

#include <stdint.h>

enum value_kind : int { VALUE_ABSENT, VALUE_BOOLEAN, VALUE_NUMBER, VALUE_STRING, VALUE_LIST };

// Owns nothing, so it is copied by assignment. A zeroed value is absent.
struct value {
    enum value_kind kind;
    const char *text; // interned: the string, or else the JSON text; nullptr if absent
    double number;    // of a number; 0 or 1 for a boolean; otherwise 0
};

// nullptr and a number that is not finite give an absent value.
struct value value_from_bool(bool flag);
struct value value_from_integer(int64_t integer);
struct value value_from_number(double number);
struct value value_from_string(const char *string);
struct value value_from_strings(const char *const *strings); // nullptr-terminated

struct json_object;

// For the code that reads and writes files. An absent value is nullptr.
struct value value_decode_json(struct json_object *json);
struct json_object *value_encode_json(struct value value);

bool value_equals(struct value a, struct value b);
bool value_is_integer(struct value value);

// `value.text`, or for a list its elements joined by `separator`. Interned.
const char *value_join_elements(struct value value, const char *separator);

// Every list has this layout. It grows only by LIST_APPEND(), and free(list.items) releases one
// whose elements own nothing. Set `is_present` to have a list written even if it is empty.
#define LIST_MEMBERS(type) \
    size_t count;          \
    typeof(type) *items;   \
    bool is_present

// Adds a zeroed element, and returns a pointer to it.
#define LIST_APPEND(list) APPEND((list)->items, (list)->count)

// Declares `item`, a pointer to each element in turn.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared
#define LIST_FOR_EACH(list, item) for (auto item = (list)->items; item && item < (list)->items + (list)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

struct number_list {
    LIST_MEMBERS(double);
};

struct string_list {
    LIST_MEMBERS(const char *);
};

// Interns `string`.
void string_list_append(struct string_list *list, const char *string);

// nullptr if `index` is out of range.
const char *string_list_get(const struct string_list *list, size_t index);

// Interned; "" for an empty list.
const char *string_list_join(const struct string_list *list, const char *separator);

struct named_value {
    const char *name; // interned
    struct value value;
};

// In insertion order. Lookups are linear, so it suits tens of entries.
struct value_map {
    LIST_MEMBERS(struct named_value);
};

// Replaces the entry in place, or appends one. An absent `value` removes it.
void value_map_set(struct value_map *map, const char *name, struct value value);

// Sets every entry of `source` in `destination`. Merging into an empty map makes a copy.
void value_map_merge(struct value_map *destination, const struct value_map *source);

// Absent if there is no such entry, or if `map` is nullptr.
struct value value_map_get(const struct value_map *map, const char *name);

// nullptr, NAN and false if the entry is missing or of another kind.
const char *value_map_get_string(const struct value_map *map, const char *name);
double value_map_get_number(const struct value_map *map, const char *name);
bool value_map_get_bool(const struct value_map *map, const char *name);
bool value_map_has_string(const struct value_map *map, const char *name, const char *string);

static inline bool value_map_contains(const struct value_map *map, const char *name)
{
    return value_map_get(map, name).kind != VALUE_ABSENT;
}

// Declares a local list, such as a value_map, whose elements own nothing.
#define AUTO_FREE_LIST [[gnu::cleanup(list_free_items)]]

// Any list, for code that does not know the type of its elements.
struct [[gnu::may_alias]] untyped_list {
    LIST_MEMBERS(char);
};

static inline void list_free_items(void *list)
{
    free(((struct untyped_list *)list)->items);
}
