#include "compat/darshan_lines.h"

#include "base/text.h"
#include "compat/darshan_cli.h"
#include "report/digits.h"

#include <inttypes.h>
#include <string.h>

// The lines of one record differ only in the counter and its value.
struct darshan_line_buffer {
    char text[128 + DIGITS_MAX_LENGTH];
    char *counter_start; // the end of the common prefix in `text`
    char *suffix;
    size_t suffix_size;
};

static void init_line_buffer(struct darshan_line_buffer *line, const struct darshan_cursor *cursor,
                             struct darshan_key key, const char *prefix)
{
    struct darshan_location location = darshan_cli_get_location(cursor->log, key.id);
    line->counter_start = line->text + sprintf(line->text, "%s\t%" PRId64 "\t%" PRIu64 "\t%s_", cursor->module->name,
                                               key.rank, key.id, prefix);
    AUTO_FREE char *name = text_escape_unprintable(location.name);
    AUTO_FREE char *mount = text_escape_unprintable(location.mount), *type = text_escape_unprintable(location.type);
    line->suffix = xasprintf("\t%s\t%s\t%s\n", name, mount, type);
    line->suffix_size = strlen(line->suffix);
}

// `end` points past the value in `line->text`.
static void write_line(const struct darshan_line_buffer *line, const char *end)
{
    fwrite_unlocked(line->text, 1, end - line->text, stdout);
    fwrite_unlocked(line->suffix, 1, line->suffix_size, stdout);
}

static char *format_column_value(char *position, const struct darshan_column *column, union darshan_value value)
{
    if (column_is_real(column))
        return digits_write_fixed(position, value.real, 0, 6);
    return column->type == COLUMN_ID ? digits_write_unsigned(position, value.integer, 0)
                                     : digits_write_signed(position, value.integer, 0);
}

void darshan_print_record(const struct darshan_cursor *cursor, const struct darshan_record *record)
{
    const struct darshan_module *module = cursor->module;
    struct darshan_line_buffer line;
    init_line_buffer(&line, cursor, record->key, module->prefix);
    for (int output_index = 0; output_index < module->column_count; output_index++) {
        int i = (output_index + module->has_object_names) % module->column_count; // the file's id comes last
        const struct darshan_column *column = &module->columns[i];
        if (!column->last_version)
            write_line(&line, format_column_value(stpcpy(stpcpy(line.counter_start, column->name), "\t"), column,
                                                  record->values[i]));
    }
    free(line.suffix);
}

static void print_integer_counter(struct darshan_line_buffer *line, char *position, const char *name, int64_t value)
{
    write_line(line, digits_write_signed(stpcpy(stpcpy(position, name), "\t"), value, 0));
}

static void print_text_counter(struct darshan_line_buffer *line, char *position, const char *name, const char *text)
{
    AUTO_FREE char *printable = text_escape_unprintable(text);
    write_line(line, stpcpy(stpcpy(stpcpy(position, name), "\t"), printable));
}

// Prints `values` as NAME_0, NAME_1 and so on.
static void print_counter_series(struct darshan_line_buffer *line, char *position, const char *name,
                                 const int64_t *values, int64_t count)
{
    position = stpcpy(position, name);
    for (int64_t i = 0; i < count; i++)
        print_integer_counter(line, digits_write_signed(position, i, 0), "", values[i]);
}

// The values are those of Lustre's LLAPI_LAYOUT_* and LCME_FL_*.
static const char *get_stripe_pattern_name(int64_t pattern)
{
    static const char *const names[] = {[0] = "raid0", [2] = "mdt", [4] = "raid0,overstriped", [8] = "foreign"};
    return ((uint64_t)pattern < COUNT_OF(names) ? names[pattern] : nullptr) ?: "N/A";
}

static char *format_component_flags(int64_t flags)
{
    static const char *const names[] = {"stale",     "prefrd", "prefwr",   "offline", "init",    "nosync",
                                        "extension", "parity", "compress", "partial", "nocompr", "neg"};
    char *text = nullptr;
    for (size_t bit = 0; flags != -1 && bit < COUNT_OF(names); bit++)
        if (flags >> bit & 1)
            text_append(&text, ",", "%s", names[bit]);
    return text ?: xstrdup(flags == -1 ? "N/A" : "0");
}

