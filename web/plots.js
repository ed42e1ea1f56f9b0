// Line, bar and matrix panels. ES5, for Duktape.

var SYMBOLS = ["circle", "rect", "triangle", "diamond"];
var CROSS_SYMBOL = "path://M2 0L5 3L8 0L10 2L7 5L10 8L8 10L5 7L2 10L0 8L3 5L0 2Z";

/**
 * @param {SeriesPanel} plot
 * @param {Series} series
 * @param {Theme} theme
 * @returns {string}
 */
function getSeriesColor(plot, series, theme) {
  if (plot.shadeCount) return echarts.color.lerp(series.colorIndex / (plot.shadeCount - 1), theme.sequentialRamp);
  return theme.palette[series.colorIndex % theme.palette.length];
}

/** @param {SeriesPanel} plot */
function collectDataPoints(plot) {
  return plot.series.reduce(function (dataPoints, series) {
    return dataPoints.concat(series.dataPoints);
  }, /** @type {DataPoint[]} */ ([]));
}

/**
 * @param {SeriesPanel} plot
 * @param {Series} series
 * @param {DataPoint} dataPoint
 */
function buildDataPointTooltip(plot, series, dataPoint) {
  var unit = plot.y.unit;
  var xText = plot.x.names ? plot.x.names[dataPoint.x] : formatValue(dataPoint.x, plot.x.unit);
  return buildTooltip([
    series.name,
    plot.x.title ? plot.x.title + ": " + xText : xText,
    dataPoint.y === undefined ? "" : plot.y.title + ": " + formatValue(dataPoint.y, unit),
    dataPoint.high === undefined
      ? ""
      : "95%: " + formatValue(dataPoint.low || 0, unit) + " to " + formatValue(dataPoint.high, unit),
    dataPoint.state,
    dataPoint.reason,
  ]);
}

/**
 * Creates a common value scale for `plots`. It includes confidence intervals up to 1.5 times their
 * value, and on a linear axis, ceilings below 5 times the largest value.
 * @param {SeriesPanel[]} plots
 * @param {number} tickCount
 */
function createValueScale(plots, tickCount) {
  var plot = plots[0];
  /** @type {number[]} */
  var values = [];
  /** @type {number[]} */
  var stacked = [];
  var max = 0;
  plots.forEach(function (panel) {
    collectDataPoints(panel).forEach(function (dataPoint) {
      var y = dataPoint.y || 0;
      values.push(y, Math.min(dataPoint.high || 0, 1.5 * y));
      stacked[dataPoint.x] = (stacked[dataPoint.x] || 0) + y;
      max = Math.max(max, y);
    });
  });
  var ceilings = (plot.ceilings || []).filter(function (ceiling) {
    return plot.y.log || ceiling < 5 * max;
  });
  return createScale(plot.y, plot.kind === "stacked-bars" ? stacked : values.concat(ceilings), tickCount);
}

/**
 * @param {SeriesPanel} plot
 * @param {Theme} theme
 * @returns {EChartsOption}
 */
function buildCeilingSeries(plot, theme) {
  var isHorizontal = plot.kind === "horizontal-bars";
  return {
    type: "line",
    markLine: {
      silent: true,
      symbol: "none",
      lineStyle: { color: theme.muted, type: "dashed" },
      data: (plot.ceilings || []).map(function (ceiling) {
        var label = {
          formatter: "ceiling " + formatValue(ceiling, plot.y.unit),
          position: isHorizontal ? "start" : "insideStartTop",
          align: isHorizontal ? "right" : undefined,
          color: theme.muted,
        };
        return isHorizontal ? { xAxis: ceiling, label: label } : { yAxis: ceiling, label: label };
      }),
    },
  };
}

/**
 * Builds the error bars (95% confidence intervals) of the series `index`.
 * @param {SeriesPanel} plot
 * @param {number} index
 * @param {Scale} scale
 * @param {string} color
 * @returns {EChartsOption}
 */
