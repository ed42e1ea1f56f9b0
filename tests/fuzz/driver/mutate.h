// Both functions apply one random mutation to `data` and return its new size.
#pragma once

#include <stddef.h>
#include <stdint.h>

// `size` must be positive, and never increases.
size_t mutate_bytes(uint8_t *data, size_t size, uint64_t *state);

// Replaces a whole word, value or line, which usually keeps JSON and YAML well formed. Binary input is left unchanged.
size_t mutate_text(uint8_t *data, size_t size, size_t capacity, uint64_t *state);
