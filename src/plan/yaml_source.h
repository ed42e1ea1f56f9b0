// A YAML settings file (a plan or a site) being parsed, with its variables and the diagnostics found so far.
#pragma once

#include "base/settings.h"
#include "base/string_map.h"
#include "measure/value.h"
#include "measure/yaml_tree.h"

constexpr int MAX_VALUE_BYTES = 4096;
constexpr int MAX_LIST_LENGTH = 4096;

struct yaml_diagnostic {
    int line;
    size_t message_index;
};

struct yaml_source {
    char *path;
    struct yaml_tree *tree;
    struct string_map variable_names;    // if there are none, ${NAME} is ordinary text
    struct string_list *variables;       // one per name; empty if it was declared without a value
    struct string_map messages;          // of the diagnostics, without duplicates
    struct yaml_diagnostic *diagnostics; // one per message
    size_t diagnostic_count;             // includes duplicates
};

// `name` is a path, or else the name of a bundled file in share/iohop/`kind`s. Close the source even on failure.
[[nodiscard]] bool yaml_source_open(struct yaml_source *source, const char *name, const char *kind, struct error *err);
void yaml_source_close(struct yaml_source *source);

// Returns the comma-separated names of the bundled files of `kind`. Interned.
const char *yaml_source_list_bundled_names(const char *kind);

// `line` 0 means the command line.
PRINTF_LIKE(3) void yaml_source_add_diagnostic(struct yaml_source *source, int line, const char *format, ...);

// Returns true if there are no diagnostics. Otherwise the last one becomes `err`, and `print` prints the others.
[[nodiscard]] bool yaml_source_report_diagnostics(struct yaml_source *source, bool print, struct error *err);

// True if `tree` is a map or empty. Otherwise returns false and, unless `tree` is null, adds a diagnostic on `label`.
bool yaml_source_expect_map(struct yaml_source *source, const struct yaml_tree *tree, const char *label);

// Defines or replaces ${`name`}. Takes ownership of `values`.
void yaml_source_set_variable(struct yaml_source *source, const char *name, struct string_list values);

// Returns the strings of `value` with ${NAME} expanded: a scalar gives one, and a map gives KEY=VALUE for each member.
// Returns an empty list after adding a diagnostic. The caller frees its items.
struct string_list yaml_source_expand_list(struct yaml_source *source, const struct yaml_tree *value);

// The same for a `value` that must be a single string. Returns it interned; null if it is invalid or null.
const char *yaml_source_expand_scalar(struct yaml_source *source, const struct yaml_tree *value);

// Returns the option name for `key`, interned: "--time_limit" gives "time-limit".
const char *yaml_source_normalize_key(const char *key);

// Replaces the values of option `name` with the `text_count` strings in `texts`.
void yaml_source_set_option(struct yaml_source *source, int line, struct settings *settings, const char *name,
                            const char *const *texts, size_t text_count);

// The same, with the name and values of the map entry `member`.
void yaml_source_apply_member(struct yaml_source *source, struct settings *settings, const struct yaml_tree *member);
