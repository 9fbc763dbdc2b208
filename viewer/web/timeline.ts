// The timeline's controls: what part of the run it shows, and how the user moves it.
import { type ScaleLinear, scaleLinear } from "d3-scale";
import { event as currentEvent, select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";
import { Surface, type WaitColours } from "./canvas";
import { createButton, createCheckbox, createElement, createSelect, createSwatch } from "./dom";
import { formatCount, formatDuration, formatTimestamp } from "./formatting";
import type { Instance, Report, Span, TimelineWindow } from "./model";
import { coalesceCalls, fetchJson } from "./server";
import { axisHeight, getRowHeight, gutter, type Layout, TimelinePainter } from "./timeline_painter";

const maxHeight = 580;
const minSpanLength = 20; // nanoseconds

export class Timeline {
  readonly node: HTMLElement;
  /** Called with the selected span, or else the visible one. */
  onInterval: (span: Span) => void = () => {};

  private readonly isServed: boolean;
  private readonly surface: Surface;
  private readonly scroller = createElement("div", { class: "scroller", tabindex: "-1" });
  private readonly spacer = createElement("div");
  private readonly status = createElement("p", { class: "status", role: "status" });
  private readonly zoomBehavior = zoom<HTMLCanvasElement, unknown>();
  private readonly loadWindow = coalesceCalls(
    () => this.fetchWindow(),
    (message) => this.status.replaceChildren(message),
  );

  private window: TimelineWindow | null = null;
  private limits: Span;
  private span: Span;
  private selection: Span | null = null;
  private instance: Instance | null = null;
  private locations: number[] = [];
  private layout: Layout = { lanes: 1, counter: false };
  private options = { messages: true, criticalPath: true, nested: false, all: false, counter: -1 };

  constructor(
    private readonly report: Report,
    private readonly waitColours: WaitColours,
  ) {
    this.isServed = report.mode === "server";
    this.limits = this.span = [report.begin, report.end];
    this.surface = new Surface(
      "Timeline. W and S zoom, A and D pan, Enter selects the visible span.",
      (context, _, height) => this.createPainter()?.paintWindow(context, height),
      (x, y) => this.createPainter()?.describePoint(x, y) ?? "",
    );
    this.scroller.append(this.surface.canvas, this.spacer);
    this.node = createElement(
      "div",
      { class: "timeline" },
      this.createToolbar(),
      this.scroller,
      this.createLegend(),
    );
    this.node.append(this.status);
    this.addListeners();
  }

  /** Shows a finding's worst instance, or else the whole run. */
  showInstance(instance: Instance | null): void {
    this.instance = instance;
    this.selection = null;
    const stored = instance ? instance.stored : this.report.wholeRun;
    this.window = stored === null ? null : JSON.parse(stored);
    const requestedSpan: Span = instance?.around ?? [this.report.begin, this.report.end];
    this.limits = this.isServed
      ? [Math.min(this.report.begin, requestedSpan[0]), Math.max(this.report.end, requestedSpan[1])]
      : [...requestedSpan];
    this.limits[1] = Math.max(this.limits[1], this.limits[0] + minSpanLength);
    this.updateLayout();
    this.moveTo(requestedSpan);
  }

  moveTo([begin, end]: Span): void {
    const [first, last] = this.limits;
    const length = Math.min(Math.max(end - begin, minSpanLength), last - first);
    const start = Math.max(first, Math.min(begin, last - length));
    const transform = zoomIdentity
      .translate(gutter, 0)
      .scale((last - first) / length)
      .translate(-(this.getScale()(start) ?? 0), 0);
    const plot: [Span, Span] = [
      [gutter, 0],
      [this.surface.width, 0],
    ];
    this.zoomBehavior.extent(plot).translateExtent(plot);
    this.zoomBehavior.scaleExtent([1, (last - first) / minSpanLength]);
    select(this.surface.canvas).call(this.zoomBehavior.transform, transform);
  }

  /** Maps timestamps to pixels when the view is fully zoomed out. */
  private getScale(): ScaleLinear<number, number> {
    return scaleLinear().domain(this.limits).range([gutter, this.surface.width]);
  }

  private zoomBy(factor: number): void {
    const [begin, end] = this.span;
    const length = Math.max((end - begin) / factor, minSpanLength);
    const start = (begin + end - length) / 2;
    this.moveTo([start, start + length]);
  }

  private panBy(fraction: number): void {
    const shift = fraction * (this.span[1] - this.span[0]);
    this.moveTo([this.span[0] + shift, this.span[1] + shift]);
  }

  private updateLayout(): void {
    const { all, nested, counter } = this.options;
    if (this.isServed) {
      const allLocations = Array.from({ length: this.report.locations }, (_, index) => index);
      this.locations = this.instance && !all ? this.instance.locations : allLocations;
    } else {
      this.locations = this.window?.rows.map((row) => row.location) ?? [];
    }
    const count = this.locations.length;
    const lanes = count <= 4 ? 6 : count <= 8 ? 3 : nested ? 4 : 1;
    this.layout = {
      lanes: this.isServed
        ? Math.min(lanes, Math.max(2, this.report.depth))
        : this.countUsedLanes(),
      counter: this.isServed
        ? counter >= 0
        : !!this.window?.rows.some((row) => row.readings.length),
    };
    this.updateHeight();
    const marked = this.locations.indexOf(this.instance?.location ?? -1);
    this.scroller.scrollTop = marked * getRowHeight(this.layout) - maxHeight / 2;
  }

  private countUsedLanes(): number {
    const rows = this.window?.rows ?? [];
    const used = rows.map((row) => row.lanes.filter((lane) => lane.length > 0).length);
    return Math.max(Math.min(2, rows[0]?.lanes.length ?? 1), ...used);
  }

  private updateHeight(): void {
    const fullHeight = axisHeight + this.locations.length * getRowHeight(this.layout);
    const visibleHeight = fullHeight > 1.2 * maxHeight ? maxHeight : fullHeight;
    this.surface.setHeight(visibleHeight);
    this.scroller.style.height = `${visibleHeight}px`;
    this.spacer.style.height = `${fullHeight - visibleHeight}px`;
  }

  private getVisibleLocations(): number[] {
    const height = getRowHeight(this.layout);
    const first = Math.floor(this.scroller.scrollTop / height);
    return this.locations.slice(first, first + Math.ceil(this.scroller.clientHeight / height) + 1);
  }

  private createPainter(): TimelinePainter | null {
    if (!this.window) return null;
    const scene = {
      ...this.options,
      window: this.window,
      span: this.span,
      layout: this.layout,
      visible: this.getVisibleLocations(),
      scrolled: this.scroller.scrollTop % getRowHeight(this.layout),
      counterName: this.report.counters[Math.max(0, this.options.counter)] ?? "",
      marked: this.instance,
      selection: this.selection,
    };
    return new TimelinePainter(scene, this.surface.width, this.report.kinds, this.waitColours);
  }

  private async fetchWindow(): Promise<void> {
    const rows = this.getVisibleLocations();
    if (rows.length === 0) return;
    this.window = await fetchJson<TimelineWindow>("window", {
      begin: `${this.span[0]}`,
      end: `${this.span[1]}`,
      rows: rows.join(","),
      cells: `${Math.max(1, Math.round((this.surface.width - gutter) / 3))}`,
      lanes: `${this.layout.lanes}`,
      ...(this.layout.counter && { counter: `${this.options.counter}` }),
    });
    this.drawWindow();
  }

  private drawWindow(): void {
    this.surface.redraw();
    const [begin, end] = this.span;
    const formatBound = (timestamp: number): string =>
      formatTimestamp(timestamp, (end - begin) / 100, end);
    const zoomAdvice = this.isServed ? "zoom in" : "open the trace with kappa view";
    const count = this.locations.length;
    this.status.textContent = [
      `${formatBound(begin)} to ${formatBound(end)} (${formatDuration((end - begin) / 1e9)})`,
      count < this.report.locations &&
        `${count} of ${formatCount(this.report.locations)} locations`,
      this.window?.rows.some((row) => row.sampled) && `short calls are sampled: ${zoomAdvice}`,
      this.options.messages && this.window?.messagesOmitted && "too many messages to draw",
    ]
      .filter(Boolean)
      .join(" · ");
  }

  private updateWindow(): void {
    this.drawWindow();
    if (this.isServed) this.loadWindow();
  }

  private setSelection(span: Span | null): void {
    this.selection = span;
    this.surface.redraw();
    this.onInterval(span ?? this.span);
  }

  private addListeners(): void {
    const canvas = this.surface.canvas;
    // A plain wheel scrolls, and Shift selects.
    this.zoomBehavior.filter(() => {
      const { type, ctrlKey, metaKey, shiftKey, button: mouseButton } = currentEvent as MouseEvent;
      return type === "wheel" ? ctrlKey || metaKey : !shiftKey && !mouseButton;
    });
    this.zoomBehavior.on("zoom", () => {
      const { transform } = currentEvent as D3ZoomEvent<HTMLCanvasElement, unknown>;
      const [begin = 0, end = 0] = transform.rescaleX(this.getScale()).domain();
      this.span = [Math.max(0, begin), end];
      this.updateWindow();
      if (!this.selection) this.onInterval(this.span);
    });
    select(canvas).call(this.zoomBehavior);
    canvas.tabIndex = 0;
    canvas.addEventListener("keydown", (event) => this.handleKeyDown(event));
    canvas.addEventListener("pointerdown", (event) => this.handlePointerDown(event));
    this.scroller.addEventListener("scroll", () => this.updateWindow());
    new ResizeObserver(() => this.moveTo(this.span)).observe(canvas);
  }

  private handlePointerDown(press: PointerEvent): void {
    const canvas = this.surface.canvas;
    canvas.focus({ preventScroll: true });
    if (!press.shiftKey) return;
    const toTimestamp = scaleLinear()
      .domain([gutter, this.surface.width])
      .range(this.span)
      .clamp(true);
    const handleDrag = ({ offsetX }: PointerEvent): void => {
      const [from = 0, to = 0] = [press.offsetX, offsetX].sort((a, b) => a - b).map(toTimestamp);
      this.setSelection(to > from ? [from, to] : null);
    };
    handleDrag(press);
    canvas.setPointerCapture(press.pointerId);
    canvas.addEventListener("pointermove", handleDrag);
    canvas.addEventListener(
      "pointerup",
      () => canvas.removeEventListener("pointermove", handleDrag),
      {
        once: true,
      },
    );
  }

  private handleKeyDown(event: KeyboardEvent): void {
    const keys: [string[], () => void][] = [
      [["w", "+", "="], () => this.zoomBy(2)],
      [["s", "-"], () => this.zoomBy(0.5)],
      [["a", "arrowleft"], () => this.panBy(-0.2)],
      [["d", "arrowright"], () => this.panBy(0.2)],
      [["0"], () => this.moveTo(this.limits)],
      [["enter"], () => this.setSelection(this.span)],
      [["escape"], () => this.setSelection(null)],
    ];
    const action = keys.find(([names]) => names.includes(event.key.toLowerCase()))?.[1];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  private createToolbar(): HTMLElement {
    const changeOptions = (options: Partial<Timeline["options"]>, rearrange: boolean): void => {
      Object.assign(this.options, options);
      if (rearrange) this.updateLayout();
      this.updateWindow();
    };
    const hasManyLocations = this.isServed && this.report.locations > 8;
    const counters = ["none", ...this.report.counters];
    return createElement(
      "div",
      { class: "toolbar" },
      createButton("+", () => this.zoomBy(2), "Zoom in"),
      createButton("−", () => this.zoomBy(0.5), "Zoom out"),
      createButton(
        "Fit",
        () => this.moveTo(this.selection ?? this.limits),
        "Fit the selection, or all",
      ),
      createCheckbox("Messages", true, (messages) => changeOptions({ messages }, false)),
      createCheckbox("Critical path", true, (criticalPath) =>
        changeOptions({ criticalPath }, false),
      ),
      hasManyLocations &&
        createCheckbox("All locations", false, (all) => changeOptions({ all }, true)),
      hasManyLocations &&
        createCheckbox("Nested calls", false, (nested) => changeOptions({ nested }, true)),
      this.isServed &&
        counters.length > 1 &&
        createSelect("Counter", counters, (index) => changeOptions({ counter: index - 1 }, true)),
      createElement(
        "span",
        { class: "help" },
        `Drag to pan, Ctrl+wheel to zoom${this.isServed ? ", Shift+drag to select" : ""}`,
      ),
    );
  }

  private createLegend(): HTMLElement {
    return createElement(
      "div",
      { class: "legend" },
      ...this.waitColours.createLegendKeys(),
      createSwatch("var(--user-0)", "your code"),
      createSwatch("var(--mpi)", "MPI"),
      this.report.locations > this.report.ranks && createSwatch("var(--openmp)", "threading"),
      this.report.profile.some((entry) => entry.category === "io") &&
        createSwatch("var(--io)", "I/O"),
      createSwatch("linear-gradient(transparent 65%, var(--critical) 65%)", "critical path"),
    );
  }
}
