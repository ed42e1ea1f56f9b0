// The GGUF format, versions 2 and 3: two counts, the metadata, the tensors' descriptions, padding, and their data.
#include "base/units.h"
#include "workload/model_header.h"

#include <endian.h>
#include <inttypes.h>
#include <stdckdint.h>

// The format has no length field and few limits. These bound the time and memory that a hostile file takes.
constexpr uint64_t MAX_HEADER_SIZE = 256 * MIB;
constexpr uint64_t MAX_TENSOR_COUNT = 1 << 20;
constexpr int MAX_NAME_LENGTH = 65535;
constexpr int MAX_ARRAY_DEPTH = 8;
constexpr int MAX_DIMENSION_COUNT = 8;

enum gguf_value_type : uint8_t { GGUF_UINT16 = 2, GGUF_UINT32 = 4, GGUF_STRING = 8, GGUF_ARRAY = 9 };
static const uint8_t scalar_sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

// By ggml_type. Types keep being added, so a tensor of another type is only required to start within the file.
static const struct gguf_block_format {
    uint16_t element_count, size;
} block_formats[] = {
    [0] = {1, 4},      [1] = {1, 2},     [2] = {32, 18},    [3] = {32, 20},    [6] = {32, 22},    [7] = {32, 24},
    [8] = {32, 34},    [10] = {256, 84}, [11] = {256, 110}, [12] = {256, 144}, [13] = {256, 176}, [14] = {256, 210},
    [15] = {256, 292}, [16] = {256, 66}, [17] = {256, 74},  [18] = {256, 98},  [19] = {256, 50},  [20] = {32, 18},
    [21] = {256, 110}, [22] = {256, 82}, [23] = {256, 136}, [24] = {1, 1},     [25] = {1, 2},     [26] = {1, 4},
    [27] = {1, 8},     [28] = {1, 8},    [29] = {256, 56},  [30] = {1, 2},     [34] = {256, 54},  [35] = {256, 66},
    [39] = {32, 17},
};

struct gguf_reader {
    FILE *file;
    uint64_t offset, file_size;
    uint64_t alignment;
    char name[MAX_NAME_LENGTH + 1]; // of the current key or tensor
};

[[nodiscard]] static bool validate_remaining_size(const struct gguf_reader *reader, uint64_t count, uint64_t size,
                                                  struct error *err)
{
    if (count > (reader->file_size - reader->offset) / size)
        return raise_usage_error(err,
                                 "the file is truncated or corrupt: the GGUF header needs %.0f bytes at byte %" PRIu64
                                 ", but the file ends at %" PRIu64,
                                 (double)count * (double)size, reader->offset, reader->file_size);
    return reader->offset + count * size <= MAX_HEADER_SIZE ||
           raise_usage_error(err, "the GGUF header exceeds the limit of %" PRIu64 " bytes", MAX_HEADER_SIZE);
}

[[nodiscard]] static bool read_bytes(struct gguf_reader *reader, void *data, uint64_t size, struct error *err)
{
    if (!validate_remaining_size(reader, size, 1, err))
        return false;
    reader->offset += size;
    return fread(data, 1, size, reader->file) == size ||
           (ferror(reader->file) ? raise_error(err, "%m") : raise_usage_error(err, "the file is truncated"));
}

// Reads instead of seeking, which would take a system call for each token of a vocabulary.
[[nodiscard]] static bool skip_elements(struct gguf_reader *reader, uint64_t count, uint64_t size, struct error *err)
{
    char discarded[4096];
    bool ok = validate_remaining_size(reader, count, size, err);
    for (uint64_t end = reader->offset + count * size; ok && reader->offset < end;)
        ok = read_bytes(reader, discarded, MIN(end - reader->offset, sizeof discarded), err);
    return ok;
}

[[nodiscard]] static bool read_integer(struct gguf_reader *reader, size_t size, uint64_t *value, struct error *err)
{
    uint64_t bytes = 0;
    bool ok = read_bytes(reader, &bytes, size, err);
    *value = le64toh(bytes);
    return ok;
}

[[nodiscard]] static bool read_name(struct gguf_reader *reader, struct error *err)
{
    uint64_t length;
    if (!read_integer(reader, 8, &length, err))
        return false;
    if (length > MAX_NAME_LENGTH)
        return raise_usage_error(err, "the name at byte %" PRIu64 " has a length of %" PRIu64 ", over the limit of %d",
                                 reader->offset, length, MAX_NAME_LENGTH);
    reader->name[length] = '\0';
    return read_bytes(reader, reader->name, length, err);
}