function buildErrorBarSeries(plot, index, scale, color) {
  var categoryAxisIndex = plot.kind === "horizontal-bars" ? 1 : 0;
  var dataPoints = plot.series[index].dataPoints.filter(function (dataPoint) {
    return dataPoint.high !== undefined;
  });
  return {
    type: "custom",
    name: plot.series[index].name,
    silent: true,
    z: 3,
    data: dataPoints.map(function (dataPoint) {
      return categoryAxisIndex ? [dataPoint.y, dataPoint.x] : [dataPoint.x, dataPoint.y];
    }),
    renderItem: function (/** @type {EChartsOption} */ item, /** @type {EChartsOption} */ api) {
      var dataPoint = dataPoints[item.dataIndex];
      var barLayouts = plot.kind !== "lines" && api.barLayout(getBarSpacing(plot));
      /** @type {(value: number, offset: number) => number[]} */
      var toPixel = function (value, offset) {
        var clamped = Math.min(Math.max(value, scale.min), scale.max);
        var pixel = api.coord(categoryAxisIndex ? [clamped, dataPoint.x] : [dataPoint.x, clamped]);
        pixel[categoryAxisIndex] += offset + (barLayouts ? barLayouts[index].offsetCenter : 0);
        return pixel;
      };
      var low = dataPoint.low || 0;
      var high = dataPoint.high || 0;
      var points = [
        toPixel(low, -3),
        toPixel(low, 3),
        toPixel(low, 0),
        toPixel(high, 0),
        toPixel(high, -3),
        toPixel(high, 3),
      ];
      return { type: "polyline", shape: { points: points }, style: { stroke: color, fill: null } };
    },
  };
}

/** @param {SeriesPanel} plot */
function getBarSpacing(plot) {
  return { count: plot.series.length, barGap: "8%", barCategoryGap: "28%", barMaxWidth: 44 };
}

/** @param {SeriesPanel} plot */
function getLegendNames(plot) {
  return plot.series
    .map(function (series) {
      return series.name;
    })
    .filter(Boolean);
}

/**
 * The line has a gap at each missing value. "curves" have too many data points to draw symbols.
 * @param {SeriesPanel} plot
 * @param {Series} series
 * @param {Theme} theme
 * @returns {EChartsOption}
 */
function buildLineSeries(plot, series, theme) {
  var color = getSeriesColor(plot, series, theme);
  var hollowStyle = { color: theme.background, borderColor: color, borderWidth: 1.5 };
  var isCurve = plot.kind === "curves" && series.dataPoints.length > 1;
  return {
    type: "line",
    name: series.name,
    z: 4,
    symbol: isCurve ? "none" : SYMBOLS[series.colorIndex % SYMBOLS.length],
    symbolSize: series.dataPoints.length > 12 ? 5 : 7,
    showAllSymbol: true,
    color: color,
    lineStyle: { width: isCurve ? 1.5 : 2 },
    data: series.dataPoints.map(function (dataPoint) {
      var value = [dataPoint.x, dataPoint.y === undefined ? "-" : dataPoint.y];
      if (isCurve) return value;
      return {
        value: value,
        itemStyle: dataPoint.state && hollowStyle,
        tooltip: buildDataPointTooltip(plot, series, dataPoint),
      };
    }),
  };
}

/**
 * Draws data points without a value as crosses at `yMin`, with a series for each state.
 * @param {SeriesPanel} plot
 * @param {number} yMin
 * @param {Theme} theme
 * @returns {EChartsOption[]}
 */
function buildMissingValueSeries(plot, yMin, theme) {
  return ["failed", "skipped", "planned"]
    .map(function (state, index) {
      /** @type {EChartsOption[]} */
      var data = [];
      plot.series.forEach(function (series) {
        series.dataPoints.forEach(function (dataPoint) {
          if (dataPoint.state !== state) return;
          data.push({
            value: [dataPoint.x, yMin],
            tooltip: buildDataPointTooltip(plot, series, dataPoint),
          });
        });
      });
      var color = state === "failed" ? theme.error : theme.muted;
      return {
        type: "scatter",
        name: state,
        symbol: CROSS_SYMBOL,
        symbolOffset: [0, -11 * index],
        color: color,
        z: 5,
        data: data,
      };
    })
    .filter(function (series) {
      return series.data.length > 0;
    });
}

