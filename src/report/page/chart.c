#include "report/page/chart.h"

#include "measure/json.h"
#include "report/digits.h"

#include <json_visit.h>
#include <math.h>

SCHEMA_TABLE(chart_panel, CHART_PANEL_ROWS);
SCHEMA_TABLE(chart, (STRING, title), (STRING, caption), (STRING, section));

void chart_append_caption(struct chart *chart, const char *format, ...)
{
    AUTO_FREE char *sentence = FORMAT_ARGUMENTS(format);
    if (!chart->caption)
        chart->caption = text_intern(sentence);
    else if (!strstr(chart->caption, sentence))
        chart->caption = text_intern_format("%s %s", chart->caption, sentence);
}

struct chart_panel *chart_add_panel(struct chart *chart, enum panel_kind kind, const char *title, struct chart_axis x,
                                    struct chart_axis y)
{
    struct chart_panel *panel = LIST_APPEND(&chart->panels);
    *panel = (struct chart_panel){kind, title, x, y, .binSize = {NAN, NAN}, .extent = {{NAN, NAN}, {NAN, NAN}}};
    return panel;
}

static json_object *encode_panel(const struct chart_panel *panel)
{
    json_object *json = schema_encode_object(&chart_panel_schema, panel, nullptr);
    if (panel->kind == PANEL_DENSITY)
        json_object_set_serializer(
            json_put_member(json, isnan(panel->binSize.low) ? "operations" : "bins", json_object_new_array()),
            json_object_userdata_to_json_string, xasprintf("[%.*s]", (int)panel->numbers_length, panel->numbers ?: ""),
            json_object_free_userdata);
    return json;
}

static int escape_json_string(json_object *json, int, json_object *, const char *, size_t *, void *)
{
    if (json_object_is_type(json, json_type_string)) {
        AUTO_FREE char *printable = text_escape_unprintable(json_object_get_string(json));
        json_object_set_string(json, printable);
    }
    return JSON_C_VISIT_RETURN_CONTINUE;
}

char *chart_serialize_json(const struct chart *chart)
{
    AUTO_UNREF json_object *json = schema_encode_object(&chart_schema, chart, nullptr);
    json_object *panels = json_put_member(json, "panels", json_object_new_array());
    LIST_FOR_EACH(&chart->panels, panel)
        json_push_element(panels, encode_panel(panel));
    json_c_visit(json, 0, escape_json_string, nullptr);
    return xstrdup(json_serialize_line(json));
}

void chart_free_panels(struct chart *chart)
{
    LIST_FOR_EACH(&chart->panels, panel)
        free(panel->numbers);
    schema_clear_list(&chart_panel_schema, &chart->panels);
}

struct chart_axis axis_create(const char *title, enum axis_unit unit)
{
    return (struct chart_axis){title, unit, optional_bool_from(false)};
}

size_t axis_add_category(struct chart_axis *axis, const char *name)
{
    string_list_append(&axis->names, name);
    return axis->names.count - 1;
}

struct chart_series *panel_add_series(struct chart_panel *panel, const char *name, size_t color_index)
{
    struct chart_series *series = LIST_APPEND(&panel->series);
    *series = (struct chart_series){name, (int64_t)color_index};
    return series;
}

struct chart_data_point *series_add_data_point(struct chart_series *series, double x, double y)
{
    struct chart_data_point *data_point = LIST_APPEND(&series->dataPoints);
    *data_point = (struct chart_data_point){x, y, NAN, NAN};
    return data_point;
}

void panel_append_number(struct chart_panel *panel, uint64_t number)
{
    if (panel->numbers_length + DIGITS_MAX_LENGTH > panel->numbers_capacity) {
        panel->numbers_capacity = 2 * (panel->numbers_capacity + DIGITS_MAX_LENGTH);
        panel->numbers = xreallocarray(panel->numbers, panel->numbers_capacity, 1);
    }
    if (panel->numbers_length > 0)
        panel->numbers[panel->numbers_length++] = ',';
    panel->numbers_length = digits_write_unsigned(panel->numbers + panel->numbers_length, number, 0) - panel->numbers;
}

void panel_append_bin(struct chart_panel *panel, uint64_t column, uint64_t row, uint64_t value)
{
    panel_append_number(panel, column - panel->last_column);
    panel_append_number(panel, column == panel->last_column ? row - panel->last_row : row);
    panel_append_number(panel, value);
    panel->last_column = column;
    panel->last_row = row;
}
