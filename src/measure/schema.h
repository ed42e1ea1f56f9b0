// Declares a struct and its JSON form together, so that each member is named once:
//
//     SCHEMA(disk,
//         (STRING, model),
//         (ARRAY(partition), partitions, required));
//
// defines `struct disk`, `struct disk_list` and `disk_schema`. The JSON key is the member's name.
//
//     Kind          C type                 Absent as
//     STRING        const char *           nullptr. Must outlive the struct: a literal, or interned.
//     NUMBER        double                 NAN
//     INTEGER       int64_t                UNSET, or any other negative value
//     COUNT         int64_t                0
//     FLAG          bool                   false
//     BOOLEAN       struct optional_bool   {}, which differs from false
//     RANGE         struct number_range    {NAN, NAN}. JSON has [low, high].
//     ENUM(tag)     enum tag               0. `tag_names` has the strings.
//     VALUE         struct value           {}
//     MAP           struct value_map       {}
//     STRINGS       struct string_list     {}
//     NUMBERS       struct number_list     {}
//     ARRAY(tag)    struct tag_list        {}
//     OBJECT(tag)   struct tag             every member absent
//
// An absent member is not written, except that `required` writes 0, false, [] or {}. A member that
// is missing, of the wrong type or an unknown ENUM string is read as absent.
//
// A zeroed NUMBER, INTEGER or RANGE is a present 0. So either start from schema_init_object(), or
// give each of those members a value in the initializer.
#pragma once

#include "base/option.h"
#include "machine/group.h"
#include "measure/value.h"

struct optional_bool {
    bool value, is_present;
};

static inline struct optional_bool optional_bool_from(bool value)
{
    return (struct optional_bool){value, true};
}

struct number_range {
    double low, high;
};

enum schema_kind : int {
    SCHEMA_STRING,
    SCHEMA_NUMBER,
    SCHEMA_INTEGER,
    SCHEMA_COUNT,
    SCHEMA_FLAG,
    SCHEMA_BOOLEAN,
    SCHEMA_ENUM,
    SCHEMA_VALUE,
    SCHEMA_RANGE, // the first that is not a scalar
    SCHEMA_MAP,   // the first that may own memory
    SCHEMA_STRINGS,
    SCHEMA_NUMBERS,
    SCHEMA_ARRAY,
    SCHEMA_OBJECT,
};

struct schema_field {
    const char *key;
    size_t offset, size;
    enum schema_kind kind;
    bool is_required;
    const struct schema *schema; // of an ARRAY's elements or an OBJECT
    const char *const *names;    // of an ENUM
    int name_count;
};

struct schema {
    size_t size;
    const struct schema_field *fields; // ends with a zeroed row
};

// Makes every member of a zeroed `object` absent.
void schema_init_object(const struct schema *schema, void *object);

// Frees the lists of `object`.
void schema_free_object(const struct schema *schema, void *object);

// Also makes every member absent. Not for an entire record.
void schema_clear_object(const struct schema *schema, void *object);

// The same for every element of a `struct tag_list`, which becomes empty.
void schema_clear_list(const struct schema *schema, void *list);

// Adds an element with every member absent to a `struct tag_list`, and returns it.
#define SCHEMA_APPEND(tag, list) ((struct tag *)schema_append_element(&tag##_schema, (struct tag##_list *){list}))

void *schema_append_element(const struct schema *schema, void *list);

// Adds the present members to `json`, or to a new JSON object if that is nullptr, and returns it.
struct json_object *schema_encode_object(const struct schema *schema, const void *object, struct json_object *json);

// Sets the members that `json` has, which must be absent in `object`.
void schema_decode_object(const struct schema *schema, void *object, struct json_object *json);

// Replaces the members of `destination` that are present in `source` with deep copies, whose strings are
// interned and have invalid UTF-8 escaped.
void schema_merge_object(const struct schema *schema, void *destination, const void *source);

// Collective. Appends the elements of every other rank's `struct tag_list` to that of rank 0.
void schema_gather_list(const struct schema *schema, void *list, const struct group *group);

