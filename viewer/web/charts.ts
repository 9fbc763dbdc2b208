// Overview charts: lost time by rank and over time, and the communication matrix.
import {
  type Context,
  drawTimeAxis,
  fillBox,
  getColour,
  Surface,
  type WaitColours,
} from "./canvas";
import { createCard, createElement, createSelect, createSwatch } from "./dom";
import { formatBytes, formatCount, formatPercent, formatTimestamp } from "./formatting";
import { type Report, type Span, sumValues } from "./model";

const left = 44;
const bottom = 22;

function formatRanks(report: Report, row: number): string {
  const first = row * report.overview.ranksPerRow;
  const last = Math.min(report.ranks, first + report.overview.ranksPerRow) - 1;
  return first === last ? `rank ${first}` : `ranks ${first}–${last}`;
}

/** Selects the rows to label, for rows of `size` pixels and labels of `labelSize` pixels. */
function getLabelledRows(
  report: Report,
  size: number,
  labelSize: number,
): [row: number, text: string][] {
  const rowStride = 2 ** Math.max(0, Math.ceil(Math.log2(labelSize / size)));
  return [...report.overview.bytes.keys()]
    .filter((row) => row % rowStride === 0)
    .map((row) => [row, `${row * report.overview.ranksPerRow}`]);
}

function drawRankAxis(context: Context, report: Report, height: number): void {
  const size = height / report.overview.bytes.length;
  context.fillStyle = getColour("faint");
  context.textAlign = "right";
  for (const [row, text] of getLabelledRows(report, size, 22)) {
    context.fillText(text, left - 6, Math.max(6, (row + 0.5) * size));
  }
  context.textAlign = "left";
}

/** Shades each cell by its fraction of `maxValue`. */
function drawGrid(
  context: Context,
  grid: number[][],
  maxValue: number,
  width: number,
  height: number,
): void {
  context.fillStyle = getColour("well");
  context.fillRect(left, 0, width, height);
  context.fillStyle = getColour("heat");
  for (const [y, row] of grid.entries()) {
    const [cellWidth, cellHeight] = [width / row.length, height / grid.length];
    for (const [x, value] of row.entries()) {
      if (value <= 0) continue;
      context.globalAlpha = 0.04 + (0.96 * value) / maxValue;
      fillBox(
        context,
        left + x * cellWidth,
        y * cellHeight,
        left + (x + 1) * cellWidth,
        (y + 1) * cellHeight,
      );
    }
  }
  context.globalAlpha = 1;
}

function findMaximum(grid: number[][]): number {
  return Math.max(0, ...grid.map((row) => Math.max(...row)));
}

function createColourScale(maxValue: string): HTMLElement {
  const key = createSwatch("linear-gradient(90deg, var(--well), var(--heat));width:60px", maxValue);
  return createElement("div", { class: "legend" }, createElement("span", {}, "0"), key);
}

function getGridHeight(report: Report): number {
  return Math.min(256, 28 * report.overview.bytes.length);
}

/** Returns which of `count` cells across `extent` pixels contains `position`, or -1. */
function findCellIndex(position: number, extent: number, count: number): number {
  return position < 0 || position >= extent ? -1 : Math.floor((position / extent) * count);
}

/** Lost time over time: stacked by kind, and below that by rank. */
export function createLostOverTimeChart(
  report: Report,
  waitColours: WaitColours,
  jumpToSpan: ((span: Span) => void) | null,
): HTMLElement {
  const { lostByKindAndTime, lostByRowAndTime } = report.overview;
  const binCount = lostByKindAndTime[0]?.length ?? 0;
  const step = (report.end - report.begin) / binCount;
  const totals = Array.from({ length: binCount }, (_, bin) =>
    sumValues(lostByKindAndTime.map((kind) => kind[bin] ?? 0)),
  );
  const maxValue = Math.max(100, ...totals);
  const stackHeight = 90;
  const gridTop = stackHeight + bottom + 4;

  const paintChart = (context: Context, width: number): void => {
    const cellWidth = (width - left) / binCount;
    context.fillStyle = getColour("well");
    context.fillRect(left, 0, width - left, stackHeight);
    for (const bin of totals.keys()) {
      let y = stackHeight;
      for (const kind of waitColours.rankedKinds) {
        const height = (stackHeight * (lostByKindAndTime[kind]?.[bin] ?? 0)) / maxValue;
        if (height < 0.2) continue;
        context.fillStyle = getColour(waitColours.getColourName(kind));
        fillBox(context, left + bin * cellWidth, y - height, left + (bin + 1) * cellWidth, y);
        y -= height;
      }
    }
    drawTimeAxis(context, [report.begin, report.end], left, width, stackHeight + 12);
    context.fillText(formatPercent(maxValue / 1e4), 6, 6);
    context.translate(0, gridTop);
    drawGrid(
      context,
      lostByRowAndTime,
      findMaximum(lostByRowAndTime),
      width - left,
      getGridHeight(report),
    );
    drawRankAxis(context, report, getGridHeight(report));
  };
  const findBinIndex = (x: number): number =>
    findCellIndex(x - left, surface.width - left, binCount);
  const describePoint = (x: number, y: number): string => {
    const row = findCellIndex(y - gridTop, getGridHeight(report), lostByRowAndTime.length);
    const lost = (row < 0 ? totals : lostByRowAndTime[row])?.[findBinIndex(x)];
    if (lost === undefined) return "";
    const subject = row < 0 ? "all ranks" : formatRanks(report, row);
    return `${subject} at ${formatTimestamp(report.begin + findBinIndex(x) * step, step)}: ${formatPercent(lost / 1e4)} lost`;
  };
  const surface = new Surface(
    "Lost time over time, by kind and by rank",
    paintChart,
    describePoint,
  );
  surface.setHeight(gridTop + getGridHeight(report));
  if (jumpToSpan) {
    surface.canvas.style.cursor = "zoom-in";
    surface.canvas.addEventListener("click", ({ offsetX }) => {
      const timestamp = report.begin + findBinIndex(offsetX) * step;
      jumpToSpan([timestamp - 2 * step, timestamp + 3 * step]);
    });
  }
  const scale = createColourScale(
    `${formatPercent(findMaximum(lostByRowAndTime) / 1e4)} of a rank's time`,
  );
  return createCard("Lost time over time", surface.canvas, scale);
}

