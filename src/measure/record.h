// Creates, copies, serializes and lists the records of record_types.h.
#pragma once

#include "measure/record_types.h"

// A record with every member absent.
struct record *record_create(enum record_type type);
#define RECORD_CREATE(tag) ((struct tag *)record_create(tag##_type_id))

// `record` as a `struct tag *`; nullptr if it is nullptr or of another type.
#define RECORD_AS(tag, record) ((struct tag *)record_match_type(record, tag##_type_id))

static inline struct record *record_match_type(const struct record *record, enum record_type type)
{
    return record && record->type == type ? (struct record *)record : nullptr;
}

// A deep copy. To change a loaded record, change a copy: the original is written as it was read.
struct record *record_copy(const struct record *record);
#define RECORD_COPY(typed_record) ((typeof_unqual(*(typed_record)) *)record_copy(&(typed_record)->record))

// Replaces the members of `destination` that are present in `source`, which is of the same type.
void record_merge(struct record *destination, const struct record *source);

// Takes a pointer to any type of record, or nullptr.
void record_free(void *record);

#define AUTO_FREE_RECORD [[gnu::cleanup(record_free_indirect)]]

static inline void record_free_indirect(void *pointer)
{
    record_free(*(void **)pointer);
}

// nullptr unless `line` is a JSON object with a `type`.
struct record *record_parse_line(const char *line, bool keep_source);

// One line of JSON, without the newline. The caller frees it.
char *record_serialize_line(const struct record *record);

// Owns its records. A zeroed one is empty.
struct record_list {
    size_t count;
    struct record **items;
};

// Takes ownership of `record`, such as `&verdict->record`.
void record_list_append(struct record_list *list, struct record *record);

// nullptr if `index` is out of range, as `count - 1` is for an empty list.
struct record *record_list_get(const struct record_list *list, size_t index);

// Appends the records of `source` to `destination`, and leaves `source` empty.
void record_list_move(struct record_list *destination, struct record_list *source);

// Collective. Appends copies of every other rank's records to the list of rank 0, in rank order.
void record_list_gather(struct record_list *list, const struct group *group);

size_t record_list_count_type(const struct record_list *list, enum record_type type);

// Frees the records, and leaves the list empty. An item that was set to nullptr is skipped.
void record_list_clear(struct record_list *list);

#define AUTO_CLEAR_RECORDS [[gnu::cleanup(record_list_clear)]]

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared
// Declares `name` as each pointer of a record_list or point_list in turn. The body may append.
#define FOR_EACH_POINTER(list, name)                                             \
    for (size_t name##_index = 0, name##_once = 1; name##_once; name##_once = 0) \
        for (typeof(*(list)->items) name;                                        \
             name##_index < (list)->count && ((void)(name = (list)->items[name##_index]), true); name##_index++)

// Declares `struct tag *name` as each record of that type in turn.
#define FOR_EACH_RECORD(list, tag, name)                                         \
    for (size_t name##_index = 0, name##_once = 1; name##_once; name##_once = 0) \
        for (struct tag * name; (name = record_list_find_next(list, tag##_type_id, &name##_index));)
// NOLINTEND(bugprone-macro-parentheses)

// The first record of `type` at or after *index, which moves past it; or nullptr.
void *record_list_find_next(const struct record_list *list, enum record_type type, size_t *index);
