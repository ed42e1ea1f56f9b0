// The values of a command's options, from a command line, a plan or a compatible command line.
#pragma once

#include "base/option.h"

struct setting {
    const struct option_spec *option;
    option_table table;
    bool is_explicit; // set by the user, not by default
    size_t value_count;
    union option_value *values;
};

struct settings {
    size_t count;
    struct setting *entries; // in the order of the tables and their rows
    size_t text_count;
    char **texts; // owns the strings that text values point to
};

// Initializes every option to its default.
struct settings *settings_create(const option_table *tables);
void settings_add_table(struct settings *settings, option_table table);
void settings_free(struct settings *settings);

// The copy's text values still point into `source`.
struct settings *settings_copy(const struct settings *source);

// Parses `text` in command-line syntax, including lists and ranges. The first call replaces the default; later calls
// append to a sweepable or OPTION_TEXT_LIST option, and replace any other. The error names only the value.
[[nodiscard]] bool settings_set_option(struct settings *settings, const char *name, const char *text,
                                       struct error *err);

// Sets options from `pairs`, a null-terminated list of name and text. The error names the option.
[[nodiscard]] bool settings_set_options(struct settings *settings, const char *const *pairs, struct error *err);

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, nullptr})

// Restores the default, which the next settings_set_option() replaces.
void settings_reset_option(struct settings *settings, const char *name);

// Returns null if no table has the option `name`.
struct setting *settings_find_option(const struct settings *settings, const char *name);
bool settings_is_explicit(const struct settings *settings, const char *name);

// Returns the option name closest to the misspelled `name`, or null.
const char *settings_suggest_name(const struct settings *settings, const char *name);

// Stores the first value of each option of `table` in `object`. `settings` retains ownership of the strings.
void settings_fill_struct(const struct settings *settings, option_table table, void *object);

// A sweep is the Cartesian product of all value lists, with the first option varying slowest.
size_t settings_count_combinations(const struct settings *settings); // SIZE_MAX on overflow
void settings_fill_combination(const struct settings *settings, size_t combination_index, option_table table,
                               void *object);
