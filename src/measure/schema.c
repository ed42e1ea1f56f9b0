#include "measure/schema.h"

#include "base/text.h"
#include "measure/json.h"

#include <math.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses): `field` is declared
#define FOR_EACH_FIELD(schema, field) for (const struct schema_field *field = (schema)->fields; field->key; field++)

// The member that `member` points to, as the C type of its kind.
#define MEMBER(type) (*(typeof(type) *)member)

static void *get_element(const struct schema *schema, const struct untyped_list *list, size_t index)
{
    return list->items + index * schema->size;
}

// The member is zeroed on entry, which makes the other kinds absent.
static void init_member(const struct schema_field *field, void *member)
{
    if (field->kind == SCHEMA_NUMBER)
        MEMBER(double) = NAN;
    else if (field->kind == SCHEMA_INTEGER)
        MEMBER(int64_t) = UNSET;
    else if (field->kind == SCHEMA_RANGE)
        MEMBER(struct number_range) = (struct number_range){NAN, NAN};
    else if (field->kind == SCHEMA_OBJECT)
        schema_init_object(field->schema, member);
}

void schema_init_object(const struct schema *schema, void *object)
{
    FOR_EACH_FIELD(schema, field)
        init_member(field, (char *)object + field->offset);
}

static void free_member(const struct schema_field *field, void *member)
{
    if (field->kind == SCHEMA_OBJECT)
        schema_free_object(field->schema, member);
    else if (field->kind == SCHEMA_ARRAY)
        schema_clear_list(field->schema, member);
    else if (field->kind >= SCHEMA_MAP)
        list_free_items(member);
}

void schema_free_object(const struct schema *schema, void *object)
{
    FOR_EACH_FIELD(schema, field)
        free_member(field, (char *)object + field->offset);
}

void schema_clear_object(const struct schema *schema, void *object)
{
    schema_free_object(schema, object);
    schema_init_object(schema, memset(object, 0, schema->size));
}

void schema_clear_list(const struct schema *schema, void *list)
{
    struct untyped_list *elements = list;
    for (size_t i = 0; i < elements->count; i++)
        schema_free_object(schema, get_element(schema, elements, i));
    free(elements->items);
    *elements = (struct untyped_list){};
}

void *schema_append_element(const struct schema *schema, void *list)
{
    struct untyped_list *elements = list;
    elements->items = array_grow(elements->items, elements->count, schema->size);
    void *element = get_element(schema, elements, elements->count++);
    schema_init_object(schema, element);
    return element;
}

static bool is_member_present(const struct schema_field *field, const void *member)
{
    switch (field->kind) {
    case SCHEMA_STRING:
        return MEMBER(const char *const);
    case SCHEMA_NUMBER:
        return isfinite(MEMBER(const double));
    case SCHEMA_INTEGER:
        return MEMBER(const int64_t) >= 0;
    case SCHEMA_COUNT:
        return MEMBER(const int64_t);
    case SCHEMA_FLAG:
        return MEMBER(const bool);
    case SCHEMA_BOOLEAN:
        return MEMBER(const struct optional_bool).is_present;
    case SCHEMA_ENUM:
    case SCHEMA_VALUE: // which starts with its kind
        return MEMBER(const int);
    case SCHEMA_RANGE:
        return isfinite(MEMBER(const struct number_range).low) && isfinite(MEMBER(const struct number_range).high);
    case SCHEMA_OBJECT:
        FOR_EACH_FIELD(field->schema, inner)
            if (inner->is_required || is_member_present(inner, (const char *)member + inner->offset))
                return true;
        return false;
    default:
        return MEMBER(const struct untyped_list).count > 0 || MEMBER(const struct untyped_list).is_present;
    }
}

static json_object *encode_list(const struct schema_field *field, const void *member)
{
    const struct untyped_list *list = member;
    json_object *json = field->kind == SCHEMA_MAP ? json_object_new_object() : json_object_new_array();
    for (size_t i = 0; i < list->count; i++) {
        if (field->kind == SCHEMA_MAP) {
            const struct named_value *entry = &MEMBER(const struct value_map).items[i];
            AUTO_FREE char *key = text_escape_invalid_utf8(entry->name);
            json_put_member(json, key, value_encode_json(entry->value));
        } else if (field->kind == SCHEMA_STRINGS) {
            json_push_element(json, json_new_string(MEMBER(const struct string_list).items[i]));
        } else if (field->kind == SCHEMA_NUMBERS) {
            json_push_element(json, json_new_number(MEMBER(const struct number_list).items[i]));
        } else {
            json_push_element(json, schema_encode_object(field->schema, get_element(field->schema, list, i), nullptr));
        }
    }
    return json;
}

