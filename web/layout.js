// Layout common to all panels: colors, axes, the title and the legend. ES5, for Duktape.

// The palette is Okabe-Ito and the sequential ramps follow viridis; both are colorblind-safe.
/** @type {Record<"light" | "dark", Theme>} */
var THEMES = {
  light: {
    background: "#ffffff",
    foreground: "#1b2330",
    muted: "#596474",
    border: "#e1e5eb",
    error: "#c24e00",
    palette: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333", "#b8a800"],
    sequentialRamp: ["#d8e219", "#7ad151", "#2fb47c", "#21918c", "#2f6c8e", "#414487", "#440154"],
    qualityRamp: ["#a63c00", "#e8802a", "#fbd49a", "#cfe3f2"],
  },
  dark: {
    background: "#171c24",
    foreground: "#e6eaf0",
    muted: "#a0aab8",
    border: "#2e3642",
    error: "#ff8f45",
    palette: ["#56b4e9", "#e69f00", "#1fbf92", "#cc79a7", "#3d7fd9", "#e8702a", "#dddddd", "#f0e442"],
    sequentialRamp: ["#4a4a9c", "#35689a", "#26868e", "#1fa287", "#4ac16d", "#a0da39", "#fde725"],
    qualityRamp: ["#ffc28a", "#e8702a", "#8a5a34", "#2b4a68"],
  },
};

var FONT_SIZE = 12;
var CHARACTER_WIDTH = 7; // in pixels; an overestimate, since Duktape cannot measure fonts
var LINE_HEIGHT = 19;

/**
 * Fits `text` into `width` pixels by eliding its middle, since paths usually differ at their ends.
 * @param {string} text
 * @param {number} width
 */
function truncateText(text, width) {
  var maxLength = Math.max(4, Math.floor(width / CHARACTER_WIDTH));
  var prefixLength = Math.floor(maxLength / 3);
  if (text.length <= maxLength) return text;
  return text.slice(0, prefixLength) + "\u2026" + text.slice(text.length - (maxLength - prefixLength - 1));
}

/** @param {string[]} texts */
function estimateMaxTextWidth(texts) {
  return texts.reduce(function (width, text) {
    return Math.max(width, text.length * CHARACTER_WIDTH);
  }, 0);
}

/**
 * `lines` may hold untrusted text, and are HTML-escaped.
 * @param {(string | undefined)[]} lines
 */
function buildTooltip(lines) {
  var html = lines.filter(Boolean).map(echarts.format.encodeHTML).join("<br>");
  return {
    formatter: function () {
      return html;
    },
  };
}

/**
 * Builds a value axis from `scale`, or if that is null, a category axis with truncated labels.
 * @param {Axis} axis
 * @param {Scale | null} scale
 * @param {Theme} theme
 * @param {number} maxLabelWidth
 * @returns {AxisLayout}
 */
function buildAxis(axis, scale, theme, maxLabelWidth) {
  /** @param {string} name */
  function truncateLabel(name) {
    return truncateText(name, maxLabelWidth);
  }
  /** @type {EChartsOption} */
  var option = {
    type: !scale ? "category" : axis.log ? "log" : "value",
    name: axis.title,
    nameLocation: "middle",
    nameGap: 28,
    nameMoveOverlap: false,
    nameTextStyle: { color: theme.muted },
    axisLine: { show: true, onZero: false, lineStyle: { color: theme.border } },
    axisTick: { show: false },
    axisLabel: {
      color: theme.muted,
      hideOverlap: true,
      formatter: scale ? scale.label : truncateLabel,
    },
    splitLine: { show: Boolean(scale), lineStyle: { color: theme.border } },
  };
  if (scale) {
    option.min = scale.min;
    option.max = scale.max;
    option.axisLabel.customValues = option.axisTick.customValues = scale.ticks;
  } else {
    option.data = axis.names;
  }
  var labels = scale ? scale.ticks.map(scale.label) : (axis.names || []).map(truncateLabel);
  return { option: option, width: estimateMaxTextWidth(labels) };
}

/**
 * Estimates the number of lines that the legend wraps to at `width` pixels.
 * @param {string[]} names
 * @param {number} width
 */
function countLegendLines(names, width) {
  var lineCount = 0;
  var lineWidth = Infinity;
  names.forEach(function (name) {
    var itemWidth = estimateMaxTextWidth([truncateText(name, width - 40)]) + 33;
    if (lineWidth + itemWidth > width) {
      lineCount++;
      lineWidth = 0;
    }
    lineWidth += itemWidth;
  });
  return lineCount;
}

/**
 * Builds the ECharts option of a panel with axes, with an empty series list.
 * @param {{title: string}} panel
 * @param {RenderContext} context
 * @param {{x: AxisLayout, y: AxisLayout, height: number, legend?: string[],
 *          extraBottomMargin?: number}} config `height` is that of the plot area alone
 * @returns {PanelLayout}
 */
function buildBaseLayout(panel, context, config) {
  var theme = context.theme;
  var legend = config.legend || [];
  var titleHeight = panel.title ? 24 : 2;
  var top = titleHeight + countLegendLines(legend, context.width) * LINE_HEIGHT + 14;
  var bottom = 46 + (config.extraBottomMargin || 0);
  config.y.option.nameGap = config.y.width + 16;
  var option = {
    animation: false,
    textStyle: { fontFamily: "sans-serif", fontSize: FONT_SIZE },
    title: {
      text: truncateText(panel.title, context.width / 1.15),
      left: 0,
      top: 0,
      padding: 2,
      textStyle: { color: theme.foreground, fontSize: FONT_SIZE + 1 },
    },
    legend: {
      data: legend,
      left: 0,
      top: titleHeight,
      padding: 2,
      itemWidth: 18,
      itemHeight: 9,
      itemGap: 7,
      textStyle: { color: theme.foreground, padding: [0, 6, 0, 0] },
      formatter: function (/** @type {string} */ name) {
        return truncateText(name, context.width - 40);
      },
    },
    tooltip: {
      confine: true,
      backgroundColor: theme.background,
      textStyle: { color: theme.foreground, fontSize: FONT_SIZE },
      extraCssText: "white-space: normal; overflow-wrap: anywhere; max-width: 22em",
    },
    grid: {
      left: config.y.width + (config.y.option.name ? 34 : 14),
      right: 30,
      top: top,
      bottom: bottom,
      outerBoundsMode: "none",
    },
    xAxis: config.x.option,
    yAxis: config.y.option,
    series: [],
  };
  return { option: option, height: top + config.height + bottom };
}

var COLOR_LEGEND_HEIGHT = 26;

/**
 * Builds the ECharts visualMap, shown below the plot area, that colors the series `seriesIndex`.
 * @param {Axis} axis
 * @param {Interval} interval
 * @param {Theme} theme
 * @param {number} seriesIndex
 * @returns {EChartsOption}
 */
function buildColorLegend(axis, interval, theme, seriesIndex) {
  return {
    min: interval[0],
    max: interval[1],
    seriesIndex: seriesIndex,
    orient: "horizontal",
    left: "center",
    bottom: 0,
    padding: 4,
    itemWidth: 10,
    itemHeight: 70,
    hoverLink: false,
    text: [formatValue(interval[1], axis.unit), axis.title + ":  " + formatValue(interval[0], axis.unit)],
    textStyle: { color: theme.muted },
    inRange: { color: theme.sequentialRamp },
  };
}
