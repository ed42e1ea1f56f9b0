// The test data: one unbounded stream per key, any range of which can be generated or verified independently. It is
// incompressible, has no duplicate blocks, and is identical on every CPU.
#pragma once

#include "base/random.h"

#include <stddef.h>

constexpr int PATTERN_BLOCK_SIZE = 4096;

enum verify_mode : int { VERIFY_UNSET = -1, VERIFY_SAMPLE, VERIFY_FULL, VERIFY_OFF };

static inline uint64_t pattern_derive_key(uint64_t run_id, uint64_t generation, uint64_t file_index)
{
    return random_mix_bits(random_mix_bits(random_mix_bits(run_id) + generation) + file_index);
}

// Writes bytes [offset, offset + size) of the stream to `data`.
void pattern_fill_buffer(uint64_t key, uint64_t offset, void *data, size_t size);

// Writes only the bytes that VERIFY_SAMPLE checks, which suffices to make every block unique.
void pattern_fill_sample_words(uint64_t key, uint64_t offset, void *data, size_t size);

// Verifies every byte (VERIFY_FULL) or eight bytes per block (VERIFY_SAMPLE). On failure, *mismatch_offset is the
// stream offset of the first mismatching byte.
bool pattern_verify_buffer(enum verify_mode mode, uint64_t key, uint64_t offset, const void *data, size_t size,
                           uint64_t *mismatch_offset);

// Returns the instruction set in use, such as "avx2".
const char *pattern_get_simd_variant();

// Selects the instruction set `name`; returns false if this CPU does not support it. For tests.
bool pattern_select_simd_variant(const char *name);
