#include "profile/counters.h"

#include "base/memory.h"

#include <string.h>

enum counter_merge_rule : uint8_t { RULE_SUM, RULE_MIN, RULE_MAX, RULE_OR };

#define DEFINE_COUNTER(id, name, rule) {name, RULE_##rule},
static const struct {
    const char *name;
    enum counter_merge_rule rule;
} counter_definitions[COUNTER_COUNT] = {FOR_EACH_COUNTER(DEFINE_COUNTER)};

const char *counter_get_name(enum profile_counter counter)
{
    return counter_definitions[counter].name;
}

struct profile_counters counters_create_absent()
{
    struct profile_counters counters;
    memset(&counters, ABSENT, sizeof counters);
    return counters;
}

static int64_t merge_values(enum counter_merge_rule rule, int64_t a, int64_t b)
{
    switch (rule) {
    case RULE_SUM:
        return counter_add_values(a, b);
    case RULE_MIN:
        return MIN(a, b);
    case RULE_MAX:
        return MAX(a, b);
    default:
        return a | b;
    }
}

void counters_merge_value(struct profile_counters *counters, enum profile_counter counter, int64_t value)
{
    int64_t *current = &counters->values[counter];
    if (value >= 0)
        *current = *current < 0 ? value : merge_values(counter_definitions[counter].rule, *current, value);
}

int64_t counters_get_total_ns(const struct profile_counters *counters)
{
    const int64_t *values = counters->values;
    return counter_add_or_zero(counter_add_values(values[COUNTER_READ_NS], values[COUNTER_WRITE_NS]),
                               counter_add_values(values[COUNTER_SYNC_NS], values[COUNTER_META_NS]));
}
