// The safetensors format: a little-endian 64-bit length, that many bytes of JSON, and the tensors' data.
//
// Objects are parsed one member at a time, since a tree of a hostile header would take gigabytes, and hide duplicates.
#include "measure/json.h"
#include "workload/model_header.h"

#include <endian.h>
#include <inttypes.h>
#include <stdckdint.h>

constexpr uint64_t MAX_JSON_SIZE = 100'000'000; // the format's limit on a header
constexpr int MAX_NESTED_VALUE_SIZE = 64 * KIB;

struct json_cursor {
    const char *start, *next, *end; // null-terminated
    json_tokener *tokener;
    struct model_header *header;
    shard_entry_visitor *visit_entry;
    void *visitor_context;
};

// Consumes the member's value.
typedef bool member_parser(struct json_cursor *cursor, const char *key, struct error *err);

static char peek_character(struct json_cursor *cursor)
{
    cursor->next += strspn(cursor->next, " \t\r\n");
    return *cursor->next;
}

static bool accept_character(struct json_cursor *cursor, char expected)
{
    bool matches = peek_character(cursor) == expected;
    cursor->next += matches;
    return matches;
}

[[nodiscard]] static bool raise_syntax_error(const struct json_cursor *cursor, const char *expected, struct error *err)
{
    return raise_usage_error(err, "invalid JSON at its byte %td: expected %s", cursor->next - cursor->start, expected);
}

// JSON's null yields nullptr.
[[nodiscard]] static bool parse_value(struct json_cursor *cursor, json_object **value, struct error *err)
{
    ptrdiff_t max_size = peek_character(cursor) == '"' ? PTRDIFF_MAX : MAX_NESTED_VALUE_SIZE;
    json_tokener_reset(cursor->tokener);
    *value = json_tokener_parse_ex(cursor->tokener, cursor->next, (int)MIN(cursor->end - cursor->next, max_size));
    if (json_tokener_get_error(cursor->tokener) != json_tokener_success)
        return raise_syntax_error(cursor, "a complete value, of at most 64 KiB unless it is a string", err);
    cursor->next += json_tokener_get_parse_end(cursor->tokener);
    return true;
}

[[nodiscard]] static bool parse_string(struct json_cursor *cursor, json_object **string, struct error *err)
{
    return peek_character(cursor) == '"' ? parse_value(cursor, string, err)
                                         : raise_syntax_error(cursor, "a string", err);
}

[[nodiscard]] static bool parse_object(struct json_cursor *cursor, member_parser *parse_member, struct error *err)
{
    if (!accept_character(cursor, '{'))
        return raise_syntax_error(cursor, "'{'", err);
    if (accept_character(cursor, '}'))
        return true;
    do {
        AUTO_UNREF json_object *key = nullptr;
        if (!parse_string(cursor, &key, err) ||
            !(accept_character(cursor, ':') || raise_syntax_error(cursor, "':'", err)) ||
            !parse_member(cursor, json_object_get_string(key), err))
            return false;
    } while (accept_character(cursor, ','));
    return accept_character(cursor, '}') || raise_syntax_error(cursor, "',' or '}'", err);
}

[[nodiscard]] static bool skip_member(struct json_cursor *cursor, const char *, struct error *err)
{
    AUTO_UNREF json_object *value = nullptr;
    return parse_value(cursor, &value, err);
}

// Parses the next `size` bytes of `file` as one object.
[[nodiscard]] static bool parse_document(FILE *file, uint64_t size, struct json_cursor cursor,
                                         member_parser *parse_member, struct error *err)
{
    AUTO_FREE char *text = xcalloc(size + 1, 1);
    if (fread(text, 1, size, file) != size)
        return ferror(file) ? raise_error(err, "%m") : raise_usage_error(err, "the file is truncated");
    cursor.start = cursor.next = text;
    cursor.end = text + size;
    cursor.tokener = require_allocation(json_tokener_new());
    bool ok = parse_object(&cursor, parse_member, err) &&
              ((!peek_character(&cursor) && cursor.next == cursor.end) || raise_syntax_error(&cursor, "its end", err));
    json_tokener_free(cursor.tokener);
    return ok;
}

// Returns 0 for an unknown type. Types keep being added, but each states its width, as BF16 and F8_E4M3 do.
static uint64_t get_element_bits(const char *dtype)
{
    if (text_equals(dtype, "BOOL"))
        return 8;
    size_t prefix_length = !strncmp(dtype, "BF", 2) ? 2 : *dtype && strchr("FIUC", *dtype);
    char *suffix;
    uint64_t bits = strtoul(dtype + prefix_length, &suffix, 10);
    bool is_valid_width = bits == 6 || (bits >= 4 && bits <= 128 && (bits & (bits - 1)) == 0);
    return prefix_length > 0 && is_valid_width && (!*suffix || *suffix == '_') ? bits : 0;
}

