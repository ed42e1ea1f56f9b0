// The files of web/ and ECharts, embedded in the executable as NUL-terminated strings.
#pragma once

extern const char asset_style[], asset_table_script[];

// These are empty in a build without ECharts.
extern const char asset_echarts[];
extern const char asset_chart_script[];      // converts panel descriptions to ECharts options
extern const char asset_browser_script[];    // renders the charts in a browser
extern const char asset_svg_export_script[]; // renders the charts as an SVG document

#define NO_ECHARTS_MESSAGE "this iohop was built without ECharts; rebuild with npm available or from a release archive"