static json_object *encode_member(const struct schema_field *field, const void *member)
{
    switch (field->kind) {
    case SCHEMA_STRING:
        return json_new_string(MEMBER(const char *const));
    case SCHEMA_NUMBER:
        return json_new_number(MEMBER(const double));
    case SCHEMA_INTEGER:
    case SCHEMA_COUNT:
        return json_object_new_int64(MEMBER(const int64_t));
    case SCHEMA_FLAG:
    case SCHEMA_BOOLEAN: // which starts with its value
        return json_object_new_boolean(MEMBER(const bool));
    case SCHEMA_RANGE:
        json_object *bounds = json_object_new_array();
        json_push_element(bounds, json_new_number(MEMBER(const struct number_range).low));
        json_push_element(bounds, json_new_number(MEMBER(const struct number_range).high));
        return bounds;
    case SCHEMA_ENUM:
        return json_new_string(field->names[MEMBER(const int)]);
    case SCHEMA_VALUE:
        return value_encode_json(MEMBER(const struct value));
    case SCHEMA_OBJECT:
        return schema_encode_object(field->schema, member, nullptr);
    default:
        return encode_list(field, member);
    }
}

json_object *schema_encode_object(const struct schema *schema, const void *object, json_object *json)
{
    json = json ?: json_object_new_object();
    FOR_EACH_FIELD(schema, field)
        if (field->is_required || is_member_present(field, (const char *)object + field->offset))
            json_put_member(json, field->key, encode_member(field, (const char *)object + field->offset));
    return json;
}

static double decode_number(json_object *json)
{
    bool is_number = json_object_is_type(json, json_type_double) || json_object_is_type(json, json_type_int);
    return is_number ? json_object_get_double(json) : NAN;
}

// Appends to the list at `member`.
static void decode_list(const struct schema_field *field, void *member, json_object *json)
{
    if (!json_object_is_type(json, field->kind == SCHEMA_MAP ? json_type_object : json_type_array))
        return;
    MEMBER(struct untyped_list).is_present = true;
    if (field->kind == SCHEMA_MAP) {
        json_object_object_foreach(json, key, value)
            if (value)
                *LIST_APPEND(&MEMBER(struct value_map)) =
                    (struct named_value){text_intern(key), value_decode_json(value)};
        return;
    }
    json_object *element;
    for (size_t i = 0; (element = json_object_array_get_idx(json, i)); i++) {
        if (field->kind == SCHEMA_STRINGS)
            string_list_append(member, json_object_get_string(element));
        else if (field->kind == SCHEMA_NUMBERS)
            *LIST_APPEND(&MEMBER(struct number_list)) = decode_number(element);
        else
            schema_decode_object(field->schema, schema_append_element(field->schema, member), element);
    }
}

// The member is absent on entry, and stays so if `json` is of the wrong type.
static void decode_member(const struct schema_field *field, void *member, json_object *json)
{
    const char *string = json_object_is_type(json, json_type_string) ? json_object_get_string(json) : nullptr;
    bool is_boolean = json_object_is_type(json, json_type_boolean);
    switch (field->kind) {
    case SCHEMA_STRING:
        MEMBER(const char *) = text_intern(string);
        break;
    case SCHEMA_NUMBER:
        MEMBER(double) = decode_number(json);
        break;
    case SCHEMA_INTEGER:
    case SCHEMA_COUNT:
        if (field->kind == SCHEMA_COUNT ? isfinite(decode_number(json)) : decode_number(json) >= 0)
            MEMBER(int64_t) = json_object_get_int64(json);
        break;
    case SCHEMA_FLAG:
        MEMBER(bool) = is_boolean && json_object_get_boolean(json);
        break;
    case SCHEMA_BOOLEAN:
        MEMBER(struct optional_bool) = (struct optional_bool){is_boolean && json_object_get_boolean(json), is_boolean};
        break;
    case SCHEMA_RANGE:
        if (json_object_is_type(json, json_type_array) && json_object_array_length(json) == 2)
            MEMBER(struct number_range) = (struct number_range){decode_number(json_object_array_get_idx(json, 0)),
                                                                decode_number(json_object_array_get_idx(json, 1))};
        break;
    case SCHEMA_ENUM:
        for (int i = 1; i < field->name_count; i++)
            if (text_equals(string, field->names[i]))
                MEMBER(int) = i;
        break;
    case SCHEMA_VALUE:
        MEMBER(struct value) = value_decode_json(json);
        break;
    case SCHEMA_OBJECT:
        schema_decode_object(field->schema, member, json);
        break;
    default:
        decode_list(field, member, json);
    }
}

