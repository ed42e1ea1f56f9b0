// Browser entry point: renders the page's charts, and handles resizing, printing and theme changes.

const PRINT_WIDTH = 690; // in pixels; fits within the margins of both A4 and Letter
const MIN_WIDTH = 280;
const PANEL_GAP = 20;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let isPrinting = false;
let availableWidth = 0; // for charts, in pixels

/**
 * @param {string} tag
 * @param {string} [className]
 */
function createElement(tag, className = "") {
  return Object.assign(document.createElement(tag), { className });
}

/**
 * @param {string} text
 * @param {string} title
 * @param {() => void} onclick
 */
function createButton(text, title, onclick) {
  return Object.assign(createElement("button"), { textContent: text, title, onclick });
}

function isDarkTheme() {
  const selectedTheme = document.documentElement.dataset.theme;
  return !isPrinting && (selectedTheme ? selectedTheme === "dark" : prefersDark.matches);
}

class PanelView {
  /**
   * @param {PanelDescription} description
   * @param {ChartDescription} chartDescription
   * @param {HTMLElement} container
   */
  constructor(description, chartDescription, container) {
    this.description = description;
    this.chart = chartDescription;
    this.container = container;
    this.element = createElement("div", "chart");
    this.element.tabIndex = 0;
    this.element.role = "img";
    this.element.ariaLabel = `${chartDescription.title} ${description.title}`;
    this.element.addEventListener("keydown", (event) => this.handleKeyDown(event));
    container.appendChild(createElement("div", "panel")).append(this.element);
    this.zoom = description.kind === "density" ? new ZoomController(this) : undefined;
    this.instance = echarts.init(this.element, null, { renderer: "svg", width: 1, height: 1 });
    /** @type {PanelLayout | undefined} */
    this.layout = undefined;
    this.selectedIndex = -1;
  }

  renderPanel() {
    const columns = countPanelColumns(this.chart, availableWidth);
    const width = Math.floor((availableWidth - PANEL_GAP * (columns - 1)) / columns);
    const theme = isDarkTheme() ? THEMES.dark : THEMES.light;
    this.container.style.setProperty("--columns", String(columns));
    this.layout = layOutPanel(this.description, {
      width,
      theme,
      chart: this.chart,
      view: this.zoom?.view,
    });
    this.instance.clear();
    this.instance.resize({ width, height: this.layout.height });
    this.instance.setOption(this.layout.option);
    if (this.zoom) this.zoom.status.textContent = this.zoom.viewInfo.summary;
  }

  /**
   * Shows the tooltip of the next (`step` = 1) or previous (`step` = -1) data point.
   * @param {number} step
   */
  selectDataPoint(step) {
    /** @type {EChartsOption[]} */
    const series = this.layout?.option.series ?? [];
    const targets = series.flatMap(({ data = [], silent }, seriesIndex) =>
      silent ? [] : [...data.keys()].map((dataIndex) => ({ seriesIndex, dataIndex }))
    );
    if (targets.length === 0) return;
    this.selectedIndex = (Math.max(this.selectedIndex + step, -1) + targets.length) % targets.length;
    this.instance.dispatchAction({ type: "showTip", ...targets[this.selectedIndex] });
  }

  /** @param {KeyboardEvent} event */
  handleKeyDown(event) {
    /** @type {Record<string, () => void>} */
    const keyBindings = this.zoom?.getKeyBindings() ?? {
      ArrowLeft: () => this.selectDataPoint(-1),
      ArrowRight: () => this.selectDataPoint(1),
      Escape: () => this.instance.dispatchAction({ type: "hideTip" }),
    };
    if (!keyBindings[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keyBindings[event.key]();
  }
}

/** @type {PanelView[]} */
const panels = [...document.querySelectorAll("figure")].flatMap((figure) => {
  /** @type {ChartDescription} */
  const description = JSON.parse(figure.querySelector("script")?.text ?? "");
  const container = figure.appendChild(createElement("div", "panels"));
  return description.panels.map((panel) => new PanelView(panel, description, container));
});

/** @type {PanelView[]} */
let pendingPanels = [];

/** Renders in time slices of 150 ms, so that a long page stays responsive. */
function renderPendingPanels() {
  const deadline = isPrinting ? Infinity : performance.now() + 150;
  while (pendingPanels.length > 0 && performance.now() < deadline) pendingPanels.shift()?.renderPanel();
  document.body.ariaBusy = String(pendingPanels.length > 0);
  if (pendingPanels.length > 0) setTimeout(renderPendingPanels);
}

function measureAvailableWidth() {
  const width = document.querySelector("main")?.clientWidth ?? 0;
  return isPrinting ? PRINT_WIDTH : Math.max(width, MIN_WIDTH);
}

function renderAllPanels() {
  availableWidth = measureAvailableWidth();
  pendingPanels = [...panels];
  renderPendingPanels();
}

let resizeTimer = 0;
addEventListener("resize", () => {
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(() => measureAvailableWidth() !== availableWidth && renderAllPanels(), 200);
});
for (const name of ["beforeprint", "afterprint"]) {
  addEventListener(name, () => {
    isPrinting = name === "beforeprint";
    renderAllPanels();
  });
}
prefersDark.addEventListener("change", renderAllPanels);
document.querySelector("nav")?.append(
  createButton("Light / dark", "Switch the theme", () => {
    document.documentElement.dataset.theme = isDarkTheme() ? "light" : "dark";
    renderAllPanels();
  })
);
renderAllPanels();
