// Density panels: operations or bytes over time. The visible range is rebinned at each zoom level,
// until it has at most MAX_INDIVIDUAL_OPERATIONS, which are then drawn individually. ES5, for Duktape.

var MAX_INDIVIDUAL_OPERATIONS = 2000;
var PIXELS_PER_BIN = 4;
var DENSITY_HEIGHT = 256;

/**
 * Receives a bin or an operation: its origin, size and value, and its index in the source array.
 * @typedef {(x: number, y: number, width: number, height: number, value: number, index: number)
 *   => void} DensityVisitor
 * @typedef {{x: number, y: number, width: number, height: number, value: number, index: number}} DensityRect
 */

// All rectangles of one color share one SVG path: tens of thousands of elements would be slow.
echarts.graphic.registerShape(
  "rectangles",
  echarts.graphic.extendShape({
    shape: { coordinates: [] },
    buildPath: function (/** @type {EChartsOption} */ path, /** @type {EChartsOption} */ shape) {
      for (var i = 0, coordinates = shape.coordinates; i < coordinates.length; i += 4) {
        path.rect(coordinates[i], coordinates[i + 1], coordinates[i + 2], coordinates[i + 3]);
      }
    },
  })
);

/**
 * @param {DensityPanel} panel
 * @param {DensityVisitor} visit
 */
function visitDensityData(panel, visit) {
  var bins = panel.bins || [];
  var size = panel.binSize || [0, 0];
  for (var i = 0, column = 0, row = 0; i < bins.length; i += 3) {
    column += bins[i];
    row = bins[i + 1] + (bins[i] ? 0 : row);
    visit(column * size[0], row * size[1], size[0], size[1], bins[i + 2], i);
  }
  var operations = panel.operations || [];
  for (var j = 0, start = 0; j < operations.length; j += 5) {
    start += operations[j];
    visit(start / 1e9, operations[j + 2], operations[j + 1] / 1e9, operations[j + 3], 1, j);
  }
}

/**
 * @param {DensityPanel} panel
 * @returns {Extent}
 */
function computeExtent(panel) {
  /** @type {Extent} */
  var box = { x: [Infinity, 0], y: [0, 1] };
  visitDensityData(panel, function (x, y, width, height) {
    if (x < box.x[0]) box.x[0] = x;
    if (x + width > box.x[1]) box.x[1] = x + width;
    if (y + height > box.y[1]) box.y[1] = y + height;
  });
  box.x[1] = Math.max(box.x[1], box.x[0] + 1e-6);
  return box;
}

/**
 * Divides one axis into display bins, each an integer multiple of the source bin size.
 * @param {Interval} interval
 * @param {number} maxBinCount
 * @param {number} sourceBinSize 0 for individual operations
 */
function computeScreenBins(interval, maxBinCount, sourceBinSize) {
  var minSize = (interval[1] - interval[0]) / maxBinCount;
  var size = sourceBinSize ? sourceBinSize * Math.ceil(minSize / sourceBinSize) : minSize;
  var first = Math.floor(interval[0] / size);
  return { size: size, first: first, count: Math.floor(interval[1] / size) - first + 1 };
}

/**
 * Returns the rectangles to draw for `view`, and the sum of the visible values.
 * @param {DensityPanel} panel
 * @param {Extent} view
 * @param {number} plotWidth in pixels
 * @returns {{rects: DensityRect[], isUnbinned: boolean, total: number}}
 */
