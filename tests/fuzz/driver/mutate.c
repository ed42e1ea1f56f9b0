#include "mutate.h"

#include "base/memory.h"
#include "base/random.h"

#include <ctype.h>
#include <string.h>

size_t mutate_bytes(uint8_t *data, size_t size, uint64_t *state)
{
    static const int64_t boundary_values[] = {0, 1, -1, -2, 255, 65536, INT32_MAX, INT64_MAX, INT64_MIN};
    size_t offset = random_next_below(state, size), source_offset = random_next_below(state, size);
    size_t length = MIN(size - MAX(offset, source_offset), sizeof *boundary_values);
    switch (random_next_below(state, 16)) {
    case 0:
        return offset + 1;
    case 1 ... 4:
        memmove(data + offset, data + source_offset, length);
        return size;
    case 5 ... 9:
        memcpy(data + offset, &boundary_values[random_next_below(state, COUNT_OF(boundary_values))], length);
        return size;
    default:
        data[offset] ^= 1 << random_next_below(state, 8);
        return size;
    }
}

struct mutation_span {
    size_t start, length;
};

static struct mutation_span expand_span(const uint8_t *data, size_t size, size_t offset, bool (*is_inside)(int))
{
    size_t start = offset, end = offset;
    while (start > 0 && is_inside(data[start - 1]))
        start--;
    while (end < size && is_inside(data[end]))
        end++;
    return (struct mutation_span){start, end - start};
}

static bool is_word_character(int c)
{
    return isalnum(c) || strchr("_-.", c);
}

static bool is_line_character(int c)
{
    return c != '\n';
}

// Returns the value after the next colon from `offset`: a word, a quoted string or a bracketed group.
static struct mutation_span find_next_value(const uint8_t *data, size_t size, size_t offset)
{
    while (offset < size && data[offset] != ':')
        offset++;
    offset += offset < size;
    offset += offset < size && data[offset] == ' ';
    size_t end = offset;
    for (int depth = 0, quoted = 0; end < size && (depth || quoted || !strchr(",]}\n", data[end])); end++) {
        quoted ^= data[end] == '"';
        depth += quoted ? 0 : !!strchr("[{", data[end]) - !!strchr("]}", data[end]);
    }
    return (struct mutation_span){offset, end - offset};
}

static struct mutation_span pick_random_span(const uint8_t *data, size_t size, uint64_t kind, uint64_t *state)
{
    size_t offset = random_next_below(state, size);
    return kind < 4 ? find_next_value(data, size, offset)
                    : expand_span(data, size, offset, kind < 7 ? is_word_character : is_line_character);
}

size_t mutate_text(uint8_t *data, size_t size, size_t capacity, uint64_t *state)
{
    static const char *const boundary_values[] = {
        "",      "0",      "-1",  "3",    "1000", "2147483647", "4294967296", "9223372036854775807",
        "1e308", "1e-320", "NaN", "7P",   "null", "true",       "[]",         "[null]",
        "[[]]",  "[-1,0]", "{}",  "[{}]", "\"\"", "\"x\"",      "[\"x\"]",    "-1e999",
    };
    if (size == 0 || memchr(data, 0, size))
        return size;
    uint64_t kind = random_next_below(state, 8);
    struct mutation_span old = pick_random_span(data, size, kind, state),
                         other = pick_random_span(data, size, kind, state);
    AUTO_FREE char *new = random_next_below(state, 3) == 0 || kind == 7
                              ? xasprintf("%.*s", (int)other.length, data + other.start)
                              : xstrdup(boundary_values[random_next_below(state, COUNT_OF(boundary_values))]);
    size_t length = strlen(new), tail_length = size - old.start - old.length;
    if (old.start + length + tail_length > capacity)
        return size;
    memmove(data + old.start + length, data + old.start + old.length, tail_length);
    return (uint8_t *)mempcpy(data + old.start, new, length) - data + tail_length;
}