export function createLostByRankChart(report: Report, waitColours: WaitColours): HTMLElement {
  const rows = report.overview.lostByRowAndKind;
  const maxValue = Math.max(100, ...rows.map(sumValues));
  const height = getGridHeight(report);
  const paintChart = (context: Context, width: number): void => {
    const cellHeight = height / rows.length;
    for (const [index, row] of rows.entries()) {
      let x = left;
      for (const kind of waitColours.rankedKinds) {
        const length = ((width - left) * (row[kind] ?? 0)) / maxValue;
        if (length < 0.2) continue;
        context.fillStyle = getColour(waitColours.getColourName(kind));
        fillBox(
          context,
          x,
          index * cellHeight,
          x + length,
          (index + (cellHeight > 6 ? 0.85 : 1)) * cellHeight,
        );
        x += length;
      }
    }
    drawRankAxis(context, report, height);
    context.fillText("0", left, height + 12);
    context.textAlign = "right";
    context.fillText(`${formatPercent(maxValue / 1e4)} of the rank's time`, width, height + 12);
  };
  const describePoint = (_: number, y: number): string => {
    const index = findCellIndex(y, height, rows.length);
    const row = rows[index];
    if (!row) return "";
    const parts = waitColours.rankedKinds
      .filter((kind) => row[kind])
      .map((kind) => `${report.kinds[kind]}: ${formatPercent((row[kind] ?? 0) / 1e4)}`);
    return [formatRanks(report, index), ...parts].join("\n");
  };
  const surface = new Surface("Lost time by rank", paintChart, describePoint);
  surface.setHeight(height + bottom);
  return createCard(
    "Lost time by rank",
    surface.canvas,
    createElement("div", { class: "legend" }, ...waitColours.createLegendKeys()),
  );
}

export function createCommunicationMatrix(report: Report): HTMLElement {
  const { bytes, messages } = report.overview;
  if (findMaximum(messages) === 0) {
    return createCard(
      "Messages between ranks",
      createElement("p", {}, "There are no point-to-point messages."),
    );
  }
  let currentGrid = findMaximum(bytes) > 0 ? bytes : messages;
  const getSideLength = (): number => Math.min(surface.width - left, 384, 56 * bytes.length);
  const paintChart = (context: Context): void => {
    drawGrid(context, currentGrid, findMaximum(currentGrid), getSideLength(), getSideLength());
    drawRankAxis(context, report, getSideLength());
    context.textAlign = "center";
    const size = getSideLength() / bytes.length;
    for (const [column, text] of getLabelledRows(report, size, 40)) {
      context.fillText(text, left + (column + 0.5) * size, getSideLength() + 12);
    }
  };
  const describePoint = (x: number, y: number): string => {
    const [from, to] = [
      findCellIndex(y, getSideLength(), bytes.length),
      findCellIndex(x - left, getSideLength(), bytes.length),
    ];
    const count = messages[from]?.[to];
    if (count === undefined) return "";
    const amount = `${formatCount(count)} messages, ${formatBytes(bytes[from]?.[to] ?? 0)}`;
    return `${formatRanks(report, from)} to ${formatRanks(report, to)}\n${amount}`;
  };
  const surface: Surface = new Surface(
    "Messages from each rank to each other",
    paintChart,
    describePoint,
  );
  surface.setHeight(Math.min(384, 56 * bytes.length) + bottom);
  const scale = createElement("div");
  const showGrid = (grid: number[][]): void => {
    currentGrid = grid;
    scale.replaceChildren(
      createColourScale((grid === bytes ? formatBytes : formatCount)(findMaximum(grid))),
    );
    surface.redraw();
  };
  const measures = currentGrid === bytes ? ["bytes", "messages"] : ["messages"];
  const toolbar = createElement(
    "div",
    { class: "toolbar" },
    createSelect("Show", measures, (index) =>
      showGrid(measures[index] === "bytes" ? bytes : messages),
    ),
    createElement("span", { class: "help" }, "Rows send, columns receive"),
  );
  showGrid(currentGrid);
  return createCard("Messages between ranks", toolbar, surface.canvas, scale);
}
