// Reads the layout of Zarr arrays and Parquet files, whose libraries have no calls that the recorder could wrap.
#pragma once

#include "profile/array_layout.h"

#include <stddef.h>

// Whether `path` is named like the metadata file of a Zarr array, or like a Parquet file.
bool array_metadata_matches_path(const char *path);

// These return false if the input does not describe an array with regular chunks.
[[nodiscard]] bool array_metadata_read_file(const char *path, struct array_layout *layout);
[[nodiscard]] bool array_metadata_parse_zarr(const char *json, struct array_layout *layout);
[[nodiscard]] bool array_metadata_parse_parquet(const uint8_t *footer, size_t size, int64_t file_size,
                                                struct array_layout *layout);
