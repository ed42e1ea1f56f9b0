// Sentences about chunked arrays, in the terms of the program's interface. All results are interned.
#pragma once

#include "advice/findings/array_rule.h"

// "dataset /x", or "dataset /x and 3 more".
const char *array_describe_usage(const struct profile *profile, const struct array_usage *usage);

// "1 x 256 x 256", in the order of dimensions that `api` uses.
const char *array_format_shape(const int64_t *shape, int rank, enum array_api api);

// Returns the call or argument that creates an array with the chunks of `layout`: "chunks=(64, 64) in create_dataset".
const char *array_format_chunk_setting(const struct array_layout *layout, enum array_api api);

// Returns the call that gives an HDF5 dataset a cache of `mebibytes` for `chunk_count` chunks.
const char *array_format_cache_setting(int64_t mebibytes, double chunk_count, enum array_api api);

// Doubles the shortest edges of the chunks, up to `max_shape`, while a chunk stays within `max_bytes`.
void array_grow_chunks(struct array_layout *layout, const int64_t *max_shape, double max_bytes);
