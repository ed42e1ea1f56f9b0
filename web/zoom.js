// Zooms and pans a density panel with drag selection, buttons, the mouse wheel and the keyboard.

/**
 * Scales an interval by `factor` about `anchor` (0 to 1), translates it by `shift` times its new
 * length, and clamps it to `extent`.
 * @param {Interval} interval
 * @param {Interval} extent
 * @param {{factor: number, anchor: number, shift: number, minLength: number}} change
 * @returns {Interval}
 */
function transformInterval([from, to], extent, { factor, anchor, shift, minLength }) {
  const length = Math.min(Math.max((to - from) * factor, minLength), extent[1] - extent[0]);
  const unclampedStart = from + (to - from - length) * anchor + length * shift;
  const start = Math.min(Math.max(unclampedStart, extent[0]), extent[1] - length);
  return [start, start + length];
}

class ZoomController {
  /** @param {PanelView} panel */
  constructor(panel) {
    this.panel = panel;
    /** @type {Extent | undefined} */
    this.view = undefined;
    /** @type {number[] | undefined} */
    this.dragStart = undefined;
    this.status = createElement("output");
    this.selectionBox = createElement("div", "selection-box");
    const controls = createElement("div", "zoom-controls");
    controls.append(
      createButton("+", "Zoom in", () => this.transformView([0.5, 0.5])),
      createButton("\u2212", "Zoom out", () => this.transformView([2, 2])),
      createButton("Reset", "Show everything", () => this.setView(undefined)),
      this.status
    );
    panel.element.after(controls, this.selectionBox);
    panel.element.classList.add("zoomable");
    panel.element.addEventListener("pointerdown", (event) => this.handlePointerDown(event));
    panel.element.addEventListener("pointermove", (event) => this.handlePointerMove(event));
    panel.element.addEventListener("pointerup", (event) => this.handlePointerUp(event));
    panel.element.addEventListener("pointercancel", () => this.endDrag());
    panel.element.addEventListener("dblclick", () => this.setView(undefined));
    panel.element.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
  }

  get viewInfo() {
    return /** @type {NonNullable<PanelLayout["zoom"]>} */ (this.panel.layout?.zoom);
  }

  /** @param {Extent | undefined} view */
  setView(view) {
    this.view = view;
    this.panel.renderPanel();
  }

  /**
   * `factor`, `anchor` and `shift` are [x, y] pairs; see transformInterval.
   * @param {number[]} factor
   * @param {number[]} anchor
   * @param {number[]} shift
   */
  transformView(factor, anchor = [0.5, 0.5], shift = [0, 0], from = this.view ?? this.viewInfo.extent) {
    const { extent } = this.viewInfo;
    this.setView({
      x: transformInterval(from.x, extent.x, {
        factor: factor[0],
        anchor: anchor[0],
        shift: shift[0],
        minLength: 1e-6,
      }),
      y: transformInterval(from.y, extent.y, {
        factor: factor[1],
        anchor: anchor[1],
        shift: shift[1],
        minLength: 1,
      }),
    });
  }

  /**
   * @param {number[]} pixel
   * @returns {number[]}
   */
  convertPixelToValue(pixel) {
    return this.panel.instance.convertFromPixel("grid", pixel);
  }

  /** @param {MouseEvent} event */
  getEventPixel(event) {
    const { left, top } = this.panel.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** @param {PointerEvent} event */
  handlePointerDown(event) {
    if (event.button !== 0) return;
    this.dragStart = this.getEventPixel(event);
    this.panel.element.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  handlePointerMove(event) {
    const [x, y] = this.getEventPixel(event);
    if (!this.dragStart) {
      const [time, yValue] = this.convertPixelToValue([x, y]);
      this.status.textContent = this.viewInfo.describePosition(time, yValue) || this.viewInfo.summary;
      return;
    }
    const [startX, startY] = this.dragStart;
    this.selectionBox.style.cssText = `display: block; left: ${Math.min(x, startX)}px;
      top: ${Math.min(y, startY)}px; width: ${Math.abs(x - startX)}px;
      height: ${Math.abs(y - startY)}px`;
  }

  endDrag() {
    this.dragStart = undefined;
    this.selectionBox.style.cssText = "";
  }

  /** @param {PointerEvent} event */
  handlePointerUp(event) {
    const [start, end] = [this.dragStart, this.getEventPixel(event)];
    this.endDrag();
    if (!start || Math.abs(end[0] - start[0]) < 5 || Math.abs(end[1] - start[1]) < 5) return;
    const [a, b] = [this.convertPixelToValue(start), this.convertPixelToValue(end)];
    /** @type {(axis: number) => Interval} */
    const getInterval = (axis) => [Math.min(a[axis], b[axis]), Math.max(a[axis], b[axis])];
    this.transformView([1, 1], undefined, undefined, { x: getInterval(0), y: getInterval(1) });
  }

  /**
   * Zooms only if the panel has focus or Ctrl is held; otherwise the wheel scrolls the page.
   * @param {WheelEvent} event
   */
  handleWheel(event) {
    if (!event.ctrlKey && document.activeElement !== this.panel.element) return;
    event.preventDefault();
    const { x, y } = this.view ?? this.viewInfo.extent;
    const [time, yValue] = this.convertPixelToValue(this.getEventPixel(event));
    const factor = event.deltaY < 0 ? 0.7 : 1 / 0.7;
    this.transformView([factor, factor], [(time - x[0]) / (x[1] - x[0]), (yValue - y[0]) / (y[1] - y[0])]);
  }

  /** @returns {Record<string, () => void>} */
  getKeyBindings() {
    /** @type {(x: number, y: number) => () => void} */
    const createPanHandler = (x, y) => () => this.transformView([1, 1], undefined, [x, y]);
    return {
      "+": () => this.transformView([0.5, 0.5]),
      "=": () => this.transformView([0.5, 0.5]),
      "-": () => this.transformView([2, 2]),
      0: () => this.setView(undefined),
      ArrowLeft: createPanHandler(-0.25, 0),
      ArrowRight: createPanHandler(0.25, 0),
      ArrowUp: createPanHandler(0, 0.25),
      ArrowDown: createPanHandler(0, -0.25),
    };
  }
}
