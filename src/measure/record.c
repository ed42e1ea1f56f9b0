#include "measure/record.h"

#include "base/text.h"
#include "measure/json.h"

static const struct schema common_only_schema = {sizeof(struct record), (const struct schema_field[]){{}}};

static const struct {
    const char *name;
    const struct schema *schema; // of the members that follow the common ones
} record_types[] = {
    [RECORD_UNKNOWN] = {nullptr, &common_only_schema},
    [RECORD_RUN] = {"run", &run_record_schema},
    [RECORD_POINT] = {"point", &point_schema},
    [RECORD_VERDICT] = {"verdict", &verdict_schema},
    [RECORD_ABSENT] = {"absent", &absent_record_schema},
    [RECORD_PLAN] = {"plan", &plan_record_schema},
    [RECORD_NODE] = {"node", &node_record_schema},
    [RECORD_LINK_ERRORS] = {"link_errors", &link_errors_record_schema},
    [RECORD_LINK_PROBES] = {"link_probes", &link_probes_record_schema},
    [RECORD_RANKING] = {"ranking", &ranking_record_schema},
    [RECORD_WHATIF] = {"whatif", &whatif_record_schema},
    [RECORD_END] = {"end", &common_only_schema},
};

struct record *record_create(enum record_type type)
{
    struct record *record = xcalloc(1, record_types[type].schema->size);
    record->type = type;
    schema_init_object(record_types[type].schema, record);
    return record;
}

void record_merge(struct record *destination, const struct record *source)
{
    schema_merge_object(&record_schema, destination, source);
    schema_merge_object(record_types[source->type].schema, destination, source);
}

struct record *record_copy(const struct record *record)
{
    struct record *copy = record_create(record->type);
    record_merge(copy, record);
    copy->is_copy = true;
    copy->source_path = record->source_path;
    copy->source_line = record->source_line ? xstrdup(record->source_line) : nullptr;
    return copy;
}

void record_free(void *record)
{
    struct record *header = record;
    if (header) {
        schema_free_object(record_types[header->type].schema, header);
        free(header->source_line);
    }
    free(record);
}

static json_object *encode_record(const struct record *record)
{
    json_object *json = json_new_record(record_types[record->type].name);
    schema_encode_object(&record_schema, record, json);
    return schema_encode_object(record_types[record->type].schema, record, json);
}

struct record *record_parse_line(const char *line, bool keep_source)
{
    static thread_local json_tokener *tokener; // creating one per line would take a tenth of the time of parsing
    tokener = tokener ?: json_tokener_new();
    json_tokener_reset(tokener);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    size_t length = MIN(strcspn(line, "\r\n"), INT_MAX);
    json_object *strict_json = json_tokener_parse_ex(tokener, line, (int)length);
    AUTO_UNREF json_object *json = strict_json ?: json_tokener_parse(line);
    json_object *name = json_get_member(json, "type");
    if (!json_object_is_type(name, json_type_string))
        return nullptr;
    enum record_type type = COUNT_OF(record_types) - 1;
    while (type != RECORD_UNKNOWN && strcmp(json_object_get_string(name), record_types[type].name) != 0)
        type--;
    struct record *record = record_create(type);
    schema_decode_object(&record_schema, record, json);
    schema_decode_object(record_types[type].schema, record, json);
    if (keep_source || type == RECORD_UNKNOWN)
        record->source_line = strict_json ? xasprintf("%.*s", (int)length, line) : xstrdup(json_serialize_line(json));
    return record;
}

// Replaces only the members that were changed, so that those unknown to this release are preserved at any depth.
static void apply_changes(const struct record *copy, json_object *source)
{
    AUTO_FREE_RECORD struct record *original = record_parse_line(copy->source_line, false);
    AUTO_UNREF json_object *before = encode_record(original), *after = encode_record(copy);
    json_object_object_foreach(before, old_key, old_value)
        if (old_value && !json_get_member(after, old_key))
            json_object_object_del(source, old_key);
    json_object_object_foreach(after, key, value)
        if (!json_object_equal(value, json_get_member(before, key)))
            json_put_member(source, key, json_object_get(value));
}

char *record_serialize_line(const struct record *record)
{
    if (record->source_line && !record->is_copy)
        return xstrdup(record->source_line);
    AUTO_UNREF json_object *json =
        record->source_line ? json_tokener_parse(record->source_line) : encode_record(record);
    if (record->source_line)
        apply_changes(record, json);
    return xstrdup(json_serialize_line(json));
}

void record_list_append(struct record_list *list, struct record *record)
{
    *LIST_APPEND(list) = record;
}

struct record *record_list_get(const struct record_list *list, size_t index)
{
    return index < list->count ? list->items[index] : nullptr;
}

void record_list_move(struct record_list *destination, struct record_list *source)
{
    FOR_EACH_POINTER(source, record)
        record_list_append(destination, record);
    free(source->items);
    *source = (struct record_list){};
}

void record_list_gather(struct record_list *list, const struct group *group)
{
    AUTO_FREE char *own = nullptr;
    size_t length;
    FILE *stream = xopen_memstream(&own, &length);
    for (size_t i = 0; group->rank != 0 && i < list->count; i++) {
        AUTO_FREE char *line = record_serialize_line(list->items[i]);
        fprintf(stream, "%s\n", line);
    }
    fclose(stream);
    AUTO_FREE char **messages = group_gather_strings(group, own);
    for (char **rest = messages; rest && *rest; rest++)
        while (**rest)
            record_list_append(list, record_parse_line(strsep(rest, "\n"), false));
}

void *record_list_find_next(const struct record_list *list, enum record_type type, size_t *index)
{
    struct record *record = nullptr;
    while (!record && *index < list->count)
        record = record_match_type(list->items[(*index)++], type);
    return record;
}

size_t record_list_count_type(const struct record_list *list, enum record_type type)
{
    size_t count = 0;
    for (size_t index = 0; record_list_find_next(list, type, &index);)
        count++;
    return count;
}

void record_list_clear(struct record_list *list)
{
    FOR_EACH_POINTER(list, record)
        record_free(record);
    free(list->items);
    *list = (struct record_list){};
}
