// Parsing and formatting of sizes, durations, counts and rates.
#pragma once

#include "base/error.h"

#include <stdint.h>

#define KIB (INT64_C(1) << 10)
#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define TIB (INT64_C(1) << 40)

// "4096", "4k", "1.5 GiB": K, M, G, T and P are binary, as is KiB; KB is decimal.
[[nodiscard]] bool parse_bytes(const char *text, int64_t *bytes, struct error *err);

// "2", "2.5s", "100 ms", "3min", "1h": the default unit is seconds.
[[nodiscard]] bool parse_seconds(const char *text, double *seconds, struct error *err);

// A decimal integer; the suffixes K, M and G are binary here too.
[[nodiscard]] bool parse_count(const char *text, int64_t *count, struct error *err);

[[nodiscard]] bool parse_number(const char *text, double *number, struct error *err);

// yes/no, true/false, on/off or 1/0, case-insensitive.
[[nodiscard]] bool parse_boolean(const char *text, bool *value, struct error *err);

// Returned by value, so that `format_bytes(n).text` can be an argument of printf.
struct short_text {
    char text[32];
};

PRINTF_LIKE(1) struct short_text format_short_text(const char *format, ...);
struct short_text format_bytes(double bytes);           // three digits: "1.50 GiB"
struct short_text format_exact_size(int64_t bytes);     // command-line syntax: "4K", "47008"
struct short_text format_byte_rate(double bytes_per_s); // "99.8 MiB/s"
struct short_text format_bit_rate(double bytes_per_s);  // "12.5 Gb/s"
struct short_text format_count(double count);           // "39.6k"
struct short_text format_seconds(double seconds);       // "25.3 us"
