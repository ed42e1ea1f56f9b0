#include "topo/section.h"

#include "measure/json.h"
#include "report/table.h"

static void print_json_row(const char *record_type, const struct topo_cell *cells)
{
    AUTO_UNREF json_object *record = json_new_record(record_type);
    for (const struct topo_cell *cell = cells; cell->key; cell++) {
        json_object *member = cell->map ? json_object_new_object() : value_encode_json(cell->value);
        for (size_t i = 0; cell->map && i < cell->map->count; i++)
            json_put_member(member, cell->map->items[i].name, value_encode_json(cell->map->items[i].value));
        json_put_member(record, cell->key, member);
    }
    puts(json_serialize_line(record));
}

static void add_table_row(struct report_table *table, bool is_first, const struct topo_cell *cells)
{
    for (const struct topo_cell *cell = cells; is_first && cell->key; cell++)
        if (cell->title)
            table_add_column(table, cell->title, cell->format == SHOW_TEXT ? ALIGN_LEFT : ALIGN_RIGHT);
    for (const struct topo_cell *cell = cells; cell->key; cell++)
        if (cell->title)
            table_add_cell(table, "%s",
                           !cell->value.text            ? ""
                           : cell->format == SHOW_BYTES ? format_bytes(cell->value.number).text
                           : cell->format == SHOW_RATE  ? format_byte_rate(cell->value.number).text
                                                        : cell->value.text);
}

void topo_add_row(struct topo_section *section, const struct topo_cell *cells)
{
    if (section->table)
        add_table_row(section->table, section->row_count == 0, cells);
    else
        print_json_row(section->record_type, cells);
    section->row_count++;
}

struct value topo_make_positive_value(double number)
{
    return number > 0 ? value_from_number(number) : (struct value){};
}

struct value topo_make_index_value(int64_t integer)
{
    return integer >= 0 ? value_from_integer(integer) : (struct value){};
}
