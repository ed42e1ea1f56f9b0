// The properties of a measured machine, such as "kernel" or "filesystem options".
#pragma once

#include "base/string_map.h"
#include "measure/record.h"

// Fact `names.keys[i]` has the set of values `values[i]`, over all hosts and points. A zeroed one is empty.
struct machine_facts {
    struct string_map names;
    struct string_map *values;
};

void machine_facts_add_value(struct machine_facts *facts, const char *name, const char *value);

// Adds the facts of a run record or a point, and ignores any other record.
void machine_facts_add_record(struct machine_facts *facts, const struct record *record);

void machine_facts_clear(struct machine_facts *facts);

#define AUTO_CLEAR_FACTS [[gnu::cleanup(machine_facts_clear)]]

// `old` and `new` are the values that only that side has.
SCHEMA(fact_difference, (STRING, name), (STRINGS, old, required), (STRINGS, new, required));

struct fact_difference_list machine_facts_find_differences(const struct machine_facts *old,
                                                           const struct machine_facts *new);
