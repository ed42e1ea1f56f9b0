#include "profile/native/array_metadata.h"

#include "base/text.h"

#include <endian.h>
#include <fcntl.h>
#include <json-c/json.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_METADATA_BYTES = 1 << 20;
constexpr int MAX_THRIFT_DEPTH = 16;

static int parse_zarr_shape(json_object *list, int64_t shape[MAX_ARRAY_RANK])
{
    size_t rank = json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
    for (size_t i = 0; rank <= MAX_ARRAY_RANK && i < rank; i++)
        shape[i] = json_object_get_int64(json_object_array_get_idx(list, i));
    return rank <= MAX_ARRAY_RANK ? (int)rank : 0;
}

static json_object *find_json_value(json_object *root, const char *pointer)
{
    json_object *value = nullptr;
    return root && !json_pointer_get(root, pointer, &value) ? value : nullptr;
}

// Version 2 gives the type's size in bytes ("<f4"), and version 3 in bits ("float32").
static uint32_t parse_zarr_element_size(json_object *root)
{
    json_object *old_type = find_json_value(root, "/dtype");
    const char *type = json_object_get_string(old_type ?: find_json_value(root, "/data_type")) ?: "";
    unsigned long size = strtoul(type + strcspn(type, "0123456789"), nullptr, 10) / (old_type ? 1 : 8);
    return !strcmp(type, "bool") ? 1 : size && size <= UINT16_MAX ? size : sizeof(double);
}

// The chunk grid of a sharded array describes its shards; the sharding codec has the shape of the chunks.
bool array_metadata_parse_zarr(const char *json, struct array_layout *layout)
{
    json_object *root = json_tokener_parse(json);
    json_object *inner_chunks = find_json_value(root, "/codecs/0/configuration/chunk_shape");
    json_object *grid = find_json_value(root, "/chunk_grid/configuration/chunk_shape");
    json_object *chunks = inner_chunks ?: grid ?: find_json_value(root, "/chunks");
    *layout = (struct array_layout){ARRAY_ZARR, .element_size = parse_zarr_element_size(root)};
    layout->rank = parse_zarr_shape(find_json_value(root, "/shape"), layout->shape);
    bool is_valid = layout->rank && parse_zarr_shape(chunks, layout->chunk_shape) == layout->rank;
    if (inner_chunks)
        strcpy(layout->filters, "sharding");
    json_object_put(root);
    return is_valid && *layout->chunk_shape > 0;
}

// Thrift's compact protocol. On an error, `next` becomes null and every read returns 0.
struct thrift_reader {
    const uint8_t *next, *end;
};

enum thrift_type : uint8_t {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_STRUCT = 12,
};

static void skip_thrift_bytes(struct thrift_reader *reader, uint64_t count)
{
    reader->next = reader->next && count <= (uint64_t)(reader->end - reader->next) ? reader->next + count : nullptr;
}

static uint8_t read_thrift_byte(struct thrift_reader *reader)
{
    skip_thrift_bytes(reader, 1);
    return reader->next ? reader->next[-1] : 0;
}

static uint64_t read_thrift_varint(struct thrift_reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7)
        value |= (uint64_t)((byte = read_thrift_byte(reader)) & 0x7f) << shift;
    return value;
}

// Returns the type of the next field, and advances `*id` to its number.
static enum thrift_type read_thrift_field(struct thrift_reader *reader, uint64_t *id)
{
    uint8_t header = read_thrift_byte(reader);
    if (header)
        *id = header >> 4 ? *id + (header >> 4) : read_thrift_varint(reader) / 2;
    return header & 15;
}

static uint64_t read_thrift_list_size(struct thrift_reader *reader, enum thrift_type *element_type)
{
    uint8_t header = read_thrift_byte(reader);
    *element_type = header & 15;
    return header >> 4 < 15 ? header >> 4 : read_thrift_varint(reader);
}

