// Exports a page's charts as SVG or PNG, by running the page's scripts in Duktape.
#pragma once

#include "report/page/page.h"
#include "report/report.h"

// Checks for ECharts and the duktape plug-in, and with `as_png` also for rsvg-convert.
[[nodiscard]] bool image_check_support(bool as_png, struct error *err);

// Writes all charts as one image to `report->out`, or if that is null, one file each to the directory `report->path`.
[[nodiscard]] bool image_write_charts(const struct report *report, struct page *page, bool as_png, struct error *err);
