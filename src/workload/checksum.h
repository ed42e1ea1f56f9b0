// A checksum of files that does not depend on the order or size of the reads. It is not cryptographic.
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int CHECKSUM_BLOCK_SIZE = 4096;

// Returns the term for `size` bytes at `offset` of a file. The checksum is the sum of the terms, modulo 2^64. A range
// must start at a multiple of CHECKSUM_BLOCK_SIZE, and end at one or at the end of the file.
uint64_t checksum_compute_term(uint64_t file_index, uint64_t offset, const void *data, size_t size);
