// Validates the header of a safetensors or GGUF file. Errors state only the cause; the caller adds the path.
#pragma once

#include "base/error.h"
#include "base/string_map.h"
#include "measure/value.h"

struct tensor_extent {
    const char *name;
    uint64_t offset, size; // within the data that follows the header
};

// A zeroed one is empty.
struct model_header {
    LIST_MEMBERS(struct tensor_extent);
    struct string_map tensor_names;
    uint64_t data_offset;
    uint64_t shard_count; // as a GGUF file states it, or 0
};

// `file` is at its start. After a failure, `header` must still be cleared.
[[nodiscard]] bool safetensors_parse_header(FILE *file, uint64_t file_size, struct model_header *header,
                                            struct error *err);
[[nodiscard]] bool gguf_parse_header(FILE *file, uint64_t file_size, struct model_header *header, struct error *err);

typedef bool shard_entry_visitor(void *context, const char *tensor_name, const char *shard_name, struct error *err);

// Visits each entry of the "weight_map" of a sharded model's index.
[[nodiscard]] bool safetensors_parse_index(FILE *file, uint64_t file_size, shard_entry_visitor *visit, void *context,
                                           struct error *err);

// Fails if the name is a duplicate. Copies the name.
[[nodiscard]] bool model_header_add_tensor(struct model_header *header, struct tensor_extent tensor, struct error *err);

// Fails if tensors overlap or extend past the file, or unless `allows_gaps`, if any data belongs to no tensor.
[[nodiscard]] bool model_header_validate_extents(struct model_header *header, uint64_t file_size, bool allows_gaps,
                                                 struct error *err);

void model_header_clear(struct model_header *header);

#define AUTO_CLEAR_MODEL_HEADER [[gnu::cleanup(model_header_clear)]]
