function formatWithUnit(value: number, unit: string): string {
  return `${value >= 100 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
}

const timeUnits: [seconds: number, name: string][] = [
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "us"],
];

function selectTimeUnit(seconds: number): [seconds: number, name: string] {
  return timeUnits.find(([size]) => seconds >= size) ?? [1e-9, "ns"];
}

export function formatDuration(seconds: number): string {
  const [size, unit] = selectTimeUnit(seconds);
  return seconds === 0 ? "0 s" : formatWithUnit(seconds / size, unit);
}

/** Formats `timestamp` (ns) in the unit that suits `latest`, to a resolution of `step`. */
export function formatTimestamp(timestamp: number, step: number, latest = timestamp): string {
  const [size, unit] = selectTimeUnit(latest / 1e9);
  const digits = Math.ceil(-Math.log10(Math.max(step, 1) / 1e9 / size) - 1e-6);
  return `${(timestamp / 1e9 / size).toFixed(Math.max(0, digits))} ${unit}`;
}

export function formatPercent(fraction: number): string {
  return `${(100 * fraction).toFixed(fraction > 0 && fraction < 0.0995 ? 1 : 0)}%`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  const power = Math.min(5, Math.floor(Math.log10(bytes) / 3));
  return formatWithUnit(bytes / 1000 ** power, `${" kMGTP"[power]}B`);
}

export function formatCount(count: number): string {
  return count.toLocaleString("en");
}
