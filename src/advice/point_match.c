#include "advice/point_match.h"

#include <math.h>

static const char SATURATION_SUFFIX[] = ", saturated";

const char *match_get_point_key(const struct point *point)
{
    return point->key ?: point_format_key(point->test, &point->params);
}

static const char *remove_key_term(const char *key, const char *param)
{
    AUTO_FREE char *prefix = xasprintf(" %s=", param);
    const char *term = strstr(key, prefix);
    return term ? text_intern_format("%.*s%s", (int)(term - key), key, strchrnul(term + 1, ' ')) : key;
}

bool match_is_saturation_step(const struct point *point)
{
    return point->hop && point->step && strstr(point->step, SATURATION_SUFFIX);
}

const char *match_format_stable_key(const struct point *point)
{
    const char *key = match_get_point_key(point);
    if (text_equals(point->hop, HOP_MEMORY))
        return remove_key_term(key, PARAM_SIZE);
    if (!text_equals(point->hop, HOP_STORAGE))
        return key;
    key = remove_key_term(remove_key_term(key, PARAM_VOLUME), PARAM_DEPTH);
    return match_is_saturation_step(point) ? remove_key_term(remove_key_term(key, PARAM_THREADS), PARAM_API) : key;
}

const char *match_format_stable_step(const struct point *point)
{
    if (!match_is_saturation_step(point))
        return point->step ?: "";
    int prefix_length = (int)(strstr(point->step, SATURATION_SUFFIX) - point->step);
    return text_intern_format("%.*s%s", prefix_length, point->step, SATURATION_SUFFIX);
}

struct changed_default match_find_changed_default(const struct point *point)
{
    const struct value_map *params = &point->params;
    bool is_random_write =
        value_map_has_string(params, PARAM_PATTERN, "random") && !value_map_has_string(params, PARAM_OP, PARAM_OP_READ);
    struct changed_default changed = {};
    // iohop 0.1 buffered random writes, and all I/O on a volatile overlay. A memory limit reduces the size of a copy.
    if (text_equals(point->test, TEST_IO) && (is_random_write || text_equals(point->filesystem.type, "overlay")))
        changed =
            (struct changed_default){PARAM_CACHE, .is_old_default = value_map_has_string(params, PARAM_CACHE, "cold") &&
                                                                    !(value_map_get_number(params, PARAM_DEPTH) > 1)};
    else if (text_equals(point->test, TEST_COPY) && value_map_has_string(params, PARAM_BACKEND, "host"))
        changed = (struct changed_default){PARAM_SIZE,
                                           .is_old_default = value_map_get_number(params, PARAM_SIZE) <= 64 * MIB};
    if (!changed.param || point->hop)
        return (struct changed_default){};
    changed.key = remove_key_term(match_get_point_key(point), changed.param);
    return changed;
}

bool match_has_method_change(const struct point *before, const struct point *after)
{
    return text_equals(after->test, TEST_META) && point_is_ok(before) && isnan(before->cached_op_fraction) &&
           after->cached_op_fraction == 0;
}

bool match_has_explicit_option(const struct record_list *records, const char *name)
{
    AUTO_FREE char *option = xasprintf("--%s", name);
    size_t length = strlen(option);
    FOR_EACH_RECORD(records, run_record, run)
        FOR_EACH_POINTER(&run->command, argument)
            if (strcspn(argument, "=") == length && !strncmp(argument, option, length))
                return true;
    return false;
}

bool match_is_run_complete(const struct record_list *records)
{
    size_t finished_count = 0;
    FOR_EACH_POINTER(records, record)
        finished_count += record->type == RECORD_END && record->status != STATUS_INTERRUPTED;
    return finished_count >= record_list_count_type(records, RECORD_RUN);
}
