#include "base/settings.h"

#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <stdckdint.h>
#include <string.h>

static char *copy_owned_text(struct settings *settings, const char *text)
{
    return *APPEND(settings->texts, settings->text_count) = xstrdup(text);
}

static char *trim_blanks(char *text)
{
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && isblank(end[-1]);)
        *--end = '\0';
    return text;
}

static void append_value(struct setting *setting, union option_value value)
{
    // A zeroed value follows the last, so that text values form a null-terminated array.
    setting->values = xreallocarray(setting->values, setting->value_count + 2, sizeof value);
    setting->values[setting->value_count++] = value;
    setting->values[setting->value_count] = (union option_value){.text = nullptr};
}

// Parses one value, or a range LOW..HIGH that doubles from LOW and includes HIGH.
[[nodiscard]] static bool parse_list_item(struct setting *setting, char *item, struct error *err)
{
    const struct option_spec *option = setting->option;
    bool is_integer = option->type == OPTION_COUNT || option->type == OPTION_BYTES;
    char *range_separator = is_integer && option->sweepable ? strstr(item, "..") : nullptr;
    union option_value low = {}, high = {};
    if (range_separator) {
        *range_separator = '\0';
        if (!option_parse_value(option, item, &low, err))
            return false;
    }
    if (!option_parse_value(option, range_separator ? range_separator + 2 : item, &high, err))
        return false;
    if (range_separator && low.integer > high.integer)
        return raise_usage_error(err, "the range is in descending order; write %s..%s", range_separator + 2, item);
    while (range_separator && low.integer < high.integer) {
        append_value(setting, low);
        low.integer = low.integer > high.integer / 2 ? high.integer : MAX(1, 2 * low.integer);
    }
    append_value(setting, high);
    return true;
}

// Whether the comma between `item` and `rest` may be a thousands separator or a decimal comma.
static bool is_ambiguous_comma(const struct option_spec *option, const char *item, const char *rest)
{
    static const char digits[] = "0123456789";
    size_t next_digit_count = strspn(rest, digits);
    if (!isdigit(*item) || next_digit_count == 0)
        return false;
    if (next_digit_count == 3 && rest[0] == '0') // nobody writes the list 47,8 as "47,008"
        return !strpbrk(item, "Bb");
    if (!option->rejects_ambiguous_list || item[strspn(item, digits)])
        return false;
    const char *unit = rest + next_digit_count + strspn(rest + next_digit_count, " ");
    if (!*unit || !strchr("KMGTP", toupper(*unit)))
        return next_digit_count == 3 && strlen(item) <= 3;
    long size = strtol(item, nullptr, 10);
    return size == 0 || size % 512 != 0; // "512,4K" is a list
}

static bool raise_ambiguous_list_error(const struct option_spec *option, const char *text, struct error *err)
{
    if (option->type != OPTION_BYTES)
        return raise_usage_error(err, "a comma separates values; write '%s' without it", text);
    AUTO_FREE char *copy = xstrdup(text), *list = nullptr;
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        text_append(&list, ",", "%s%s", item, *item && isdigit(item[strlen(item) - 1]) ? "B" : "");
    return raise_usage_error(err,
                             "'%s' is ambiguous, since a comma separates values; write a list as %s, and one size "
                             "without a comma, as in 1.5G or 65536",
                             text, list);
}

[[nodiscard]] static bool parse_value_list(struct settings *settings, struct setting *setting, const char *text,
                                           struct error *err)
{
    char *rest = copy_owned_text(settings, text);
    if (setting->option->type < OPTION_TEXT)
        rest[text_normalize_spaces(rest, strlen(rest))] = '\0';
    if (!setting->option->sweepable)
        return parse_list_item(setting, rest, err);
    for (char *item; (item = strsep(&rest, ","));) {
        item = trim_blanks(item);
        if (rest && is_ambiguous_comma(setting->option, item, rest))
            return raise_ambiguous_list_error(setting->option, text, err);
        if (!parse_list_item(setting, item, err))
            return false;
    }
    return true;
}

static void set_default_value(struct settings *settings, struct setting *setting)
{
    struct error err;
    setting->is_explicit = false;
    setting->value_count = 0;
    if (setting->option->default_text && !parse_value_list(settings, setting, setting->option->default_text, &err))
        abort(); // an invalid default_text in an option table
}