function aggregateView(panel, view, plotWidth) {
  var sourceBinSize = panel.binSize || [0, 0];
  var xBins = computeScreenBins(view.x, plotWidth / PIXELS_PER_BIN, sourceBinSize[0]);
  var yBins = computeScreenBins(
    view.y,
    DENSITY_HEIGHT / (panel.y.unit === "count" ? 1 : PIXELS_PER_BIN),
    sourceBinSize[1]
  );
  var sums = new Float64Array(xBins.count * yBins.count);
  /** @type {DensityRect[]} */
  var operationRects = [];
  var total = 0;
  visitDensityData(panel, function (x, y, width, height, value, index) {
    if (x > view.x[1] || x + width < view.x[0] || y > view.y[1] || y + height < view.y[0]) return;
    var column = Math.floor((x + sourceBinSize[0] / 2) / xBins.size) - xBins.first;
    var row = Math.floor((y + sourceBinSize[1] / 2) / yBins.size) - yBins.first;
    total += value;
    if (column >= 0 && column < xBins.count && row >= 0 && row < yBins.count) {
      sums[column * yBins.count + row] += value;
    }
    if (panel.operations && total <= MAX_INDIVIDUAL_OPERATIONS) {
      operationRects.push({ x: x, y: y, width: width, height: height, value: 1, index: index });
    }
  });
  if (panel.operations && total <= MAX_INDIVIDUAL_OPERATIONS) {
    return { rects: operationRects, isUnbinned: true, total: total };
  }
  var rects = [];
  for (var i = 0; i < sums.length; i++) {
    if (!sums[i]) continue;
    var x = (xBins.first + Math.floor(i / yBins.count)) * xBins.size;
    var y = (yBins.first + (i % yBins.count)) * yBins.size;
    rects.push({ x: x, y: y, width: xBins.size, height: yBins.size, value: sums[i], index: i });
  }
  return { rects: rects, isUnbinned: false, total: total };
}

/**
 * The bias makes the shared edge of two bins round to the same pixel despite floating-point error.
 * @param {number} coordinate
 */
function roundToPixel(coordinate) {
  return Math.round(coordinate + 1e-4);
}

/**
 * @param {DensityRect[]} rects
 * @param {(value: number) => number} getColorIndex maps a value to an index into `colors`
 * @param {string[]} colors
 * @param {Extent} view
 * @returns {EChartsOption}
 */
function buildRectSeries(rects, getColorIndex, colors, view) {
  return {
    type: "custom",
    silent: true,
    clip: true,
    data: [[view.x[0], view.y[0]]],
    renderItem: function (/** @type {EChartsOption} */ item) {
      var plot = item.coordSys;
      var xScale = plot.width / (view.x[1] - view.x[0]);
      var yScale = plot.height / (view.y[1] - view.y[0]);
      var paths = colors.map(function (color) {
        var shape = { coordinates: /** @type {number[]} */ ([]) };
        return { type: "rectangles", shape: shape, style: { fill: color } };
      });
      rects.forEach(function (rect) {
        // Integer coordinates avoid gaps, and the 2-pixel minimum keeps short operations visible.
        var left = roundToPixel(plot.x + (rect.x - view.x[0]) * xScale);
        var right = roundToPixel(plot.x + (rect.x + rect.width - view.x[0]) * xScale);
        var bottom = roundToPixel(plot.y + (view.y[1] - rect.y) * yScale);
        var top = roundToPixel(plot.y + (view.y[1] - rect.y - rect.height) * yScale);
        var coordinates = paths[getColorIndex(rect.value)].shape.coordinates;
        left = Math.min(left, plot.x + plot.width - 2);
        bottom = Math.max(bottom, plot.y + 2);
        coordinates.push(left, bottom, Math.max(right - left, 2), Math.min(top - bottom, -2));
      });
      return { type: "group", children: paths };
    },
  };
}

/**
 * @param {DensityPanel} panel
 * @param {DensityRect} rect
 */
function describeOperation(panel, rect) {
  var rank = (panel.operations || [])[rect.index + 4];
  var size = formatValue(rect.height, "bytes") + " at offset " + rect.y;
  var time = rect.x.toFixed(6) + " s, taking " + formatValue(rect.width, "seconds");
  return "Rank " + rank + ": " + size + ", at " + time;
}

/**
 * @param {DensityPanel} panel
 * @param {DensityRect} rect
 */
