// Converts a panel description to an ECharts option, for both the browser and Duktape. ES5.

/**
 * @param {PanelDescription} panel
 * @param {RenderContext} context
 * @returns {PanelLayout}
 */
function layOutPanel(panel, context) {
  switch (panel.kind) {
    case "lines":
    case "curves":
      return layOutLinePanel(panel, context);
    case "matrix":
      return layOutMatrixPanel(panel, context);
    case "density":
      return layOutDensityPanel(panel, context);
    case "path":
      return layOutDataPathPanel(panel, context);
    default:
      return layOutBarPanel(panel, context);
  }
}

/**
 * Returns the number of grid columns for the panels of `chart` at `width` pixels.
 * @param {ChartDescription} chart
 * @param {number} width
 */
function countPanelColumns(chart, width) {
  var first = chart.panels[0];
  var panelCount = chart.panels.length;
  var needsFullWidth = first.kind === "path" || (first.kind === "matrix" && first.cells.length > 64);
  var maxColumns = needsFullWidth ? 1 : panelCount > 4 && first.kind !== "density" ? 3 : 2;
  return Math.max(1, Math.min(panelCount, maxColumns, Math.floor(width / 330)));
}
