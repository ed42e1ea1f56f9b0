#include "base/text.h"

#include "base/string_map.h"

#include <ctype.h>
#include <pthread.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *text_intern(const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct string_map strings;
    if (!text)
        return nullptr;
    pthread_mutex_lock(&lock);
    size_t index = string_map_add_key(&strings, text);
    const char *interned = strings.keys[index];
    pthread_mutex_unlock(&lock);
    return interned;
}

const char *text_intern_format(const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    return text_intern(text);
}

// Returns the length of the UTF-8 sequence at `cursor`, or 0 if it is invalid (RFC 3629, section 4).
static int get_utf8_sequence_length(const unsigned char *cursor)
{
    if (cursor[0] < 0x80)
        return 1;
    if (cursor[0] < 0xc2 || cursor[0] > 0xf4)
        return 0;
    int length = cursor[0] < 0xe0 ? 2 : cursor[0] < 0xf0 ? 3 : 4;
    unsigned char low = cursor[0] == 0xe0 ? 0xa0 : cursor[0] == 0xf0 ? 0x90 : 0x80;
    unsigned char high = cursor[0] == 0xed ? 0x9f : cursor[0] == 0xf4 ? 0x8f : 0xbf;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if (cursor[i] < low || cursor[i] > high)
            return 0;
    return length;
}

static bool is_control_character(const unsigned char *cursor)
{
    return cursor[0] < 0x20 || cursor[0] == 0x7f || (cursor[0] == 0xc2 && cursor[1] < 0xa0);
}

static char *escape_bytes(const char *text, bool escape_controls)
{
    char *copy = xcalloc(strlen(text) + 1, 4), *end = copy;
    for (const unsigned char *cursor = (const unsigned char *)text; *cursor;) {
        int length = get_utf8_sequence_length(cursor);
        if (length == 0 || (escape_controls && is_control_character(cursor)))
            end += sprintf(end, "\\x%02x", *cursor++);
        else
            while (length-- > 0)
                *end++ = (char)*cursor++;
    }
    return copy;
}

char *text_escape_invalid_utf8(const char *text)
{
    return escape_bytes(text, false);
}

char *text_escape_unprintable(const char *text)
{
    return escape_bytes(text, true);
}

static bool is_raw_json_control(const unsigned char *cursor)
{
    return *cursor >= 0x7f && is_control_character(cursor) && get_utf8_sequence_length(cursor) > 0;
}

const char *text_escape_json_controls(const char *json)
{
    if (!json || !strpbrk(json, "\x7f\xc2"))
        return json;
    AUTO_FREE char *copy = xcalloc(strlen(json) + 1, 6);
    char *end = copy;
    for (const unsigned char *cursor = (const unsigned char *)json; *cursor; cursor++) {
        if (is_raw_json_control(cursor)) {
            cursor += *cursor == 0xc2;
            end += sprintf(end, "\\u%04x", *cursor);
        } else {
            *end++ = (char)*cursor;
        }
    }
    return strcmp(copy, json) != 0 ? text_intern(copy) : json;
}

size_t text_normalize_spaces(char *text, size_t size)
{
    static const char *const spaces[] = {"\u00a0", "\u2007", "\u2009", "\u202f"};
    size_t new_size = 0;
    for (size_t offset = 0; offset < size; offset++) {
        char character = text[offset];
        for (size_t i = 0; character != ' ' && i < COUNT_OF(spaces); i++) {
            size_t length = strlen(spaces[i]);
            if (length <= size - offset && !memcmp(text + offset, spaces[i], length)) {
                character = ' ';
                offset += length - 1;
            }
        }
        text[new_size++] = character;
    }
    return new_size;
}

const char *text_expand_home_directory(const char *path)
{
    if (*path != '~')
        return text_intern(path);
    const char *rest = strchrnul(path, '/');
    AUTO_FREE char *user = xasprintf("%.*s", (int)(rest - path - 1), path + 1);
    const struct passwd *entry = *user ? getpwnam(user) : nullptr;
    const char *home = entry ? entry->pw_dir : *user ? nullptr : getenv("HOME");
    return home ? text_intern_format("%s%s", home, rest) : text_intern(path);
}

int text_count_columns(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

char *text_quote_for_shell(const char *text)
{
    bool is_safe = *text;
    for (const char *cursor = text; *cursor; cursor++)
        is_safe &= isalnum((unsigned char)*cursor) || strchr("_-+=.,:/@%", *cursor);
    if (is_safe)
        return xstrdup(text);

    char *quoted = xcalloc(strlen(text) + 1, 4), *end = stpcpy(quoted, "'");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return quoted;
}

void text_append(char **text, const char *separator, const char *format, ...)
{
    va_list args, args_copy;
    va_start(args);
    va_copy(args_copy, args);
    size_t old_length = *text ? strlen(*text) : 0, added_length = vsnprintf(nullptr, 0, format, args);
    *text = xreallocarray(*text, old_length + strlen(separator) + added_length + 1, 1);
    vsnprintf(stpcpy(*text + old_length, old_length ? separator : ""), added_length + 1, format, args_copy);
    va_end(args_copy);
    va_end(args);
}

constexpr int MAX_NAME_LENGTH = 63;

// Case-insensitive edit distance, in which a transposition of adjacent characters counts as one edit.
static int compute_edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int cost[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1] = {};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int substitution_cost = cost[i - 1][j - 1] + (tolower(a[i - 1]) != tolower(b[j - 1]));
            cost[i][j] = MIN(substitution_cost, 1 + MIN(cost[i - 1][j], cost[i][j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_add_candidate(struct suggestion *suggestion, const char *candidate)
{
    const char *input = suggestion->input;
    int input_length = (int)strnlen(input, MAX_NAME_LENGTH);
    int length = (int)strnlen(candidate, MAX_NAME_LENGTH);
    int distance = compute_edit_distance(input, input_length, candidate, length);
    bool is_substring =
        MIN(input_length, length) >= 3 && (strcasestr(input, candidate) || strcasestr(candidate, input));
    bool is_similar = is_substring || distance <= MAX(1, MAX(input_length, length) / 3);
    if (is_similar && (!suggestion->best_match || distance < suggestion->distance)) {
        suggestion->best_match = candidate;
        suggestion->distance = distance;
    }
}
