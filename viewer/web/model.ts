// The data that viewer/page_data.cpp and window_data.cpp write. Timestamps are nanoseconds from
// the trace's first event, and durations are seconds.

export type Span = [begin: number, end: number];

export interface Region {
  name: string;
  category: "user" | "mpi" | "openmp" | "io" | "other";
}

export interface ProfileEntry extends Region {
  exclusive: number;
  lost: number;
  visits: number;
}

/** Its arrays are flat: see `iterateTuples`. */
export interface Row {
  location: number;
  label: string;
  sampled: boolean;
  /** Begin, end and region. */
  lanes: number[][];
  /** Begin, end, kind and percent. */
  waits: number[];
  /** Begin, end and value. */
  readings: number[];
}

export interface TimelineWindow {
  begin: number;
  end: number;
  regions: [number, Region][];
  rows: Row[];
  /** Posted, completed, sender and receiver. */
  messages: number[];
  messagesOmitted: boolean;
  /** Begin, end and location. */
  criticalPath: number[];
}

export interface Instance {
  location: number;
  wait: Span;
  around: Span;
  locations: number[];
  /** A TimelineWindow as JSON, in a page that has no server. */
  stored: string | null;
}

export interface Excerpt {
  file: string;
  lines: { number: number; text: string; marks: { role: string; text: string }[] }[];
}

export interface Hint {
  text: string;
  gain: string;
  blocker: string;
  patch: string;
}

export interface Finding {
  rule: string;
  title: string;
  explanation: string;
  where: string;
  kind: string;
  lost: number;
  share: number;
  accepted: string;
  chain: { verb: string; text: string; path: string }[];
  hints: Hint[];
  excerpts: Excerpt[];
  worst: Instance | null;
}

/** Lost time is in ten-thousandths of the locations' time. */
export interface Overview {
  ranksPerRow: number;
  lostByRowAndTime: number[][];
  lostByRowAndKind: number[][];
  lostByKindAndTime: number[][];
  bytes: number[][];
  messages: number[][];
}

export interface Report {
  mode: "file" | "server";
  trace: string;
  summary: string;
  verdict: string[];
  ranks: number;
  locations: number;
  /** Of the deepest call path. */
  depth: number;
  begin: number;
  end: number;
  kinds: string[];
  counters: string[];
  efficiencies: { name: string; level: number; value: number }[];
  findings: Finding[];
  unlisted: number;
  tables: { title: string; head: string[]; rows: string[][] }[];
  remarks: string[];
  profile: ProfileEntry[];
  overview: Overview;
  wholeRun: string | null;
}

type Item = [begin: number, end: number, third: number, fourth: number];

/** Yields consecutive groups of `width` numbers from `flat`. */
export function* iterateTuples(flat: number[], width: 3 | 4): Generator<Item> {
  for (let offset = 0; offset < flat.length; offset += width)
    yield flat.slice(offset, offset + width) as Item;
}

export function sumValues(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
