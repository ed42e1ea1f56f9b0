// Finds and validates the files of a model, or writes a synthetic one.
#pragma once

#include "workload/file_list.h"

enum model_format : uint8_t { MODEL_SAFETENSORS, MODEL_GGUF };

struct model_files {
    struct storage_target *target; // read-only; null if the directory has no model
    struct file_list list;
    const char *path; // absolute and interned
    enum model_format format;
    int64_t tensor_count;
    int64_t unwritten_bytes; // in holes, whose reads do not access the device
    bool allows_direct;
};

// `path` is a model file, a sharded model's index, or a directory. The caller owns the target and the list, even after
// a failure.
[[nodiscard]] bool model_files_open(const char *path, struct model_files *model, struct error *err);

// Returns the shards of a synthetic safetensors model with about `size` bytes of tensors.
struct file_list model_plan_synthetic_files(uint64_t size, int64_t *tensor_count);

// Writes those shards, with the fileset's pattern as the tensors' data. Not collective.
[[nodiscard]] bool model_write_synthetic_files(const struct io_params *params, struct fileset *files,
                                               const struct file_list *list, struct error *err);