function describeBin(panel, rect) {
  var yText = panel.y.unit === "count" ? rect.y : formatValue(rect.y, panel.y.unit);
  var lastRow = panel.y.unit === "count" && rect.height > 1 && rect.y + rect.height - 1;
  var time = formatValue(rect.width, "seconds") + " from " + formatValue(rect.x, "seconds");
  var location = panel.y.title + " " + yText + (lastRow ? " to " + lastRow : "");
  return location + ": " + formatValue(rect.value, panel.value.unit) + " in the " + time;
}

/**
 * @param {DensityRect[]} rects
 * @param {Extent} view
 * @param {number} x
 * @param {number} y
 */
function findNearestRect(rects, view, x, y) {
  /** @type {DensityRect | undefined} */
  var nearest;
  var minDistance = 0.02; // as a fraction of the view
  rects.forEach(function (rect) {
    var dx = Math.max(rect.x - x, x - rect.x - rect.width, 0) / (view.x[1] - view.x[0]);
    var dy = Math.max(rect.y - y, y - rect.y - rect.height, 0) / (view.y[1] - view.y[0]);
    if (dx + dy >= minDistance) return;
    minDistance = dx + dy;
    nearest = rect;
  });
  return nearest;
}

/**
 * The row of rank r spans r to r + 1, so its label is placed at r + 0.5.
 * @param {Interval} interval
 * @returns {Scale}
 */
function createRankScale(interval) {
  var ticks = createLinearScale(interval, "count", 6).ticks.map(function (rank) {
    return rank + 0.5;
  });
  return {
    min: interval[0],
    max: interval[1],
    ticks: ticks.filter(function (tick) {
      return tick < interval[1];
    }),
    label: function (tick) {
      return String(Math.floor(tick));
    },
  };
}

/**
 * @param {DensityPanel} panel
 * @param {RenderContext} context
 * @returns {PanelLayout}
 */
function layOutDensityPanel(panel, context) {
  var theme = context.theme;
  var extent = (panel.extent = panel.extent || computeExtent(panel));
  var view = context.view || extent;
  var yScale = panel.y.unit === "count" ? createRankScale(view.y) : createLinearScale(view.y, panel.y.unit, 6);
  var layout = buildBaseLayout(panel, context, {
    x: buildAxis(panel.x, createLinearScale(view.x, "seconds", context.width / 75), theme, 0),
    y: buildAxis(panel.y, yScale, theme, 0),
    height: DENSITY_HEIGHT,
    extraBottomMargin: COLOR_LEGEND_HEIGHT,
  });
  var option = layout.option;
  var aggregate = aggregateView(panel, view, context.width - option.grid.left - option.grid.right);
  var maxValue = aggregate.rects.reduce(function (max, rect) {
    return Math.max(max, rect.value);
  }, 1);
  var colors = aggregate.isUnbinned ? [theme.palette[0]] : theme.sequentialRamp;
  /** @param {number} value */
  function getColorIndex(value) {
    return Math.ceil((value / maxValue) * colors.length) - 1;
  }
  option.series = [buildRectSeries(aggregate.rects, getColorIndex, colors, view), { type: "scatter" }];
  if (!aggregate.isUnbinned) option.visualMap = buildColorLegend(panel.value, [0, maxValue], theme, 1);
  var totalText = formatValue(aggregate.total, panel.value.unit);
  if (panel.value.unit === "count") totalText = aggregate.total + " operation" + (aggregate.total === 1 ? "" : "s");
  layout.zoom = {
    extent: extent,
    summary: totalText + " in view" + (aggregate.isUnbinned ? ", each drawn" : ", in bins"),
    describePosition: function (x, y) {
      var rect = findNearestRect(aggregate.rects, view, x, y);
      return rect ? (aggregate.isUnbinned ? describeOperation : describeBin)(panel, rect) : "";
    },
  };
  return layout;
}
