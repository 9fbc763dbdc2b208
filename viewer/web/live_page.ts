// A run that is still being recorded: where each thread is now, and whom it waits for.
import {
  createBar,
  createButton,
  createCard,
  createElement,
  createSwatch,
  createTable,
} from "./dom";
import { formatCount, formatDuration, formatPercent } from "./formatting";
import { createHeader } from "./report_page";
import { connectionErrorMessage, fetchJson } from "./server";

export interface Live {
  mode: "live";
  directory: string;
}

interface Location {
  rank: number;
  thread: number;
  state: string;
  in_call_s: number;
  mpi_share: number;
  waiting_for: number[];
  stack: {
    name: string;
    file: string | null;
    line: number | null;
    calls: number;
    inclusive_s: number;
    exclusive_s: number;
  }[];
}

interface Sample {
  elapsed_s: number;
  ranks: number;
  paused: boolean;
  stuck: string;
  locations: Location[];
}

const stateColours = new Map([
  ["computing", "var(--wait-1)"],
  ["mpi", "var(--wait-0)"],
  ["waiting", "var(--wait-4)"],
  ["idle", "var(--user-1)"],
  ["exited", "var(--wait-other)"],
  ["silent", "var(--text)"],
]);
const maxGroups = 24;

function formatLocation({ rank, thread }: Location): string {
  return thread === 0 ? `${rank}` : `${rank}.${thread}`;
}

function formatList(items: string[]): string {
  const suffix = items.length > 12 ? ` and ${formatCount(items.length - 12)} more` : "";
  return items.slice(0, 12).join(", ") + suffix;
}

/** Creates a card for the `members` that share a call stack, with the times of `first`. */
function createGroupCard(first: Location, members: Location[]): HTMLElement {
  const awaited = [...new Set(members.flatMap((member) => member.waiting_for))].map(String);
  const inMpi = `${formatPercent(first.mpi_share)} of its recent time in MPI`;
  const waiting = `; waiting for rank ${formatList(awaited)}, for ${formatDuration(first.in_call_s)}`;
  const rows = first.stack.map((frame) => [
    frame.name + (frame.file ? `  ${frame.file.replace(/.*\//, "")}:${frame.line}` : ""),
    formatCount(frame.calls),
    formatDuration(frame.inclusive_s),
    formatDuration(frame.exclusive_s),
  ]);
  return createCard(
    `Rank ${formatList(members.map(formatLocation))}: ${first.state}`,
    createElement("p", { class: "faint" }, inMpi + (awaited.length > 0 ? waiting : "")),
    createBar(first.mpi_share, "var(--wait-0)"),
    createTable(["stack", "calls", "with callees", "own time"], rows),
  );
}

function createSampleNodes(sample: Sample): HTMLElement[] {
  const groups = new Map<string, [Location, ...Location[]]>();
  for (const location of sample.locations) {
    const key = JSON.stringify([
      location.state,
      location.stack.map((frame) => [frame.name, frame.line]),
    ]);
    if (!groups.get(key)?.push(location)) groups.set(key, [location]);
  }
  const squares = sample.locations.map((location) => {
    const square = createSwatch(stateColours.get(location.state) ?? "none", "");
    square.title = `rank ${formatLocation(location)}: ${location.state}`;
    return square;
  });
  const hiddenCount = groups.size - maxGroups;
  const overview = createCard(
    `${formatCount(sample.ranks)} ranks after ${formatDuration(sample.elapsed_s)}`,
    sample.paused && createElement("p", {}, "The trace is paused."),
    ...sample.stuck.split("\n").map((line) => line && createElement("p", { class: "gain" }, line)),
    createElement("div", { class: "squares" }, ...squares),
    createElement(
      "div",
      { class: "legend" },
      ...[...stateColours].map(([name, fill]) => createSwatch(fill, name)),
    ),
    hiddenCount > 0 &&
      createElement(
        "p",
        { class: "faint" },
        `${formatCount(hiddenCount)} more stacks are not shown.`,
      ),
  );
  overview.classList.add("wide");
  const visibleGroups = [...groups.values()].slice(0, maxGroups);
  return [overview, ...visibleGroups.map((members) => createGroupCard(members[0], members))];
}

export function showLive(live: Live): void {
  const status = createElement("span", { role: "status" }, "Waiting for the first sample.");
  const panels = createElement("div", { class: "panels wide" });
  let isFrozen = false;
  const freezeButton = createButton("Hold / follow", () => {
    isFrozen = !isFrozen;
  });
  document.body.append(
    createHeader(live.directory, "a run in progress"),
    createElement(
      "main",
      {},
      createElement("div", { class: "toolbar wide" }, freezeButton, status),
      panels,
    ),
  );
  const refreshSample = async (): Promise<void> => {
    const sample = isFrozen ? undefined : await fetchJson<Sample | null>("live", {});
    if (sample === null) {
      status.textContent = "The run has ended. Start kappa view again to see its findings.";
      return;
    }
    if (sample) panels.replaceChildren(...createSampleNodes(sample));
    status.textContent = isFrozen ? "Held." : "Following the run.";
    setTimeout(pollSample, 1000);
  };
  const pollSample = (): Promise<void> =>
    refreshSample().catch(() => status.replaceChildren(connectionErrorMessage));
  pollSample();
}
