// The chart descriptions that both the browser and the SVG export render. Members are named as in web/types.d.ts,
// which documents them for each panel kind. Strings may be untrusted, and must outlive the chart.
#pragma once

#include "measure/schema.h"

// clang-format off
enum axis_unit : int { AXIS_NONE, AXIS_BYTES, AXIS_RATE, AXIS_SECONDS, AXIS_COUNT, AXIS_OPS, AXIS_PERCENT };
static const char *const axis_unit_names[] = {nullptr, "bytes", "rate", "seconds", "count", "ops", "percent"};

// PANEL_CURVES has lines without markers. Stacked bars are horizontal, and bar values are on `y` in any orientation.
enum panel_kind : int {
    PANEL_NONE, PANEL_LINES, PANEL_CURVES, PANEL_BARS, PANEL_HORIZONTAL_BARS, PANEL_STACKED_BARS,
    PANEL_MATRIX, PANEL_DENSITY, PANEL_DATA_PATH,
};
static const char *const panel_kind_names[] = {
    nullptr, "lines", "curves", "bars", "horizontal-bars", "stacked-bars", "matrix", "density", "path"};

SCHEMA(chart_axis, (STRING, title), (ENUM(axis_unit), unit), (BOOLEAN, log), (STRINGS, names));
SCHEMA(chart_data_point, (NUMBER, x), (NUMBER, y), (NUMBER, low), (NUMBER, high), (STRING, state), (STRING, reason));
SCHEMA(chart_series, (STRING, name), (INTEGER, colorIndex), (ARRAY(chart_data_point), dataPoints, required));
SCHEMA(chart_cell, (INTEGER, x), (INTEGER, y), (NUMBER, value), (STRING, state));
SCHEMA(chart_extent, (RANGE, x), (RANGE, y));
SCHEMA(chart_flow,
    (STRING, name), (STRING, valueText), (NUMBER, throughput), (NUMBER, ceiling),
    (FLAG, isOutbound, required), (FLAG, isBottleneck, required));
SCHEMA(chart_hop, (STRING, name), (STRING, detail), (ARRAY(chart_flow), flows, required));

#define CHART_PANEL_ROWS                                                                        \
    (ENUM(panel_kind), kind), (STRING, title),                                                  \
    (OBJECT(chart_axis), x), (OBJECT(chart_axis), y), (OBJECT(chart_axis), value),              \
    (ARRAY(chart_series), series), (NUMBERS, ceilings), (COUNT, shadeCount),                    \
    (ARRAY(chart_cell), cells), (RANGE, binSize), (OBJECT(chart_extent), extent),               \
    (STRING, hostLabel), (ARRAY(chart_hop), hops)

struct chart_panel {
    SCHEMA_MEMBERS(CHART_PANEL_ROWS)
    // A density panel's "bins" if it has a `binSize`, or else its "operations". They are serialized as they are
    // appended, since a json-c array would use twenty times the memory.
    char *numbers;
    size_t numbers_length, numbers_capacity;
    uint64_t last_column, last_row;
};
// clang-format on

// A chart without panels is empty, and owns nothing.
struct chart {
    const char *title, *caption, *section;
    struct {
        LIST_MEMBERS(struct chart_panel);
    } panels;
};

// Appends a sentence to the caption, unless the caption already contains it.
PRINTF_LIKE(2) void chart_append_caption(struct chart *chart, const char *format, ...);

// The result is valid until the next panel is added.
struct chart_panel *chart_add_panel(struct chart *chart, enum panel_kind kind, const char *title, struct chart_axis x,
                                    struct chart_axis y);

// Escapes the control characters of every string. The caller frees the result.
char *chart_serialize_json(const struct chart *chart);

void chart_free_panels(struct chart *chart);

// Returns a linear axis.
struct chart_axis axis_create(const char *title, enum axis_unit unit);

// Returns the index of the new category. Interns `name`.
size_t axis_add_category(struct chart_axis *axis, const char *name);

// Series with the same `color_index` have the same color in every panel.
struct chart_series *panel_add_series(struct chart_panel *panel, const char *name, size_t color_index);

// A `y` of NAN leaves a gap.
struct chart_data_point *series_add_data_point(struct chart_series *series, double x, double y);

void panel_append_number(struct chart_panel *panel, uint64_t number);

// Bins are delta-encoded, so they must be appended in ascending (column, row) order.
void panel_append_bin(struct chart_panel *panel, uint64_t column, uint64_t row, uint64_t value);
