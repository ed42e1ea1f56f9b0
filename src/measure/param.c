#include "measure/param.h"

#include "base/string_map.h"
#include "base/text.h"
#include "base/units.h"

static struct string_map size_param_names;

struct value param_from_option(const struct option_spec *option, union option_value value)
{
    switch (option->type) {
    case OPTION_FLAG:
        return value_from_bool(value.flag);
    case OPTION_COUNT:
    case OPTION_BYTES:
        return option->choices && value.integer == 0 ? value_from_string(*option->choices)
                                                     : value_from_integer(value.integer);
    case OPTION_SECONDS:
    case OPTION_NUMBER:
        return value_from_number(value.number);
    case OPTION_CHOICE:
        return value_from_string(option->choices[value.choice]);
    case OPTION_TEXT:
        return value_from_string(value.text);
    default:
        return value_from_strings((const char *const *)value.text);
    }
}

struct value_map param_map_from_options(const option_table *tables, const void *params)
{
    struct value_map map = {};
    union option_value value;
    for (; *tables; tables++)
        for (const struct option_spec *option = *tables; option->name; option++)
            if (!option->unrecorded && option_load_value(option, params, &value))
                value_map_set(&map, option->name, param_from_option(option, value));
    return map;
}

void param_declare_units(const option_table *tables)
{
    for (; *tables; tables++)
        for (const struct option_spec *option = *tables; option->name; option++)
            if (option->type == OPTION_BYTES)
                string_map_add_key(&size_param_names, option->name);
}

bool param_is_size(const char *name)
{
    return string_map_find_key(&size_param_names, name) >= 0;
}

const char *param_format_value(const char *name, struct value value)
{
    if (value_is_integer(value) && param_is_size(name))
        return text_intern(format_exact_size(strtoll(value.text, nullptr, 10)).text);
    if (value.kind == VALUE_BOOLEAN)
        return value.number != 0 ? "yes" : "no";
    return value_join_elements(value, ",") ?: "-";
}
