// Draws one window of the run, and describes the item under the pointer.
import {
  type Context,
  drawTimeAxis,
  drawTruncatedText,
  fillBox,
  getCallColour,
  getColour,
  type WaitColours,
} from "./canvas";
import { formatCount, formatDuration, formatPercent } from "./formatting";
import { iterateTuples, type Region, type Row, type Span, type TimelineWindow } from "./model";

export const axisHeight = 22;
export const gutter = 118;
const laneHeight = 16;
const counterHeight = 24;

/** With one lane, waits lie over the calls. With more they have a lane of their own, on top. */
export interface Layout {
  lanes: number;
  counter: boolean;
}

export function getRowHeight({ lanes, counter }: Layout): number {
  return (
    (lanes === 1 ? laneHeight + 1 : (lanes + 1) * laneHeight + 8) + (counter ? counterHeight : 0)
  );
}

export interface Scene {
  window: TimelineWindow;
  span: Span;
  layout: Layout;
  /** The locations on the screen, from the top, and how far the first is scrolled out. */
  visible: number[];
  scrolled: number;
  messages: boolean;
  criticalPath: boolean;
  counterName: string;
  marked: { location: number; wait: Span } | null;
  selection: Span | null;
}

export class TimelinePainter {
  private readonly regions: Map<number, Region>;
  private readonly tops = new Map<number, number>();
  private readonly callsTop: number;

  constructor(
    private readonly scene: Scene,
    private readonly width: number,
    private readonly kinds: string[],
    private readonly waitColours: WaitColours,
  ) {
    this.regions = new Map(scene.window.regions);
    this.callsTop = scene.layout.lanes === 1 ? 0 : laneHeight;
    for (const [index, location] of scene.visible.entries()) {
      this.tops.set(location, axisHeight + index * getRowHeight(scene.layout) - scene.scrolled);
    }
  }

  paintWindow(context: Context, height: number): void {
    for (const [row, top] of this.getVisibleRows()) {
      context.fillStyle = getColour("text");
      drawTruncatedText(context, row.label, 0, top + laneHeight / 2, gutter - 6);
      context.fillStyle = getColour("line");
      if (this.callsTop)
        context.fillRect(0, top + getRowHeight(this.scene.layout) - 4, this.width, 1);
    }
    context.save();
    context.rect(gutter, 0, this.width - gutter, height);
    context.clip();
    for (const [row, top] of this.getVisibleRows()) {
      this.paintCalls(context, row, top + this.callsTop);
      this.paintWaits(context, row, top);
      if (this.scene.layout.counter) this.paintReadings(context, row, top + this.getCounterTop());
    }
    if (this.scene.criticalPath) this.paintCriticalPath(context);
    if (this.scene.messages) this.paintMessages(context, height);
    this.paintMarks(context, height);
    context.restore();
    context.clearRect(0, 0, this.width, axisHeight - 2);
    drawTimeAxis(context, this.scene.span, gutter, this.width, 10);
  }

  describePoint(x: number, y: number): string {
    const height = getRowHeight(this.scene.layout);
    const hit = this.getVisibleRows().find(([, top]) => y >= top && y < top + height);
    if (!hit || x < gutter || y < axisHeight) return "";
    const [row, top] = hit;
    const isUnderPointer = ([begin, end]: [number, number, ...number[]]): boolean =>
      this.toPixel(begin) <= x + 1 && x <= this.toPixel(end);
    const formatLength = (begin: number, end: number): string =>
      formatDuration((end - begin) / 1e9);
    const lines = [row.label];
    for (const lane of row.lanes) {
      const call = [...iterateTuples(lane, 3)].find(isUnderPointer);
      if (!call) continue;
      const isFullyVisible = call[0] > this.scene.window.begin && call[1] < this.scene.window.end;
      const name = this.regions.get(call[2])?.name ?? "";
      lines.push(
        row.sampled || !isFullyVisible ? name : `${name}  ${formatLength(call[0], call[1])}`,
      );
    }
    const wait = [...iterateTuples(row.waits, 4)].find(isUnderPointer);
    if (wait) {
      const amount = wait[3] < 100 ? `${formatPercent(wait[3] / 100)} of ` : "";
      lines.push(`waits: ${this.kinds[wait[2]]}, ${amount}${formatLength(wait[0], wait[1])}`);
    }
    const reading =
      y > top + this.getCounterTop() && [...iterateTuples(row.readings, 3)].find(isUnderPointer);
    if (reading) lines.push(`${this.scene.counterName}: ${formatCount(reading[2])}`);
    return lines.join("\n");
  }

  private getVisibleRows(): [Row, number][] {
    return this.scene.window.rows.flatMap((row): [Row, number][] => {
      const top = this.tops.get(row.location);
      return top === undefined ? [] : [[row, top]];
    });
  }

  private getCounterTop(): number {
    return this.callsTop + this.scene.layout.lanes * laneHeight;
  }

  private toPixel(timestamp: number): number {
    const [begin, end] = this.scene.span;
    return gutter + ((timestamp - begin) / (end - begin)) * (this.width - gutter);
  }

  /** Paints a span in the current colour. Returns its edges on the screen. */
  private paintSpan(
    context: Context,
    begin: number,
    end: number,
    top: number,
    bottom: number,
  ): Span {
    const edges: Span = [
      Math.max(gutter, this.toPixel(begin)),
      Math.min(this.width, this.toPixel(end)),
    ];
    if (edges[1] >= edges[0]) fillBox(context, edges[0], top, edges[1], bottom);
    return edges;
  }