// Calls `visit` for each present scalar in `object`, at any depth of objects and arrays. `name` is
// `prefix` and the keys that lead to the scalar, separated by spaces.
typedef void schema_visitor(void *context, const char *name, struct value value);
void schema_visit_scalars(const struct schema *schema, const void *object, const char *prefix, schema_visitor *visit,
                          void *context);

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#define SCHEMA(tag, ...)                                   \
    struct tag { SCHEMA_MEMBERS(__VA_ARGS__) };            \
    struct tag##_list { LIST_MEMBERS(struct tag); };       \
    SCHEMA_TABLE(tag, __VA_ARGS__)

#define SCHEMA_MEMBERS(...) SCHEMA_RESCAN(SCHEMA_EACH(SCHEMA_MEMBER, , __VA_ARGS__))
#define SCHEMA_MEMBER(tag, kind, name, ...) SCHEMA_TYPE_##kind name;

#define SCHEMA_TABLE(tag, ...)                                                              \
    [[maybe_unused]] static const struct schema_field tag##_fields[] = {                    \
        SCHEMA_RESCAN(SCHEMA_EACH(SCHEMA_ROW, tag, __VA_ARGS__)) {}};                       \
    [[maybe_unused]] static const struct schema tag##_schema = {sizeof(struct tag), tag##_fields}
#define SCHEMA_ROW(tag, kind, name, ...) \
    {#name, offsetof(struct tag, name), sizeof(SCHEMA_TYPE_##kind), SCHEMA_##kind __VA_OPT__(, .is_##__VA_ARGS__ = true)},

#define SCHEMA_ENUM(tag) SCHEMA_ENUM, .names = tag##_names, .name_count = COUNT_OF(tag##_names)
#define SCHEMA_ARRAY(tag) SCHEMA_ARRAY, .schema = &tag##_schema
#define SCHEMA_OBJECT(tag) SCHEMA_OBJECT, .schema = &tag##_schema

#define SCHEMA_TYPE_STRING const char *
#define SCHEMA_TYPE_NUMBER double
#define SCHEMA_TYPE_INTEGER int64_t
#define SCHEMA_TYPE_COUNT int64_t
#define SCHEMA_TYPE_FLAG bool
#define SCHEMA_TYPE_BOOLEAN struct optional_bool
#define SCHEMA_TYPE_RANGE struct number_range
#define SCHEMA_TYPE_ENUM(tag) enum tag
#define SCHEMA_TYPE_VALUE struct value
#define SCHEMA_TYPE_MAP struct value_map
#define SCHEMA_TYPE_STRINGS struct string_list
#define SCHEMA_TYPE_NUMBERS struct number_list
#define SCHEMA_TYPE_ARRAY(tag) struct tag##_list
#define SCHEMA_TYPE_OBJECT(tag) struct tag

// Expands `macro(tag, kind, name...)` for each row. Each rescan expands one more, up to 85.
#define SCHEMA_EACH(macro, tag, row, ...)        \
    SCHEMA_APPLY(macro, tag, SCHEMA_UNWRAP row)  \
    __VA_OPT__(SCHEMA_EACH_DEFERRED SCHEMA_PARENTHESES (macro, tag, __VA_ARGS__))
#define SCHEMA_EACH_DEFERRED() SCHEMA_EACH
#define SCHEMA_PARENTHESES ()
#define SCHEMA_APPLY(macro, ...) macro(__VA_ARGS__)
#define SCHEMA_UNWRAP(...) __VA_ARGS__
#define SCHEMA_RESCAN(...) SCHEMA_RESCAN2(SCHEMA_RESCAN2(SCHEMA_RESCAN2(SCHEMA_RESCAN2(__VA_ARGS__))))
#define SCHEMA_RESCAN2(...) SCHEMA_RESCAN1(SCHEMA_RESCAN1(SCHEMA_RESCAN1(SCHEMA_RESCAN1(__VA_ARGS__))))
#define SCHEMA_RESCAN1(...) SCHEMA_RESCAN0(SCHEMA_RESCAN0(SCHEMA_RESCAN0(SCHEMA_RESCAN0(__VA_ARGS__))))
#define SCHEMA_RESCAN0(...) __VA_ARGS__
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