// Returns a negative value unless the element is a non-negative integer.
static int64_t get_array_integer(const json_object *array, size_t index)
{
    const json_object *element = json_object_array_get_idx(array, index);
    return json_object_is_type(element, json_type_int) ? json_object_get_int64(element) : -1;
}

[[nodiscard]] static bool decode_tensor(const json_object *entry, struct tensor_extent *tensor, struct error *err)
{
    json_object *dtype = json_get_member(entry, "dtype"), *shape = json_get_member(entry, "shape"),
                *offsets = json_get_member(entry, "data_offsets");
    if (!json_object_is_type(dtype, json_type_string) || !json_object_is_type(shape, json_type_array) ||
        !json_object_is_type(offsets, json_type_array) || json_object_array_length(offsets) != 2)
        return raise_usage_error(err, "expected a dtype, a shape and two data_offsets");
    int64_t begin = get_array_integer(offsets, 0), end = get_array_integer(offsets, 1);
    if (begin < 0 || end < begin)
        return raise_usage_error(err, "its data_offsets are not two ascending, non-negative integers");
    tensor->offset = begin;
    tensor->size = end - begin;
    uint64_t bits = get_element_bits(json_object_get_string(dtype));
    if (bits == 0)
        return raise_usage_error(err, "its dtype '%.40s' is unknown", json_object_get_string(dtype));
    for (size_t i = 0; i < json_object_array_length(shape); i++)
        if (get_array_integer(shape, i) < 0 || ckd_mul(&bits, bits, get_array_integer(shape, i)))
            return raise_usage_error(err, "dimension %zu of its shape is negative, too large or not an integer", i);
    return (bits % 8 == 0 && bits / 8 == tensor->size) ||
           raise_usage_error(err, "its shape and dtype need %.17g bytes, but its data_offsets span %" PRIu64,
                             (double)bits / 8, tensor->size);
}

[[nodiscard]] static bool parse_header_member(struct json_cursor *cursor, const char *key, struct error *err)
{
    if (text_equals(key, "__metadata__"))
        return peek_character(cursor) == '{' ? parse_object(cursor, skip_member, err) : skip_member(cursor, key, err);
    AUTO_UNREF json_object *entry = nullptr;
    struct tensor_extent tensor = {key};
    if (parse_value(cursor, &entry, err) && decode_tensor(entry, &tensor, err))
        return model_header_add_tensor(cursor->header, tensor, err);
    error_add_prefix(err, "the header's tensor '%.200s'", key);
    return false;
}

bool safetensors_parse_header(FILE *file, uint64_t file_size, struct model_header *header, struct error *err)
{
    uint64_t json_size;
    if (file_size < sizeof json_size || fread(&json_size, sizeof json_size, 1, file) != 1)
        return raise_usage_error(err, "the file is truncated: its %" PRIu64 " bytes hold no header", file_size);
    json_size = le64toh(json_size);
    if (json_size > MAX_JSON_SIZE)
        return raise_usage_error(err,
                                 "the header length of %" PRIu64 " bytes exceeds the safetensors limit of %" PRIu64
                                 "; the file is corrupt, or neither safetensors nor GGUF",
                                 json_size, MAX_JSON_SIZE);
    header->data_offset = sizeof json_size + json_size;
    if (header->data_offset > file_size)
        return raise_usage_error(err, "the file is truncated: it has %" PRIu64 " bytes, and its header needs %" PRIu64,
                                 file_size, header->data_offset);
    return parse_document(file, json_size, (struct json_cursor){.header = header}, parse_header_member, err) &&
           model_header_validate_extents(header, file_size, false, err);
}

[[nodiscard]] static bool parse_weight_map_member(struct json_cursor *cursor, const char *key, struct error *err)
{
    AUTO_UNREF json_object *shard_name = nullptr;
    return parse_string(cursor, &shard_name, err) &&
           cursor->visit_entry(cursor->visitor_context, key, json_object_get_string(shard_name), err);
}

[[nodiscard]] static bool parse_index_member(struct json_cursor *cursor, const char *key, struct error *err)
{
    return text_equals(key, "weight_map") ? parse_object(cursor, parse_weight_map_member, err)
                                          : skip_member(cursor, key, err);
}

bool safetensors_parse_index(FILE *file, uint64_t file_size, shard_entry_visitor *visit, void *context,
                             struct error *err)
{
    if (file_size > MAX_JSON_SIZE)
        return raise_usage_error(err, "the index exceeds the limit of %" PRIu64 " bytes", MAX_JSON_SIZE);
    return parse_document(file, file_size, (struct json_cursor){.visit_entry = visit, .visitor_context = context},
                          parse_index_member, err);
}