/**
 * @param {SeriesPanel} plot
 * @param {RenderContext} context
 */
function layOutLinePanel(plot, context) {
  var theme = context.theme;
  var xValues = collectDataPoints(plot).map(function (dataPoint) {
    return dataPoint.x;
  });
  var xScale = plot.x.names ? null : createScale(plot.x, xValues, Math.max(3, context.width / 85));
  var yScale = plot.y.log
    ? createValueScale(/** @type {SeriesPanel[]} */ (context.chart.panels), 7)
    : createValueScale([plot], 5);
  var missing = buildMissingValueSeries(plot, yScale.min, theme);
  var states = missing.map(function (series) {
    return series.name;
  });
  var layout = buildBaseLayout(plot, context, {
    x: buildAxis(plot.x, xScale, theme, 80),
    y: buildAxis(plot.y, yScale, theme, 0),
    height: context.width > 600 ? 260 : 200,
    legend: getLegendNames(plot).concat(states),
  });
  var allSeries = layout.option.series;
  plot.series.forEach(function (series, index) {
    allSeries.push(buildLineSeries(plot, series, theme));
    allSeries.push(buildErrorBarSeries(plot, index, yScale, getSeriesColor(plot, series, theme)));
  });
  layout.option.series = allSeries.concat(missing, buildCeilingSeries(plot, theme));
  if (plot.kind === "curves") {
    layout.option.tooltip.trigger = "axis";
    layout.option.tooltip.valueFormatter = function (/** @type {number} */ value) {
      return formatValue(value, plot.y.unit);
    };
  }
  return layout;
}

/**
 * A bar is translucent if its data point has a state, and is replaced by that state if it has no value.
 * @param {SeriesPanel} plot
 * @param {Series} series
 * @param {Theme} theme
 * @returns {EChartsOption}
 */
function buildBarSeries(plot, series, theme) {
  var isVertical = plot.kind === "bars";
  var color = getSeriesColor(plot, series, theme);
  var paleStyle = { color: echarts.color.modifyAlpha(color, 0.3), borderColor: color };
  var spacing = getBarSpacing(plot);
  return {
    type: "bar",
    name: series.name,
    color: color,
    stack: plot.kind === "stacked-bars" ? "all" : undefined,
    barGap: spacing.barGap,
    barCategoryGap: spacing.barCategoryGap,
    barMaxWidth: spacing.barMaxWidth,
    data: series.dataPoints.map(function (dataPoint) {
      return {
        value: isVertical ? [dataPoint.x, dataPoint.y || 0] : [dataPoint.y || 0, dataPoint.x],
        itemStyle: dataPoint.state && paleStyle,
        tooltip: buildDataPointTooltip(plot, series, dataPoint),
        label: {
          show: dataPoint.y === undefined || plot.kind === "horizontal-bars",
          formatter: dataPoint.y === undefined ? dataPoint.state : formatValue(dataPoint.y, plot.y.unit),
          offset: [0, dataPoint.high === undefined || isVertical ? 0 : -9], // avoids the error bar
          color: dataPoint.state === "failed" ? theme.error : theme.muted,
          position: isVertical ? "top" : "right",
          rotate: isVertical ? 90 : 0,
          align: "left",
          verticalAlign: "middle",
        },
      };
    }),
  };
}

/**
 * "bars" are vertical; "horizontal-bars" and "stacked-bars" are horizontal, to fit long labels.
 * @param {SeriesPanel} plot
 * @param {RenderContext} context
 */