static void print_layout_component(struct darshan_line_buffer *line, int64_t number,
                                   const struct darshan_component *component, const int64_t *targets)
{
    char *position = stpcpy(digits_write_signed(stpcpy(line->counter_start, "COMP"), number, 0), "_");
    AUTO_FREE char *flags = format_component_flags(component->flags);
    print_integer_counter(line, position, "STRIPE_SIZE", component->stripe_size);
    print_integer_counter(line, position, "STRIPE_COUNT", component->stripe_count);
    print_text_counter(line, position, "STRIPE_PATTERN", get_stripe_pattern_name(component->pattern));
    print_text_counter(line, position, "FLAGS", flags);
    print_integer_counter(line, position, "EXT_START", component->start);
    print_integer_counter(line, position, "EXT_END", component->end);
    print_integer_counter(line, position, "MIRROR_ID", component->mirror);
    print_text_counter(line, position, "POOL_NAME", *component->pool ? component->pool : "N/A");
    print_counter_series(line, position, "OST_ID_", targets, component->stripe_count);
}

void darshan_print_layouts(struct darshan_cursor *cursor)
{
    for (struct darshan_layout layout; darshan_read_layout(cursor, &layout);) {
        struct darshan_line_buffer line;
        init_line_buffer(&line, cursor, layout.key, "LUSTRE");
        print_integer_counter(&line, line.counter_start, "NUM_COMPONENTS", layout.component_count);
        print_integer_counter(&line, line.counter_start, "NUM_STRIPES", layout.target_count);
        const int64_t *targets = layout.targets;
        for (int64_t i = 0; i < layout.component_count; i++) {
            print_layout_component(&line, i + 1, &layout.components[i], targets);
            targets += layout.components[i].stripe_count;
        }
        free(line.suffix);
    }
}

// Darshan 3.4.0 to 3.4.3 gave some ranks one bin more or fewer than the first rank. darshan-parser equalizes the
// counts; when it adds a bin, it shifts the read bins by one and drops the last. This function does the same.
static void print_heatmap_bins(struct darshan_line_buffer *line, const struct darshan_heatmap *heatmap,
                               const struct darshan_heatmap *first, const int64_t *const bytes[DIRECTION_COUNT])
{
    int64_t excess = heatmap->bin_seconds == first->bin_seconds ? heatmap->bin_count - first->bin_count : 0;
    int64_t bin_count = llabs(excess) == 1 ? first->bin_count : heatmap->bin_count, read_shift = excess == -1;
    AUTO_FREE int64_t *row = xcalloc(bin_count, sizeof *row);
    int64_t stored_count = MIN(bin_count, heatmap->bin_count);
    memcpy(row + read_shift, bytes[DIRECTION_READ], MAX(stored_count - read_shift, 0) * sizeof *row);
    print_counter_series(line, line->counter_start, "READ_BIN_", row, bin_count);
    memcpy(row, bytes[DIRECTION_WRITE], stored_count * sizeof *row);
    print_counter_series(line, line->counter_start, "WRITE_BIN_", row, bin_count);
}

void darshan_print_heatmaps(struct darshan_cursor *cursor)
{
    struct darshan_heatmap first = {};
    const int64_t *bytes[DIRECTION_COUNT];
    for (struct darshan_heatmap heatmap; darshan_read_heatmap(cursor, &heatmap, bytes);) {
        struct darshan_line_buffer line;
        first = first.bin_count ? first : heatmap;
        init_line_buffer(&line, cursor, heatmap.key, "HEATMAP");
        write_line(&line,
                   digits_write_fixed(stpcpy(line.counter_start, "F_BIN_WIDTH_SECONDS\t"), heatmap.bin_seconds, 0, 6));
        print_heatmap_bins(&line, &heatmap, &first, bytes);
        free(line.suffix);
    }
}
