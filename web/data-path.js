// The data path diagram of a check: the host on the left, the hops on the right, and a bar for each
// flow between them. All bars share one scale. ES5, for Duktape.

var FLOW_HEIGHT = 44;
var HOP_GAP = 14;
var HOST_BOX_WIDTH = 36;

/**
 * @param {number} x
 * @param {number} y
 * @param {EChartsOption} style
 * @returns {EChartsOption}
 */
function buildTextElement(x, y, style) {
  style.fontFamily = "sans-serif";
  style.fontSize = style.fontSize || FONT_SIZE;
  style.verticalAlign = "middle";
  return { type: "text", x: x, y: y, style: style, silent: true };
}

/**
 * @param {[number, number, number, number]} bounds x, y, width and height
 * @param {EChartsOption} style
 * @returns {EChartsOption}
 */
function buildRectElement(bounds, style) {
  var shape = { x: bounds[0], y: bounds[1], width: bounds[2], height: bounds[3], r: 4 };
  return { type: "rect", shape: shape, style: style, silent: true };
}

/**
 * Builds a horizontal arrow from x = `interval[0]` to x = `interval[1]`.
 * @param {Interval} interval
 * @param {number} y
 * @param {string} color
 */
function buildArrowElements(interval, y, color) {
  var headBaseX = interval[1] + (interval[1] > interval[0] ? -8 : 8);
  var head = [
    [interval[1], y],
    [headBaseX, y - 5],
    [headBaseX, y + 5],
  ];
  return [
    {
      type: "line",
      shape: { x1: interval[0], y1: y, x2: headBaseX, y2: y },
      style: { stroke: color },
    },
    { type: "polygon", shape: { points: head }, style: { fill: color } },
  ];
}

/**
 * @param {Flow} flow
 * @param {{interval: Interval, top: number, maxThroughput: number}} geometry
 * @param {Theme} theme
 */
function buildFlowElements(flow, geometry, theme) {
  var left = geometry.interval[0] + 14;
  var availableWidth = geometry.interval[1] - 14 - left;
  var y = geometry.top + 31;
  var color = flow.isBottleneck || !flow.throughput ? theme.error : theme.palette[0];
  /** @type {(throughput: number, style: EChartsOption) => EChartsOption} */
  var buildBar = function (throughput, style) {
    return buildRectElement(
      [left, y - 6, Math.max(3, (availableWidth * throughput) / geometry.maxThroughput), 12],
      style
    );
  };
  /** @type {EChartsOption[]} */
  var elements = buildArrowElements(
    flow.isOutbound ? geometry.interval : [geometry.interval[1], geometry.interval[0]],
    y,
    theme.muted
  );
  if (flow.ceiling) elements.push(buildBar(flow.ceiling, { fill: theme.background, stroke: theme.muted }));
  if (flow.throughput) elements.push(buildBar(flow.throughput, { fill: color }));

  // In a narrow panel, the value label is shortened to the throughput and takes priority over the name.
  var valueLabel = flow.valueText + (flow.isBottleneck ? " \u25c0 slowest" : "");
  if (estimateMaxTextWidth([valueLabel]) > availableWidth * 0.7) valueLabel = flow.valueText.split(",")[0];
  var valueLabelWidth = estimateMaxTextWidth([valueLabel]) * 1.1;
  var textColor = color === theme.error ? color : theme.foreground;
  return elements.concat(
    buildTextElement(left, y - 17, {
      text: truncateText(flow.name, availableWidth - valueLabelWidth),
      fill: theme.muted,
    }),
    buildTextElement(left + availableWidth, y - 17, {
      text: valueLabel,
      fill: textColor,
      fontWeight: "bold",
      align: "right",
    })
  );
}

/**
 * @param {DataPathPanel["hops"][0]} hop
 * @param {[number, number, number, number]} bounds
 * @param {Theme} theme
 */
function buildHopElements(hop, bounds, theme) {
  var isBottleneck = hop.flows.some(function (flow) {
    return flow.isBottleneck;
  });
  var isAbsent = hop.flows.length === 0;
  var x = bounds[0] + bounds[2] / 2;
  var y = bounds[1] + bounds[3] / 2;
  var availableWidth = bounds[2] - 8;
  return [
    buildRectElement(bounds, {
      fill: isAbsent ? theme.background : theme.border,
      stroke: isBottleneck ? theme.error : theme.muted,
      lineWidth: isBottleneck ? 2 : 1,
      lineDash: isAbsent ? [4, 4] : undefined,
    }),
    buildTextElement(x, y - (hop.detail ? 8 : 0), {
      text: truncateText(hop.name, availableWidth),
      fill: isAbsent ? theme.muted : theme.foreground,
      fontWeight: "bold",
      align: "center",
    }),
    buildTextElement(x, y + 9, {
      text: truncateText(hop.detail, availableWidth),
      fill: theme.muted,
      align: "center",
    }),
  ];
}

/**
 * @param {DataPathPanel} panel
 * @param {RenderContext} context
 * @returns {PanelLayout}
 */
function layOutDataPathPanel(panel, context) {
  var theme = context.theme;
  var hopWidth = Math.min(220, context.width * 0.22);
  /** @type {Interval} */
  var interval = [HOST_BOX_WIDTH + 1, context.width - hopWidth - 2];
  var maxThroughput = 1;
  panel.hops.forEach(function (hop) {
    hop.flows.forEach(function (flow) {
      maxThroughput = Math.max(maxThroughput, flow.throughput || 0, flow.ceiling || 0);
    });
  });

  var contentTop = panel.title ? 28 : 2;
  var top = contentTop;
  var elements = [buildTextElement(2, 10, { text: panel.title, fill: theme.foreground, fontWeight: "bold" })];
  panel.hops.forEach(function (hop) {
    var height = Math.max(1, hop.flows.length) * FLOW_HEIGHT + 4;
    elements = elements.concat(buildHopElements(hop, [interval[1], top, hopWidth, height], theme));
    hop.flows.forEach(function (flow, index) {
      var geometry = {
        interval: interval,
        top: top + index * FLOW_HEIGHT,
        maxThroughput: maxThroughput,
      };
      elements = elements.concat(buildFlowElements(flow, geometry, theme));
    });
    top += height + HOP_GAP;
  });

  var hostBoxHeight = top - HOP_GAP - contentTop;
  var hostLabel = buildTextElement(1 + HOST_BOX_WIDTH / 2, contentTop + hostBoxHeight / 2, {
    text: truncateText(panel.hostLabel, hostBoxHeight - 8),
    fill: theme.foreground,
    fontWeight: "bold",
    align: "center",
  });
  hostLabel.rotation = Math.PI / 2;
  elements.push(
    buildRectElement([1, contentTop, HOST_BOX_WIDTH, hostBoxHeight], {
      fill: theme.border,
      stroke: theme.muted,
    })
  );
  return { option: { animation: false, graphic: elements.concat(hostLabel) }, height: top };
}