  private paintCalls(context: Context, row: Row, top: number): void {
    const covered = new Set(
      this.callsTop ? [] : [...iterateTuples(row.waits, 4)].map(([begin]) => begin),
    );
    for (const [index, lane] of row.lanes.slice(0, this.scene.layout.lanes).entries()) {
      const y = top + index * laneHeight;
      for (const [begin, end, id] of iterateTuples(lane, 3)) {
        const region = this.regions.get(id);
        context.fillStyle = getCallColour(region, id);
        const [left, right] = this.paintSpan(context, begin, end, y, y + laneHeight - 1);
        if (right - left > 6 && !row.sampled)
          context.clearRect(Math.round(right) - 1, y, 1, laneHeight);
        if (covered.has(begin)) continue;
        context.fillStyle = getColour("text");
        drawTruncatedText(
          context,
          region?.name ?? "",
          left + 3,
          y + laneHeight / 2,
          right - left - 6,
        );
      }
    }
  }

  private paintWaits(context: Context, row: Row, top: number): void {
    const bottom = top + laneHeight - 1;
    for (const [begin, end, kind, percent] of iterateTuples(row.waits, 4)) {
      if (percent === 0) continue;
      const name = this.waitColours.getColourName(kind);
      context.fillStyle = getColour(name);
      // A wait that is narrower than a pixel fades in proportion to its width.
      context.globalAlpha = Math.min(1, this.toPixel(end) - this.toPixel(begin) + 0.15);
      const y = bottom - ((laneHeight - 1) * percent) / 100;
      const [left, right] = this.paintSpan(context, begin, end, y, bottom);
      context.globalAlpha = 1;
      context.fillStyle = name === "wait-1" ? "#fff" : "#000";
      drawTruncatedText(
        context,
        this.kinds[kind] ?? "",
        left + 3,
        top + laneHeight / 2,
        right - left - 6,
      );
    }
  }

  private paintReadings(context: Context, row: Row, top: number): void {
    const readings = [...iterateTuples(row.readings, 3)];
    const maxValue = Math.max(...readings.map((reading) => reading[2]));
    if (!(maxValue > 0)) return;
    const bottom = top + counterHeight - 2;
    context.fillStyle = getColour("counter");
    for (const [begin, end, value] of readings) {
      this.paintSpan(
        context,
        begin,
        end,
        bottom - ((counterHeight - 4) * value) / maxValue,
        bottom,
      );
    }
    context.fillStyle = getColour("text");
    context.fillText(
      `${this.scene.counterName}: up to ${maxValue.toPrecision(3)}`,
      gutter + 3,
      top + counterHeight / 2,
    );
  }

  private paintCriticalPath(context: Context): void {
    context.fillStyle = getColour("critical");
    for (const [begin, end, location] of iterateTuples(this.scene.window.criticalPath, 3)) {
      const top = this.tops.get(location);
      if (top === undefined) continue;
      this.paintSpan(context, begin, end, top + laneHeight - 4, top + laneHeight - 1);
    }
  }

  /** An end that is not on the screen lies just outside it, above or below. */
  private getMessageY(location: number, other: number, height: number): number {
    const top = this.tops.get(location);
    if (top !== undefined) return top + laneHeight / 2;
    const otherY = (this.tops.get(other) ?? height) + laneHeight / 2;
    return otherY + (location < other ? -1 : 1) * laneHeight;
  }

  private paintMessages(context: Context, height: number): void {
    const allMessages = [...iterateTuples(this.scene.window.messages, 4)];
    const minVisibleEnds = allMessages.length > 40 ? 2 : 1;
    const countVisibleEnds = (...ends: number[]): number =>
      ends.filter((end) => this.tops.has(end)).length;
    const messages = allMessages.filter(
      ([, , sender, receiver]) => countVisibleEnds(sender, receiver) >= minVisibleEnds,
    );
    context.strokeStyle = context.fillStyle = getColour("text");
    context.globalAlpha = messages.length > 100 ? 0.35 : 0.7;
    for (const [posted, completed, sender, receiver] of messages) {
      const [x, y] = [this.toPixel(completed), this.getMessageY(receiver, sender, height)];
      const [fromX, fromY] = [this.toPixel(posted), this.getMessageY(sender, receiver, height)];
      const angle = Math.atan2(y - fromY, x - fromX);
      context.setLineDash(countVisibleEnds(sender, receiver) === 2 ? [] : [2, 3]);
      context.beginPath();
      context.moveTo(fromX, fromY);
      context.lineTo(x, y);
      context.stroke();
      context.beginPath();
      context.moveTo(x, y);
      for (const side of [angle - 0.4, angle + 0.4]) {
        context.lineTo(x - 7 * Math.cos(side), y - 7 * Math.sin(side));
      }
      context.fill();
    }
    context.setLineDash([]);
    context.globalAlpha = 1;
  }

  private paintMarks(context: Context, height: number): void {
    const { marked, selection } = this.scene;
    const top = marked ? this.tops.get(marked.location) : undefined;
    if (marked && top !== undefined) {
      const [left, right] = [
        Math.max(0, this.toPixel(marked.wait[0])),
        this.toPixel(marked.wait[1]),
      ];
      context.strokeStyle = getColour("text");
      context.lineWidth = 2;
      context.strokeRect(left, top - 1, Math.min(right, this.width + 4) - left, laneHeight + 1);
    }
    if (selection) {
      context.fillStyle = getColour("selection");
      this.paintSpan(context, selection[0], selection[1], 0, height);
    }
  }
}