function layOutBarPanel(plot, context) {
  var theme = context.theme;
  var isVertical = plot.kind === "bars";
  var scale = createValueScale([plot], isVertical ? 5 : Math.max(2, context.width / 170));
  var categoryAxis = buildAxis(plot.x, null, theme, isVertical ? 90 : context.width * 0.36);
  var valueAxis = buildAxis(plot.y, scale, theme, 0);
  var rowHeight = 14 + 14 * (plot.kind === "horizontal-bars" ? plot.series.length : 1);
  categoryAxis.option.inverse = !isVertical;
  var layout = buildBaseLayout(plot, context, {
    x: isVertical ? categoryAxis : valueAxis,
    y: isVertical ? valueAxis : categoryAxis,
    height: isVertical ? 190 : (plot.x.names || []).length * rowHeight + 8,
    legend: getLegendNames(plot),
  });
  // Leave space for the value label of a full-length bar.
  if (plot.kind === "horizontal-bars") layout.option.grid.right = 76;
  layout.option.legend.selectedMode = false; // error bar offsets assume no hidden series
  plot.series.forEach(function (series, index) {
    layout.option.series.push(buildBarSeries(plot, series, theme));
    layout.option.series.push(buildErrorBarSeries(plot, index, scale, theme.foreground));
  });
  layout.option.series.push(buildCeilingSeries(plot, theme));
  return layout;
}

/**
 * The color scale spans at least a factor of two, so that similar values get similar colors.
 * @param {MatrixPanel} matrix
 * @param {RenderContext} context
 */
function layOutMatrixPanel(matrix, context) {
  var theme = context.theme;
  var columns = matrix.x.names || [];
  var rows = matrix.y.names || [];
  var x = buildAxis(matrix.x, null, theme, 90);
  var y = buildAxis(matrix.y, null, theme, Math.max(90, context.width / 4));
  var separator = matrix.y.title ? " to " : " on "; // a pair of endpoints, or a step on a node
  var cellWidth = Math.min(110, (context.width - y.width - 62) / columns.length);
  var rotatedLabelHeight = x.width > cellWidth ? x.width * 0.7 : 0;
  x.option.axisLabel.rotate = rotatedLabelHeight ? 45 : 0;
  x.option.nameGap += rotatedLabelHeight;
  y.option.inverse = true;
  var layout = buildBaseLayout(matrix, context, {
    x: x,
    y: y,
    height: rows.length * Math.min(cellWidth, 36, 560 / rows.length),
    extraBottomMargin: COLOR_LEGEND_HEIGHT + rotatedLabelHeight,
  });
  /** @type {EChartsOption[]} */
  var measured = [];
  /** @type {EChartsOption[]} */
  var missing = [];
  var min = Infinity;
  var max = 0;
  matrix.cells.forEach(function (cell) {
    var text = cell.value === undefined ? "" : formatValue(cell.value, matrix.value.unit);
    min = Math.min(min, cell.value || min);
    max = Math.max(max, cell.value || 0);
    (text ? measured : missing).push({
      value: [cell.x, cell.y, cell.value || 0],
      label: { show: cellWidth > 66 && Boolean(text), formatter: text, fontSize: FONT_SIZE - 1 },
      itemStyle: text ? {} : { color: cell.state === "failed" ? theme.error : theme.muted },
      tooltip: buildTooltip([rows[cell.y] + separator + columns[cell.x], text, cell.state]),
    });
  });
  var cellBorder = { borderColor: theme.background, borderWidth: cellWidth > 12 ? 2 : 0.5 };
  layout.option.grid.width = cellWidth * columns.length;
  var lowerIsBetter = matrix.value.unit === "seconds" && max > 0;
  /** @type {Interval} */
  var interval = lowerIsBetter ? [min, Math.max(max, 2 * min)] : [Math.min(min, max / 2), max || 1];
  layout.option.visualMap = buildColorLegend(matrix.value, interval, theme, 0);
  layout.option.visualMap.inRange.color = lowerIsBetter ? theme.qualityRamp.slice().reverse() : theme.qualityRamp;
  layout.option.visualMap.left = 12;
  layout.option.series = [
    { type: "heatmap", data: measured, itemStyle: cellBorder },
    { type: "scatter", data: missing, symbol: CROSS_SYMBOL, symbolSize: Math.min(12, cellWidth) },
  ];
  return layout;
}
