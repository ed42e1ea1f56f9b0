#include "advice/machine_facts.h"

#include "base/units.h"

#include <math.h>

void machine_facts_add_value(struct machine_facts *facts, const char *name, const char *value)
{
    size_t count = facts->names.count, index = string_map_add_key(&facts->names, name);
    if (index == count)
        (void)APPEND(facts->values, count);
    string_map_add_key(&facts->values[index], value);
}

// A schema_visitor. The last word of `name` is the member's key.
static void add_scalar_fact(void *facts, const char *name, struct value value)
{
    const char *space = strrchr(name, ' '), *key = space ? space + 1 : name;
    if (!strcmp(key, "memory") && value.number > 0) {
        machine_facts_add_value(facts, name, format_bytes(value.number).text);
    } else if (!strcmp(key, "ceiling")) {
        machine_facts_add_value(facts, name, format_byte_rate(value.number).text);
    } else if (!strcmp(key, "options")) {
        AUTO_FREE char *options = xstrdup(value.text);
        for (char *rest = options; rest;)
            machine_facts_add_value(facts, name, strsep(&rest, ","));
    } else if (strcmp(key, "index") != 0) { // which identifies a device, and is no property of it
        machine_facts_add_value(facts, name, value.text);
    }
}

static void add_point_facts(struct machine_facts *facts, const struct point *point)
{
    schema_visit_scalars(&filesystem_record_schema, &point->filesystem, "filesystem", add_scalar_fact, facts);
    LIST_FOR_EACH(&point->devices, device)
        schema_visit_scalars(&device_record_schema, device, "device", add_scalar_fact, facts);
    schema_visit_scalars(&pci_link_record_schema, &point->link, "link", add_scalar_fact, facts);
    LIST_FOR_EACH(&point->ends, endpoint)
        LIST_FOR_EACH(&endpoint->nics, nic)
            schema_visit_scalars(&nic_record_schema, nic, "nics", add_scalar_fact, facts);
    if (!isnan(point->ceiling))
        machine_facts_add_value(facts, "ceiling", format_byte_rate(point->ceiling).text);
}

void machine_facts_add_record(struct machine_facts *facts, const struct record *record)
{
    const struct run_record *run = RECORD_AS(run_record, record);
    if (record->type == RECORD_POINT)
        add_point_facts(facts, RECORD_AS(point, record));
    if (run && run->version)
        machine_facts_add_value(facts, "iohop version", run->version);
    for (size_t i = 0; run && i < run->hosts.count; i++)
        schema_visit_scalars(&host_record_schema, &run->hosts.items[i], "host", add_scalar_fact, facts);
}

void machine_facts_clear(struct machine_facts *facts)
{
    for (size_t i = 0; i < facts->names.count; i++)
        string_map_clear(&facts->values[i]);
    free(facts->values);
    string_map_clear(&facts->names);
}

// Returns the values of fact `name` that `facts` has and `excluded` lacks.
static struct string_list subtract_values(const struct machine_facts *facts, const struct machine_facts *excluded,
                                          const char *name)
{
    struct string_list list = {};
    ptrdiff_t index = string_map_find_key(&facts->names, name),
              excluded_index = string_map_find_key(&excluded->names, name);
    for (size_t i = 0; index >= 0 && i < facts->values[index].count; i++) {
        const char *value = facts->values[index].keys[i];
        if (excluded_index < 0 || string_map_find_key(&excluded->values[excluded_index], value) < 0)
            string_list_append(&list, value);
    }
    return list;
}

struct fact_difference_list machine_facts_find_differences(const struct machine_facts *old,
                                                           const struct machine_facts *new)
{
    struct fact_difference_list differences = {};
    for (size_t i = 0; i < old->names.count + new->names.count; i++) {
        const char *name = i < old->names.count ? old->names.keys[i] : new->names.keys[i - old->names.count];
        if (i >= old->names.count && string_map_find_key(&old->names, name) >= 0)
            continue;
        struct fact_difference difference = {text_intern(name), subtract_values(old, new, name),
                                             subtract_values(new, old, name)};
        if (difference.old.count + difference.new.count > 0)
            *LIST_APPEND(&differences) = difference;
    }
    return differences;
}
