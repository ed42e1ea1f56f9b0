// The chart descriptions that src/report/page/chart.h builds, and the types used to render them.

type Unit = "bytes" | "rate" | "seconds" | "count" | "ops" | "percent";

interface Axis {
  title: string;
  unit: Unit;
  log?: boolean;
  /** If present, the axis is categorical and its values are indices into this array. */
  names?: string[];
}

interface DataPoint {
  x: number;
  y?: number;
  low?: number;
  high?: number;
  /** Why the value is unreliable or missing: "not steady", "failed", "skipped" or "planned". */
  state?: string;
  reason?: string;
}

interface Series {
  name: string;
  /** Index into the palette; the same in every panel of a chart. */
  colorIndex: number;
  dataPoints: DataPoint[];
}

interface SeriesPanel {
  kind: "lines" | "curves" | "bars" | "horizontal-bars" | "stacked-bars";
  title: string;
  x: Axis;
  y: Axis;
  series: Series[];
  ceilings?: number[];
  /** If present, the series are this many levels of one dimension, colored from a sequential ramp. */
  shadeCount?: number;
}

interface MatrixPanel {
  kind: "matrix";
  title: string;
  x: Axis;
  y: Axis;
  value: Axis;
  cells: { x: number; y: number; value?: number; state?: string }[];
}

interface DensityPanel {
  kind: "density";
  title: string;
  x: Axis;
  y: Axis;
  value: Axis;
  /** A bin's width and height, in the units of the axes. */
  binSize?: [number, number];
  /** Triples: column delta; row delta, or absolute row if the column changed; value. */
  bins?: number[];
  /** 5-tuples: start time delta in ns, duration in ns, offset, size, rank. */
  operations?: number[];
  /** Defaults to the bounding box of the data. */
  extent?: Extent;
}

interface Flow {
  name: string;
  valueText: string;
  throughput?: number;
  ceiling?: number;
  isOutbound: boolean;
  isBottleneck: boolean;
}

interface DataPathPanel {
  kind: "path";
  title: string;
  hostLabel: string;
  hops: { name: string; detail: string; flows: Flow[] }[];
}

type PanelDescription = SeriesPanel | MatrixPanel | DensityPanel | DataPathPanel;

interface ChartDescription {
  section: string;
  title: string;
  caption?: string;
  panels: PanelDescription[];
}

type Interval = [number, number];

interface Extent {
  x: Interval;
  y: Interval;
}

interface Theme {
  background: string;
  foreground: string;
  muted: string;
  border: string;
  error: string;
  palette: string[];
  /** From lowest to highest contrast with the background. */
  sequentialRamp: string[];
  /** From worst to best. */
  qualityRamp: string[];
}

interface RenderContext {
  width: number;
  theme: Theme;
  chart: ChartDescription;
  /** The visible range of a density panel. */
  view?: Extent;
}

interface Scale {
  min: number;
  max: number;
  ticks: number[];
  label(value: number): string;
}

/** An ECharts option, or a part of one. */
type EChartsOption = Record<string, any>;

interface AxisLayout {
  option: EChartsOption;
  /** Of the widest label, in pixels. */
  width: number;
}

interface PanelLayout {
  option: EChartsOption;
  height: number;
  /** For a zoomable panel: its full extent, a summary of the view, and the text for a position. */
  zoom?: { extent: Extent; summary: string; describePosition(x: number, y: number): string };
}

declare const echarts: any;
