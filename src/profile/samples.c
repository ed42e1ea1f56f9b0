#include "profile/samples.h"

#include <fnmatch.h>

#define LIST_NAME(enumerator, name) name,

const char *time_category_get_name(enum time_category category)
{
    static const char *const names[] = {FOR_EACH_TIME_CATEGORY(LIST_NAME)};
    return names[category];
}

const char *code_library_get_name(enum code_library library)
{
    static const char *const names[] = {FOR_EACH_CODE_LIBRARY(LIST_NAME)};
    return names[library];
}

const struct profile_call_site *stack_find_function(const struct profile_stack *stack, const char *pattern)
{
    for (; stack; stack = stack->caller)
        if (stack->frame.function && !fnmatch(pattern, stack->frame.function, 0))
            return &stack->frame;
    return nullptr;
}
