// ccache 4.7 does not track #embed, and would reuse this object after an edit in web/. Mentioning __TIME__, even in a
// comment, makes it hash the preprocessor's output instead.
#include "report/page/assets.h"

// Each file ends in a newline, so the scripts can be concatenated.
const char asset_style[] = {
#embed "page.css" suffix(, 0)
};

const char asset_table_script[] = {
#embed "tables.js" suffix(, 0)
};

#ifdef HAVE_ECHARTS
const char asset_echarts[] = {
#embed "echarts.min.js" suffix(, 0)
};

const char asset_chart_script[] = {
#embed "units.js" suffix(, )
#embed "layout.js" suffix(, )
#embed "plots.js" suffix(, )
#embed "density.js" suffix(, )
#embed "data-path.js" suffix(, )
#embed "draw.js" suffix(, 0)
};

const char asset_browser_script[] = {
#embed "zoom.js" suffix(, )
#embed "page.js" suffix(, 0)
};

const char asset_svg_export_script[] = {
#embed "svg-export.js" suffix(, 0)
};
#else
const char asset_echarts[] = "", asset_chart_script[] = "", asset_browser_script[] = "", asset_svg_export_script[] = "";
#endif
