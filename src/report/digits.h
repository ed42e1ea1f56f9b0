// printf-compatible number formatting at a tenth of printf's cost, for outputs of millions of lines. Each function
// writes to `buffer`, left-pads to `width`, adds no NUL terminator, and returns the end of its output.
#pragma once

#include <stdint.h>

constexpr int DIGITS_MAX_LENGTH = 330; // maximum bytes that one call writes, unless `width` is larger

char *digits_write_unsigned(char *buffer, uint64_t value, int width);
char *digits_write_signed(char *buffer, int64_t value, int width);

// Equivalent to "%*.*f"; `decimals` must be 1 to 9.
char *digits_write_fixed(char *buffer, double value, int width, int decimals);

// Writes value / 10^decimals without rounding error.
char *digits_write_scaled(char *buffer, uint64_t value, int decimals);
