// An option is one row of a table in the module that uses it. Parsing, help, sweeps and the recorded parameters all
// derive from that row.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// The comments give the C type of the field that each option type fills.
enum option_type : int {
    OPTION_FLAG,      // bool
    OPTION_COUNT,     // int64_t
    OPTION_BYTES,     // int64_t
    OPTION_SECONDS,   // double
    OPTION_NUMBER,    // double
    OPTION_CHOICE,    // int, or an enum with a negative member: the index in `choices`
    OPTION_TEXT,      // const char *
    OPTION_TEXT_LIST, // const char *const *, null-terminated: one entry per occurrence
};

// The value of a numeric or choice option that has no default and was not given. A text option holds null.
constexpr int UNSET = -1;

struct option_spec {
    const char *name;
    enum option_type type;
    size_t field_offset; // in the struct that the table fills
    const char *help;
    char short_name;
    bool sweepable;              // accepts a list or a doubling range
    bool unrecorded;             // omitted from "params", so runs that differ only in this option are comparable
    const char *default_text;    // in command-line syntax
    const char *value_name;      // placeholder in the help; each type has a default
    double min, max;             // max 0: no limit
    const char *too_large_hint;  // appended to the error for a value above max
    const char *const *choices;  // null-terminated; a count may have one, a keyword that stands for 0
    bool rejects_ambiguous_list; // for sizes that are seldom a few bytes, so that "1,5G" is more likely one number
};

// A table ends with a zeroed row. A command's tables form a null-terminated list.
typedef const struct option_spec *option_table;

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, nullptr})
#define OPTION_TABLES(...) ((const option_table[]){__VA_ARGS__, nullptr})

union option_value {
    bool flag;
    int64_t integer;
    double number;
    int choice;
    const char *text;
};

// Parses one value and validates its range. A text value points into `text`.
[[nodiscard]] bool option_parse_value(const struct option_spec *option, const char *text, union option_value *value,
                                      struct error *err);

void option_store_value(const struct option_spec *option, union option_value value, void *object);

// Reads the option's field of `object` into *value. Returns false if the field is unset.
bool option_load_value(const struct option_spec *option, const void *object, union option_value *value);

union option_value option_get_unset_value(const struct option_spec *option);

// Formats `value` in command-line syntax. The caller frees the result.
char *option_format_value(const struct option_spec *option, union option_value value);

// Returns the help text followed by the choices and the default. The caller frees it.
char *option_format_help(const struct option_spec *option);

// Returns the help's value placeholder, such as "BYTES,...", or null for a flag without one. The caller frees it.
char *option_format_placeholder(const struct option_spec *option);