// Handles the types that occur in a schema. A Boolean field has its value in its header.
static void skip_thrift_value(struct thrift_reader *reader, enum thrift_type type, int depth)
{
    if (type == THRIFT_BYTE || type == THRIFT_DOUBLE) {
        skip_thrift_bytes(reader, type == THRIFT_BYTE ? 1 : sizeof(double));
    } else if (type >= THRIFT_I16 && type <= THRIFT_BINARY) {
        uint64_t value = read_thrift_varint(reader);
        skip_thrift_bytes(reader, type == THRIFT_BINARY ? value : 0);
    } else if (type == THRIFT_LIST && depth < MAX_THRIFT_DEPTH) {
        for (uint64_t count = read_thrift_list_size(reader, &type); count > 0 && reader->next; count--)
            skip_thrift_value(reader, MAX(type, THRIFT_BYTE), depth + 1);
    } else if (type == THRIFT_STRUCT && depth < MAX_THRIFT_DEPTH) {
        for (uint64_t id = 0; (type = read_thrift_field(reader, &id));)
            skip_thrift_value(reader, type, depth + 1);
    } else if (type > THRIFT_FALSE) {
        reader->next = nullptr;
    }
}

// FileMetaData begins with the version, the schema, the number of rows and the list of row groups.
bool array_metadata_parse_parquet(const uint8_t *footer, size_t size, int64_t file_size, struct array_layout *layout)
{
    constexpr int FIELD_ROW_COUNT = 3;
    constexpr int FIELD_ROW_GROUPS = 4;
    struct thrift_reader reader = {footer, footer + size};
    uint64_t id = 0, row_count = 0, group_count = 0;
    for (enum thrift_type type; !group_count && (type = read_thrift_field(&reader, &id));)
        if (id == FIELD_ROW_COUNT && type == THRIFT_I64)
            row_count = read_thrift_varint(&reader) / 2;
        else if (id == FIELD_ROW_GROUPS && type == THRIFT_LIST)
            group_count = read_thrift_list_size(&reader, &type);
        else
            skip_thrift_value(&reader, type, 0);
    if (!reader.next || !row_count || !group_count)
        return false;
    *layout = (struct array_layout){
        ARRAY_PARQUET, .rank = 1, .element_size = MIN((uint64_t)file_size / row_count + 1, UINT32_MAX),
        .shape = {(int64_t)row_count}, .chunk_shape = {(int64_t)((row_count - 1) / group_count + 1)}};
    return true;
}

// A Parquet file ends with its footer, the footer's size and a magic number.
static off_t find_parquet_footer(int fd, off_t file_size)
{
    struct {
        uint32_t footer_size;
        char magic[4];
    } trailer;
    off_t offset = file_size - (off_t)sizeof trailer;
    bool is_parquet =
        pread(fd, &trailer, sizeof trailer, offset) == sizeof trailer && !memcmp(trailer.magic, "PAR1", 4);
    return is_parquet ? offset - le32toh(trailer.footer_size) : -1;
}

static bool is_zarr_metadata(const char *path)
{
    return !strcmp(basename(path), "zarr.json") || !strcmp(basename(path), ".zarray");
}

bool array_metadata_matches_path(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return is_zarr_metadata(path) || text_equals(suffix, ".parquet") || text_equals(suffix, ".parq") ||
           text_equals(suffix, ".pq");
}

bool array_metadata_read_file(const char *path, struct array_layout *layout)
{
    struct stat status;
    int fd = !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    AUTO_FREE char *content = xcalloc(MAX_METADATA_BYTES + 1, 1);
    off_t offset = is_zarr_metadata(path) ? 0 : find_parquet_footer(fd, status.st_size);
    ssize_t size = pread(fd, content, MAX_METADATA_BYTES, offset);
    close(fd);
    return size > 0 && (is_zarr_metadata(path)
                            ? array_metadata_parse_zarr(content, layout)
                            : array_metadata_parse_parquet((const uint8_t *)content, size, status.st_size, layout));
}
