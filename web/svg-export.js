// Renders charts as one SVG document without a browser. Only Duktape runs this file.

var SVG_WIDTH = 1100;
var SVG_MARGIN = 24;

/**
 * Wraps `text` at 140 characters, and returns a <text> element of LINE_HEIGHT for each line.
 * @param {string} text
 * @param {number} top
 * @param {string} attributes
 */
function renderSvgTextLines(text, top, attributes) {
  return (text.match(/\S.{0,139}(?=\s|$)|\S{140}/g) || []).map(function (line, index) {
    var position = 'x="' + SVG_MARGIN + '" y="' + (top + 14 + index * LINE_HEIGHT) + '" ';
    return "<text " + position + attributes + ">" + echarts.format.encodeHTML(line) + "</text>";
  });
}

/**
 * @param {PanelDescription} panel
 * @param {number} left
 * @param {number} top
 * @param {RenderContext} context
 */
function renderSvgPanel(panel, left, top, context) {
  var layout = layOutPanel(panel, context);
  var initOptions = { renderer: "svg", ssr: true, width: context.width, height: layout.height };
  var instance = echarts.init(null, null, initOptions);
  instance.setOption(layout.option);
  // Older librsvg, and many editors, ignore dominant-baseline.
  var svg = instance.renderToSVGString().replace(/<text dominant-baseline="central"/g, '<text dy="0.35em"');
  instance.dispose();
  return {
    svg: '<g transform="translate(' + left + " " + top + ')">' + svg + "</g>",
    bottom: top + layout.height,
  };
}

/**
 * @param {string} json an array of ChartDescription
 * @returns {string}
 */
function renderSvgDocument(json) {
  /** @type {ChartDescription[]} */
  var charts = JSON.parse(json);
  /** @type {string[]} */
  var parts = [];
  var top = SVG_MARGIN;
  /** @type {(text: string, attributes: string) => void} */
  var appendText = function (text, attributes) {
    var lines = renderSvgTextLines(text, top, attributes);
    parts = parts.concat(lines);
    top += lines.length * LINE_HEIGHT + 4;
  };
  charts.forEach(function (chart) {
    appendText(
      chart.section + ": " + chart.title,
      'font-size="16" font-weight="bold" fill="' + THEMES.light.foreground + '"'
    );
    appendText(chart.caption || "", 'font-size="12" fill="' + THEMES.light.muted + '"');
    var columns = countPanelColumns(chart, SVG_WIDTH);
    var columnStride = Math.floor((SVG_WIDTH - SVG_MARGIN) / columns);
    var bottom = top;
    chart.panels.forEach(function (panel, index) {
      if (index % columns === 0) top = bottom + 10;
      var left = SVG_MARGIN + (index % columns) * columnStride;
      var rendered = renderSvgPanel(panel, left, top, {
        width: columnStride - SVG_MARGIN,
        theme: THEMES.light,
        chart: chart,
      });
      parts.push(rendered.svg);
      bottom = Math.max(bottom, rendered.bottom);
    });
    top = bottom + SVG_MARGIN;
  });
  var height = Math.ceil(top);
  var size = 'width="' + SVG_WIDTH + '" height="' + height + '"';
  var viewBox = ' viewBox="0 0 ' + SVG_WIDTH + " " + height + '" font-family="sans-serif"';
  var openingTag = '<svg xmlns="http://www.w3.org/2000/svg" ' + size + viewBox + ">";
  var background = "<rect " + size + ' fill="' + THEMES.light.background + '"/>';
  // XML forbids these two characters, which are valid UTF-8.
  return [openingTag, background]
    .concat(parts, "</svg>\n")
    .join("\n")
    .replace(/[\ufffe\uffff]/g, "?");
}
