#include "base/units.h"

#include "base/memory.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct parsed_quantity {
    long double number; // holds every int64_t exactly
    char unit[16];
};

static bool split_quantity(const char *text, struct parsed_quantity *quantity)
{
    text += strspn(text, " \t");
    char *end;
    quantity->number = strtold(text, &end);
    bool decimal = end > text && strspn(text, "+-.0123456789eE") >= (size_t)(end - text);
    char extra;
    quantity->unit[0] = '\0';
    return decimal && sscanf(end, " %15s %c", quantity->unit, &extra) < 2;
}

// Returns the bytes per `unit`, or 0 if it is not a size unit.
static long double get_size_multiplier(const char *unit)
{
    static const char prefixes[] = "KMGTP";
    if (!*unit || !strcasecmp(unit, "B"))
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    const char *rest = unit + 1;
    bool binary = !*rest || !strcasecmp(rest, "i") || !strcasecmp(rest, "iB");
    if (!prefix || (!binary && strcasecmp(rest, "B") != 0))
        return 0;
    return powl(binary ? 1024 : 1000, prefix - prefixes + 1);
}

[[nodiscard]] static bool round_to_int64(const char *text, long double value, int64_t *result, struct error *err)
{
    if (fabsl(value) >= 0x1p63L)
        return raise_usage_error(err, "'%s' is too large", text);
    *result = llroundl(value);
    return true;
}

bool parse_bytes(const char *text, int64_t *bytes, struct error *err)
{
    struct parsed_quantity quantity;
    long double factor = split_quantity(text, &quantity) ? get_size_multiplier(quantity.unit) : 0;
    if (factor == 0 || (factor == 1 && quantity.number != floorl(quantity.number)))
        return raise_usage_error(err, "'%s' is not a size; expected a value such as 4096, 64K or 1.5GiB", text);
    return round_to_int64(text, quantity.number * factor, bytes, err);
}

bool parse_count(const char *text, int64_t *count, struct error *err)
{
    struct parsed_quantity quantity;
    bool valid =
        split_quantity(text, &quantity) && !strpbrk(quantity.unit, "bB") && get_size_multiplier(quantity.unit) > 0;
    long double value = valid ? quantity.number * get_size_multiplier(quantity.unit) : 0;
    if (!valid || value != floorl(value))
        return raise_usage_error(err, "'%s' is not an integer", text);
    return round_to_int64(text, value, count, err);
}

bool parse_number(const char *text, double *number, struct error *err)
{
    struct parsed_quantity quantity;
    if (!split_quantity(text, &quantity) || *quantity.unit || !isfinite((double)quantity.number))
        return raise_usage_error(err, "'%s' is not a number", text);
    *number = (double)quantity.number;
    return true;
}

bool parse_seconds(const char *text, double *seconds, struct error *err)
{
    static const struct {
        const char *name;
        long double seconds;
    } units[] = {{"", 1},       {"s", 1},           {"sec", 1},         {"ms", 1e-3L},
                 {"us", 1e-6L}, {"\u00b5s", 1e-6L}, {"\u03bcs", 1e-6L}, {"ns", 1e-9L},
                 {"m", 60},     {"min", 60},        {"h", 3600}};
    struct parsed_quantity quantity;
    bool valid = split_quantity(text, &quantity);
    for (size_t i = 0; valid && i < COUNT_OF(units); i++) {
        if (!strcasecmp(quantity.unit, units[i].name)) {
            *seconds = (double)(quantity.number * units[i].seconds);
            return isfinite(*seconds) || raise_usage_error(err, "'%s' is too large", text);
        }
    }
    return raise_usage_error(err, "'%s' is not a duration; expected a value such as 2, 500ms or 1.5min", text);
}

bool parse_boolean(const char *text, bool *value, struct error *err)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!strcasecmp(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return raise_usage_error(err, "'%s' is not a boolean; expected yes or no", text);
}

struct short_text format_short_text(const char *format, ...)
{
    struct short_text result;
    va_list args;
    va_start(args);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

// Formats three significant digits, in the first of the null-terminated `units` that keeps the value below 1000.
static struct short_text format_scaled_value(double value, double base, const char *const *units)
{
    bool is_small_integer = value == floor(value) && fabs(value) < 999.5;
    for (; fabs(value) >= 999.5 && units[1]; units++)
        value /= base;
    int decimals = is_small_integer || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    return format_short_text("%.*f%s", decimals, value, *units);
}

#define UNITS(...) ((const char *const[]){__VA_ARGS__, nullptr})

struct short_text format_bytes(double bytes)
{
    return format_scaled_value(bytes, 1024, UNITS(" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"));
}

struct short_text format_byte_rate(double bytes_per_s)
{
    return format_scaled_value(bytes_per_s, 1024, UNITS(" B/s", " KiB/s", " MiB/s", " GiB/s", " TiB/s"));
}

struct short_text format_bit_rate(double bytes_per_s)
{
    return format_scaled_value(8 * bytes_per_s, 1000, UNITS(" b/s", " kb/s", " Mb/s", " Gb/s", " Tb/s"));
}

struct short_text format_count(double count)
{
    return format_scaled_value(count, 1000, UNITS("", "k", "M", "G", "T"));
}

struct short_text format_seconds(double seconds)
{
    if (seconds == 0)
        return (struct short_text){"0 s"};
    return format_scaled_value(seconds * 1e9, 1000, UNITS(" ns", " us", " ms", " s"));
}

struct short_text format_exact_size(int64_t bytes)
{
    const char *const *unit = UNITS("", "K", "M", "G", "T", "P");
    for (; bytes != 0 && bytes % 1024 == 0 && unit[1]; unit++)
        bytes /= 1024;
    return format_short_text("%" PRId64 "%s", bytes, *unit);
}