void settings_add_table(struct settings *settings, option_table table)
{
    for (const struct option_spec *option = table; option->name; option++) {
        struct setting *setting = APPEND(settings->entries, settings->count);
        *setting = (struct setting){.option = option, .table = table};
        set_default_value(settings, setting);
    }
}

struct settings *settings_create(const option_table *tables)
{
    struct settings *settings = xcalloc(1, sizeof *settings);
    for (; tables && *tables; tables++)
        settings_add_table(settings, *tables);
    return settings;
}

struct settings *settings_copy(const struct settings *source)
{
    struct settings *copy = settings_create(nullptr);
    for (const struct setting *original = source->entries; copy->count < source->count; original++) {
        struct setting *setting = APPEND(copy->entries, copy->count);
        *setting = (struct setting){original->option, original->table, original->is_explicit};
        for (size_t i = 0; i < original->value_count; i++)
            append_value(setting, original->values[i]);
    }
    return copy;
}

void settings_free(struct settings *settings)
{
    if (!settings)
        return;
    for (size_t i = 0; i < settings->count; i++)
        free(settings->entries[i].values);
    for (size_t i = 0; i < settings->text_count; i++)
        free(settings->texts[i]);
    free(settings->entries);
    free(settings->texts);
    free(settings);
}

struct setting *settings_find_option(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++)
        if (!strcmp(settings->entries[i].option->name, name))
            return &settings->entries[i];
    return nullptr;
}

bool settings_is_explicit(const struct settings *settings, const char *name)
{
    const struct setting *setting = settings_find_option(settings, name);
    return setting && setting->is_explicit;
}

const char *settings_suggest_name(const struct settings *settings, const char *name)
{
    struct suggestion suggestion = {.input = name};
    for (size_t i = 0; i < settings->count; i++)
        suggestion_add_candidate(&suggestion, settings->entries[i].option->name);
    return suggestion.best_match;
}

bool settings_set_option(struct settings *settings, const char *name, const char *text, struct error *err)
{
    struct setting *setting = settings_find_option(settings, name);
    if (!setting) {
        const char *suggested_name = settings_suggest_name(settings, name);
        return suggested_name ? raise_usage_error(err, "no such option; did you mean %s?", suggested_name)
                              : raise_usage_error(err, "no such option");
    }
    if (!setting->is_explicit || !(setting->option->sweepable || setting->option->type == OPTION_TEXT_LIST))
        setting->value_count = 0;
    setting->is_explicit = true;
    return parse_value_list(settings, setting, text, err);
}

bool settings_set_options(struct settings *settings, const char *const *pairs, struct error *err)
{
    for (; *pairs; pairs += 2) {
        if (!settings_set_option(settings, pairs[0], pairs[1], err)) {
            error_add_prefix(err, "--%s", pairs[0]);
            return false;
        }
    }
    return true;
}

void settings_reset_option(struct settings *settings, const char *name)
{
    struct setting *setting = settings_find_option(settings, name);
    if (setting)
        set_default_value(settings, setting);
}

static size_t count_sweep_values(const struct setting *setting)
{
    return setting->option->sweepable ? MAX(setting->value_count, 1) : 1;
}

size_t settings_count_combinations(const struct settings *settings)
{
    size_t product = 1;
    for (size_t i = 0; i < settings->count; i++)
        if (ckd_mul(&product, product, count_sweep_values(&settings->entries[i])))
            return SIZE_MAX;
    return product;
}

void settings_fill_combination(const struct settings *settings, size_t combination_index, option_table table,
                               void *object)
{
    static_assert(sizeof(union option_value) == sizeof(char *), "values is also used as an array of strings");
    for (size_t i = settings->count; i-- > 0;) {
        const struct setting *setting = &settings->entries[i];
        size_t value_index = combination_index % count_sweep_values(setting);
        combination_index /= count_sweep_values(setting);
        if (setting->table != table)
            continue;
        union option_value value = option_get_unset_value(setting->option);
        if (setting->value_count > 0 && setting->option->type == OPTION_TEXT_LIST)
            value.text = (const char *)setting->values;
        else if (setting->value_count > 0)
            value = setting->values[value_index];
        option_store_value(setting->option, value, object);
    }
}

void settings_fill_struct(const struct settings *settings, option_table table, void *object)
{
    settings_fill_combination(settings, 0, table, object);
}