[[nodiscard]] static bool skip_values(struct gguf_reader *reader, uint64_t type, uint64_t count, int depth,
                                      struct error *err)
{
    if (type >= COUNT_OF(scalar_sizes))
        return raise_usage_error(err, "the key '%.200s' has the unknown value type %" PRIu64, reader->name, type);
    if (depth > MAX_ARRAY_DEPTH)
        return raise_usage_error(err, "the key '%.200s' nests more than %d arrays", reader->name, MAX_ARRAY_DEPTH);
    if (scalar_sizes[type])
        return skip_elements(reader, count, scalar_sizes[type], err);
    bool ok = validate_remaining_size(reader, count, 8, err);
    for (uint64_t element_type = 0, length; ok && count > 0; count--) // a string is an array of type 0, bytes
        ok = (type == GGUF_STRING || read_integer(reader, 4, &element_type, err)) &&
             read_integer(reader, 8, &length, err) && skip_values(reader, element_type, length, depth + 1, err);
    return ok;
}

[[nodiscard]] static bool parse_metadata_entry(struct gguf_reader *reader, struct model_header *header,
                                               struct error *err)
{
    uint64_t type;
    if (!read_name(reader, err) || !read_integer(reader, 4, &type, err))
        return false;
    if (type == GGUF_UINT16 && text_equals(reader->name, "split.count"))
        return read_integer(reader, 2, &header->shard_count, err);
    if (!text_equals(reader->name, "general.alignment"))
        return skip_values(reader, type, 1, 0, err);
    return read_integer(reader, 4, &reader->alignment, err) &&
           ((type == GGUF_UINT32 && reader->alignment > 0) ||
            raise_usage_error(err, "general.alignment is not a positive 32-bit integer"));
}

[[nodiscard]] static bool parse_tensor_description(struct gguf_reader *reader, struct model_header *header,
                                                   struct error *err)
{
    struct tensor_extent tensor = {reader->name};
    uint64_t dimension_count, element_count = 1, type;
    if (!read_name(reader, err) || !read_integer(reader, 4, &dimension_count, err))
        return false;
    if (dimension_count > MAX_DIMENSION_COUNT)
        return raise_usage_error(err, "the tensor '%.200s' has %" PRIu64 " dimensions, over the limit of %d",
                                 tensor.name, dimension_count, MAX_DIMENSION_COUNT);
    bool overflows = false;
    for (uint64_t dimension; dimension_count > 0; dimension_count--) {
        if (!read_integer(reader, 8, &dimension, err))
            return false;
        overflows |= ckd_mul(&element_count, element_count, dimension);
    }
    if (!read_integer(reader, 4, &type, err) || !read_integer(reader, 8, &tensor.offset, err))
        return false;
    struct gguf_block_format format =
        type < COUNT_OF(block_formats) ? block_formats[type] : (struct gguf_block_format){};
    tensor.size = element_count > 0;
    if (overflows || (format.size && ckd_mul(&tensor.size, element_count / format.element_count, format.size)))
        return raise_usage_error(err, "the dimensions of the tensor '%.200s' overflow 64 bits", tensor.name);
    if (format.size && element_count % format.element_count != 0)
        return raise_usage_error(err, "the %" PRIu64 " elements of the tensor '%.200s' do not fill blocks of %d",
                                 element_count, tensor.name, format.element_count);
    if (tensor.offset % reader->alignment != 0)
        return raise_usage_error(err, "the offset %" PRIu64 " of the tensor '%.200s' is not aligned to %" PRIu64,
                                 tensor.offset, tensor.name, reader->alignment);
    return model_header_add_tensor(header, tensor, err);
}

bool gguf_parse_header(FILE *file, uint64_t file_size, struct model_header *header, struct error *err)
{
    AUTO_FREE struct gguf_reader *reader = xcalloc(1, sizeof *reader);
    reader->file = file;
    reader->file_size = file_size;
    reader->alignment = 32;
    uint64_t version, tensor_count, key_count;
    if (!read_bytes(reader, reader->name, 4, err))
        return false;
    if (!text_equals(reader->name, "GGUF"))
        return raise_usage_error(err, "the file does not start with the magic number GGUF");
    if (!read_integer(reader, 4, &version, err) || !read_integer(reader, 8, &tensor_count, err) ||
        !read_integer(reader, 8, &key_count, err))
        return false;
    if (version != 2 && version != 3)
        return raise_usage_error(err, "GGUF version %" PRIu64 " is unsupported; expected 2 or 3, little-endian",
                                 version);
    if (tensor_count > MAX_TENSOR_COUNT)
        return raise_usage_error(err, "the header's tensor count of %" PRIu64 " exceeds the limit of %" PRIu64,
                                 tensor_count, MAX_TENSOR_COUNT);
    bool ok = validate_remaining_size(reader, key_count, 13, err); // a name's length, a type and a byte
    for (; ok && key_count > 0; key_count--)
        ok = parse_metadata_entry(reader, header, err);
    for (; ok && tensor_count > 0; tensor_count--)
        ok = parse_tensor_description(reader, header, err);
    if (!ok)
        return false;
    header->data_offset = roundup(reader->offset, reader->alignment);
    return model_header_validate_extents(header, file_size, true, err);
}
