// Shared by the timeline and the charts: a self-redrawing high-DPI canvas, and the colours.
import { scaleLinear } from "d3-scale";
import { addTooltip, createElement, createSwatch } from "./dom";
import { formatTimestamp } from "./formatting";
import { type Region, type Report, type Span, sumValues } from "./model";

export type Context = CanvasRenderingContext2D;

const darkModeQuery = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map<string, string>();
const surfaces: Surface[] = [];

/** Returns the value of the CSS custom property `--name`. */
export function getColour(name: string): string {
  const value =
    colours.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  colours.set(name, value);
  return value;
}

function setTheme(isDark: boolean): void {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  colours.clear();
  for (const surface of surfaces) surface.redraw();
}

export function followSystemTheme(): void {
  setTheme(darkModeQuery.matches);
  darkModeQuery.addEventListener("change", () => setTheme(darkModeQuery.matches));
}

export function toggleTheme(): void {
  setTheme(document.documentElement.dataset.theme !== "dark");
}

export function getCallColour(region: Region | undefined, id: number): string {
  const category = region?.category ?? "other";
  return getColour(category === "user" ? `user-${id % 3}` : category);
}

/** Assigns a colour-blind-safe colour to each of the six wait kinds that lose most time. */
export class WaitColours {
  /** The kinds that occur, the largest first. */
  readonly rankedKinds: number[];

  constructor(private readonly report: Report) {
    const lost = report.overview.lostByKindAndTime.map(sumValues);
    this.rankedKinds = [...lost.keys()]
      .filter((kind) => lost[kind])
      .sort((a, b) => (lost[b] ?? 0) - (lost[a] ?? 0));
  }

  getColourName(kind: number): string {
    const rankIndex = this.rankedKinds.indexOf(kind);
    return rankIndex >= 0 && rankIndex < 6 ? `wait-${rankIndex}` : "wait-other";
  }

  getCssColour(kindName: string): string {
    return `var(--${this.getColourName(this.report.kinds.indexOf(kindName))})`;
  }

  createLegendKeys(): HTMLElement[] {
    const names = this.rankedKinds.map((kind) => this.report.kinds[kind] ?? "");
    return names.map((name) => createSwatch(this.getCssColour(name), name));
  }
}

/** A canvas that is painted again when its size or the theme changes. */
export class Surface {
  readonly canvas: HTMLCanvasElement;
  private isRedrawPending = false;

  constructor(
    label: string,
    private readonly paintContent: (context: Context, width: number, height: number) => void,
    describePoint: (x: number, y: number) => string,
  ) {
    this.canvas = createElement("canvas", { role: "img", "aria-label": label });
    addTooltip(this.canvas, describePoint);
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    surfaces.push(this);
  }

  get width(): number {
    return this.canvas.clientWidth;
  }

  setHeight(pixels: number): void {
    this.canvas.style.height = `${pixels}px`;
  }

  redraw(): void {
    if (this.isRedrawPending) return;
    this.isRedrawPending = true;
    requestAnimationFrame(() => {
      this.isRedrawPending = false;
      const { clientWidth, clientHeight } = this.canvas;
      this.canvas.width = clientWidth * devicePixelRatio;
      this.canvas.height = clientHeight * devicePixelRatio;
      const context = this.canvas.getContext("2d");
      if (!context || clientWidth === 0) return;
      context.scale(devicePixelRatio, devicePixelRatio);
      context.font = "11px system-ui, sans-serif";
      context.textBaseline = "middle";
      this.paintContent(context, clientWidth, clientHeight);
    });
  }
}

/** Fills a box snapped to device pixels, so that neighbours leave no gap; at least one pixel. */
export function fillBox(
  context: Context,
  left: number,
  top: number,
  right: number,
  bottom: number,
): void {
  const snapToPixel = (value: number): number =>
    Math.round(value * devicePixelRatio) / devicePixelRatio;
  const getExtent = (from: number, to: number): number =>
    Math.max(snapToPixel(to) - snapToPixel(from), 1 / devicePixelRatio);
  context.fillRect(
    snapToPixel(left),
    snapToPixel(top),
    getExtent(left, right),
    getExtent(top, bottom),
  );
}

/** Draws `text`, truncated to `maxWidth` pixels. */
export function drawTruncatedText(
  context: Context,
  text: string,
  x: number,
  y: number,
  maxWidth: number,
): void {
  if (maxWidth < 22) return;
  const width = context.measureText(text).width;
  const characterCount = Math.floor((text.length * (maxWidth - 12)) / width);
  if (width > maxWidth && characterCount < 5) return;
  context.fillText(width <= maxWidth ? text : `${text.slice(0, characterCount)}…`, x, y, maxWidth);
}

export function drawTimeAxis(
  context: Context,
  span: Span,
  left: number,
  right: number,
  y: number,
): void {
  const scale = scaleLinear().domain(span).range([left, right]);
  const ticks = scale.ticks(Math.max(2, (right - left) / 120)).filter(Number.isInteger);
  const step = (ticks[1] ?? span[1]) - (ticks[0] ?? span[0]);
  context.fillStyle = getColour("faint");
  for (const tick of ticks) {
    const x = scale(tick) ?? 0;
    const text = formatTimestamp(tick, step, span[1]);
    if (x + 4 + context.measureText(text).width > right) break;
    context.fillRect(Math.round(x), y - 6, 1, 12);
    context.fillText(text, x + 4, y);
  }
}
