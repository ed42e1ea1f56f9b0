// String helpers: interning, escaping, quoting and spelling suggestions.
#pragma once

#include "base/memory.h"

#include <string.h>

// False if either is nullptr.
static inline bool text_equals(const char *a, const char *b)
{
    return a && b && !strcmp(a, b);
}

// Returns the one copy of this string that lasts until the process exits, or nullptr for nullptr. Thread-safe.
const char *text_intern(const char *text);
PRINTF_LIKE(1) const char *text_intern_format(const char *format, ...);

// Returns a copy with each byte of invalid UTF-8 written as \xNN. The caller frees it.
char *text_escape_invalid_utf8(const char *text);

// Also escapes control characters as \xNN, so that the copy is safe to print on a terminal.
char *text_escape_unprintable(const char *text);

// For JSON text: returns `json`, or an interned copy with DEL and the C1 control characters written as \u00NN.
const char *text_escape_json_controls(const char *json);

// Replaces, in place, the no-break and thin spaces of text from web pages and word processors. Returns the new size.
size_t text_normalize_spaces(char *text, size_t size);

// Expands a leading ~ or ~USER as a shell does. Interned.
const char *text_expand_home_directory(const char *path);

// Returns the terminal width of printable `text`, counting one column per character.
int text_count_columns(const char *text);

// Quotes `text` as a single POSIX shell word. The caller frees the result.
char *text_quote_for_shell(const char *text);

// Appends `separator` (only if *text is non-empty) and the formatted string to *text, which may be null initially.
PRINTF_LIKE(3) void text_append(char **text, const char *separator, const char *format, ...);

// Tracks the candidate closest to `input`; best_match stays null if none is a plausible misspelling.
struct suggestion {
    const char *input;
    const char *best_match;
    int distance;
};

void suggestion_add_candidate(struct suggestion *suggestion, const char *candidate);