// Most members of a schema are absent, so this is faster than a hash lookup of each.
void schema_decode_object(const struct schema *schema, void *object, json_object *json)
{
    if (!json_object_is_type(json, json_type_object))
        return;
    json_object_object_foreach(json, key, value) {
        const struct schema_field *field = schema->fields;
        while (field->key && (*field->key != *key || strcmp(field->key, key) != 0))
            field++;
        if (field->key)
            decode_member(field, (char *)object + field->offset, value);
    }
}

// The member is absent on entry.
static void copy_member(const struct schema_field *field, void *member, const void *source)
{
    if (field->kind == SCHEMA_STRING) {
        MEMBER(const char *) = value_from_string(*(const char *const *)source).text;
    } else if (field->kind == SCHEMA_OBJECT) {
        schema_merge_object(field->schema, member, source);
    } else if (field->kind < SCHEMA_MAP) {
        memcpy(member, source, field->size);
    } else {
        const struct untyped_list *list = source;
        MEMBER(struct untyped_list).is_present = true;
        for (size_t i = 0; i < list->count; i++) {
            if (field->kind == SCHEMA_MAP)
                *LIST_APPEND(&MEMBER(struct value_map)) = ((const struct value_map *)source)->items[i];
            else if (field->kind == SCHEMA_STRINGS)
                string_list_append(member, value_from_string(string_list_get(source, i)).text);
            else if (field->kind == SCHEMA_NUMBERS)
                *LIST_APPEND(&MEMBER(struct number_list)) = ((const struct number_list *)source)->items[i];
            else
                schema_merge_object(field->schema, schema_append_element(field->schema, member),
                                    get_element(field->schema, list, i));
        }
    }
}

void schema_merge_object(const struct schema *schema, void *destination, const void *source)
{
    FOR_EACH_FIELD(schema, field) {
        void *member = (char *)destination + field->offset;
        if (is_member_present(field, (const char *)source + field->offset)) {
            free_member(field, member);
            init_member(field, memset(member, 0, field->size));
            copy_member(field, member, (const char *)source + field->offset);
        }
    }
}

void schema_gather_list(const struct schema *schema, void *list, const struct group *group)
{
    struct schema_field field = {.kind = SCHEMA_ARRAY, .schema = schema};
    AUTO_UNREF json_object *own = encode_list(&field, list);
    AUTO_FREE char **messages = group_gather_strings(group, json_serialize_line(own));
    for (int rank = 1; messages && rank < group->size; rank++) {
        AUTO_UNREF json_object *received = json_tokener_parse(messages[rank]);
        decode_list(&field, list, received);
    }
}

void schema_visit_scalars(const struct schema *schema, const void *object, const char *prefix, schema_visitor *visit,
                          void *context)
{
    FOR_EACH_FIELD(schema, field) {
        const void *member = (const char *)object + field->offset;
        AUTO_FREE char *name = xasprintf("%s%s%s", prefix, *prefix ? " " : "", field->key);
        if (field->kind == SCHEMA_OBJECT) {
            schema_visit_scalars(field->schema, member, name, visit, context);
        } else if (field->kind == SCHEMA_ARRAY) {
            for (size_t i = 0; i < MEMBER(const struct untyped_list).count; i++)
                schema_visit_scalars(field->schema, get_element(field->schema, member, i), name, visit, context);
        } else if (field->kind < SCHEMA_RANGE && is_member_present(field, member)) {
            AUTO_UNREF json_object *json = encode_member(field, member);
            visit(context, name, value_decode_json(json));
        }
    }
}
