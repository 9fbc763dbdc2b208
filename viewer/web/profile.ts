import { createBar, createCard, createElement, createTable } from "./dom";
import { formatCount, formatDuration, formatPercent, formatTimestamp } from "./formatting";
import { type ProfileEntry, type Report, type Span, sumValues } from "./model";
import { coalesceCalls, fetchJson } from "./server";

/** Time by function. A served page follows the timeline's interval. */
export class Profile {
  readonly node: HTMLElement;
  private readonly caption = createElement("p", { class: "faint" });
  private readonly body = createElement("div", { class: "long", tabindex: "0" });
  private span: Span;
  private timer = 0;
  private readonly loadProfile = coalesceCalls(
    async () => {
      const span = this.span;
      this.showEntries(
        await fetchJson("profile", { begin: `${span[0]}`, end: `${span[1]}` }),
        span,
      );
    },
    (message) => this.caption.replaceChildren(message),
  );

  constructor(report: Report) {
    this.node = createCard("Profile", this.caption, this.body);
    this.span = [report.begin, report.end];
    this.showEntries(report.profile, this.span);
  }

  /** Loads the profile of `span`, debounced, since the server reads every call in it. */
  setSpan(span: Span): void {
    this.span = span;
    clearTimeout(this.timer);
    this.timer = setTimeout(this.loadProfile, 300);
  }

  private showEntries(entries: ProfileEntry[], [begin, end]: Span): void {
    const total = sumValues(entries.map((entry) => entry.exclusive));
    const formatBound = (timestamp: number): string =>
      formatTimestamp(timestamp, (end - begin) / 100, end);
    this.caption.textContent = `From ${formatBound(begin)} to ${formatBound(end)}, summed over all threads`;
    const rows = entries.map((entry) => [
      entry.name,
      createBar(entry.exclusive / total),
      formatPercent(entry.exclusive / total),
      formatDuration(entry.exclusive),
      entry.lost > 0 ? formatDuration(entry.lost) : "",
      formatCount(entry.visits),
    ]);
    this.body.replaceChildren(
      createTable(["function", "", "share", "own time", "lost", "calls"], rows),
    );
  }
}
