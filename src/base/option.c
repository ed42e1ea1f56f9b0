#include "base/option.h"

#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    size_t size;
    const char *value_name;
    union option_value unset;
} option_types[] = {
    [OPTION_FLAG] = {sizeof(bool), "yes|no", {.flag = false}},
    [OPTION_COUNT] = {sizeof(int64_t), "N", {.integer = UNSET}},
    [OPTION_BYTES] = {sizeof(int64_t), "BYTES", {.integer = UNSET}},
    [OPTION_SECONDS] = {sizeof(double), "TIME", {.number = UNSET}},
    [OPTION_NUMBER] = {sizeof(double), "NUMBER", {.number = UNSET}},
    [OPTION_CHOICE] = {sizeof(int), "NAME", {.choice = UNSET}},
    [OPTION_TEXT] = {sizeof(char *), "TEXT", {.text = nullptr}},
    [OPTION_TEXT_LIST] = {sizeof(char **), "TEXT", {.text = nullptr}},
};

static bool is_integer_option(const struct option_spec *option)
{
    return option->type == OPTION_COUNT || option->type == OPTION_BYTES;
}

static char *format_choices(const struct option_spec *option)
{
    char *list = nullptr;
    for (const char *const *choice = option->choices; *choice; choice++)
        text_append(&list, choice[1] ? ", " : " or ", "%s", *choice);
    return list;
}

[[nodiscard]] static bool parse_choice(const struct option_spec *option, const char *text, int *choice,
                                       struct error *err)
{
    struct suggestion suggestion = {.input = text};
    for (*choice = 0; option->choices[*choice]; ++*choice) {
        if (!strcasecmp(text, option->choices[*choice]))
            return true;
        suggestion_add_candidate(&suggestion, option->choices[*choice]);
    }
    AUTO_FREE char *list = format_choices(option);
    if (suggestion.best_match)
        return raise_usage_error(err, "'%s' is not %s; did you mean %s?", text, list, suggestion.best_match);
    return raise_usage_error(err, "'%s' is not %s", text, list);
}

[[nodiscard]] static bool check_range(const struct option_spec *option, const char *text, double number,
                                      struct error *err)
{
    bool below_min = number < option->min, above_max = option->max > 0 && number > option->max;
    if (!below_min && !above_max)
        return true;
    union option_value limit = {.number = below_min ? option->min : option->max};
    if (is_integer_option(option))
        limit.integer = (int64_t)limit.number;
    AUTO_FREE char *limit_text = option_format_value(option, limit);
    if (below_min)
        return raise_usage_error(err, "'%s' is too small; the minimum is %s", text, limit_text);
    return raise_usage_error(err, "'%s' is too large; the maximum is %s%s%s", text, limit_text,
                             option->too_large_hint ? ". " : "", option->too_large_hint ?: "");
}

bool option_parse_value(const struct option_spec *option, const char *text, union option_value *value,
                        struct error *err)
{
    switch (option->type) {
    case OPTION_FLAG:
        return parse_boolean(text, &value->flag, err);
    case OPTION_COUNT:
    case OPTION_BYTES:
        value->integer = 0;
        if (option->choices && !strcasecmp(text, *option->choices))
            return true;
        return (option->type == OPTION_COUNT ? parse_count : parse_bytes)(text, &value->integer, err) &&
               check_range(option, text, (double)value->integer, err);
    case OPTION_SECONDS:
    case OPTION_NUMBER:
        return (option->type == OPTION_SECONDS ? parse_seconds : parse_number)(text, &value->number, err) &&
               check_range(option, text, value->number, err);
    case OPTION_CHOICE:
        return parse_choice(option, text, &value->choice, err);
    default:
        value->text = text;
        return *text || raise_usage_error(err, "the value is empty");
    }
}

void option_store_value(const struct option_spec *option, union option_value value, void *object)
{
    memcpy((char *)object + option->field_offset, &value, option_types[option->type].size);
}

bool option_load_value(const struct option_spec *option, const void *object, union option_value *value)
{
    const char *field = (const char *)object + option->field_offset;
    size_t size = option_types[option->type].size;
    memcpy(value, field, size);
    return option->type == OPTION_FLAG || memcmp(field, &option_types[option->type].unset, size) != 0;
}

union option_value option_get_unset_value(const struct option_spec *option)
{
    return option_types[option->type].unset;
}

char *option_format_value(const struct option_spec *option, union option_value value)
{
    switch (option->type) {
    case OPTION_FLAG:
        return xstrdup(value.flag ? "yes" : "no");
    case OPTION_COUNT:
        return option->choices && value.integer == 0 ? xstrdup(*option->choices) : xasprintf("%" PRId64, value.integer);
    case OPTION_BYTES:
        return xstrdup(format_exact_size(value.integer).text);
    case OPTION_SECONDS:
        return xasprintf("%gs", value.number);
    case OPTION_NUMBER:
        return xasprintf("%g", value.number);
    case OPTION_CHOICE:
        return xstrdup(option->choices[value.choice]);
    default:
        return xstrdup(value.text);
    }
}

char *option_format_help(const struct option_spec *option)
{
    char *text = xstrdup(option->help);
    if (option->type == OPTION_CHOICE) {
        AUTO_FREE char *list = format_choices(option);
        text_append(&text, ": ", "%s", list);
    }
    if (option->default_text)
        text_append(&text, " ", "(default %s)", option->default_text);
    return text;
}

char *option_format_placeholder(const struct option_spec *option)
{
    if (option->type == OPTION_FLAG && !option->sweepable && !option->default_text)
        return nullptr;
    return xasprintf("%s%s", option->value_name ?: option_types[option->type].value_name,
                     option->sweepable ? ",..." : "");
}
