// A section of `iohop topo`: rows that are printed as a text table or as JSON records.
#pragma once

#include "measure/value.h"

enum topo_format : uint8_t { SHOW_TEXT, SHOW_NUMBER, SHOW_BYTES, SHOW_RATE };

// Every row of a section has the same cells.
struct topo_cell {
    const char *key;   // in the JSON record
    const char *title; // of the table's column; null if there is none
    struct value value;
    enum topo_format format;
    const struct value_map *map; // replaces `value`, for a JSON object
};

struct topo_section {
    const char *record_type;
    struct report_table *table; // null prints JSON records
    size_t row_count;
};

void topo_add_row(struct topo_section *section, const struct topo_cell *cells);

#define TOPO_ADD_ROW(section, ...) topo_add_row(section, (const struct topo_cell[]){__VA_ARGS__, {}})

// Absent unless `number` is positive.
struct value topo_make_positive_value(double number);

// Absent if `integer` is negative.
struct value topo_make_index_value(int64_t integer);

// Each adds the rows of one section, and is listed in topo.c.
void topo_list_cpus(struct topo_section *section);
void topo_list_numa_nodes(struct topo_section *section);
void topo_list_mounts(struct topo_section *section);
void topo_list_pci_devices(struct topo_section *section);
void topo_list_gpus(struct topo_section *section);
void topo_list_ports(struct topo_section *section);
void topo_list_features(struct topo_section *section);
