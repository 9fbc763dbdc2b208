import { toggleTheme, WaitColours } from "./canvas";
import {
  createCommunicationMatrix,
  createLostByRankChart,
  createLostOverTimeChart,
} from "./charts";
import {
  createBar,
  createButton,
  createCard,
  createElement,
  createParagraph,
  createTable,
} from "./dom";
import { createFindingNodes } from "./finding";
import { formatCount, formatDuration, formatPercent } from "./formatting";
import type { Finding, Report, Span } from "./model";
import { Profile } from "./profile";
import { Timeline } from "./timeline";

export function createHeader(subject: string, summary: string): HTMLElement {
  document.title = `Kappa: ${subject}`;
  return createElement(
    "header",
    {},
    createElement("h1", {}, "Kappa"),
    createElement("p", {}, subject, createElement("span", { class: "faint" }, summary)),
    createButton("Light / dark", toggleTheme),
  );
}

function createSummary(report: Report): HTMLElement {
  const factors = report.efficiencies.flatMap(({ name, level, value }) => [
    createElement("span", { style: `padding-left:${level}em` }, name),
    createBar(value),
    createElement("b", {}, formatPercent(value)),
  ]);
  return createElement(
    "section",
    { class: "card opening", "aria-label": "Verdict" },
    createElement(
      "div",
      { class: "verdict" },
      ...report.verdict.map((line) => createParagraph(line)),
    ),
    createElement("div", { class: "factors" }, ...factors),
  );
}

function formatLoss(finding: Finding): string {
  return `${formatDuration(finding.lost)} lost, ${formatPercent(finding.share)} of working time`;
}

function createFindingButton(
  finding: Finding,
  index: number,
  maxLost: number,
  fill: string,
): HTMLElement {
  return createElement(
    "button",
    { type: "button" },
    createElement("b", {}, `${index + 1}. ${finding.title}`),
    createElement("span", {}, finding.where),
    createBar(finding.lost / maxLost, fill),
    createElement("span", {}, formatLoss(finding) + (finding.accepted ? " (accepted)" : "")),
  );
}

export function showReport(report: Report): void {
  const isServed = report.mode === "server";
  const waitColours = new WaitColours(report);
  const timeline = new Timeline(report, waitColours);
  const profile = new Profile(report);
  if (isServed) timeline.onInterval = (span) => profile.setSpan(span);

  const heading = createElement("h2");
  const details = createElement("div", { class: "details" });
  const stage = createElement("section", { class: "card stage" }, heading, timeline.node, details);
  const maxLost = report.findings[0]?.lost ?? 0;
  const buttons = [
    ...report.findings.map((finding, index) =>
      createFindingButton(finding, index, maxLost, waitColours.getCssColour(finding.kind)),
    ),
    createElement(
      "button",
      { type: "button" },
      createElement("b", {}, "Whole run"),
      createElement("span", {}, report.summary),
    ),
  ];
  const selectFinding = (index: number): void => {
    for (const [otherIndex, node] of buttons.entries()) {
      node.setAttribute("aria-current", `${otherIndex === index}`);
    }
    const finding = report.findings[index];
    const subject = finding?.worst ? "; its longest wait is outlined" : "";
    heading.replaceChildren(
      finding ? `${index + 1}. ${finding.title}` : "Whole run",
      createElement("span", { class: "faint" }, finding ? formatLoss(finding) + subject : ""),
    );
    details.replaceChildren(...(finding ? createFindingNodes(finding) : []));
    timeline.showInstance(finding?.worst ?? null);
    if (stage.getBoundingClientRect().top < 0) stage.scrollIntoView();
  };
  for (const [index, node] of buttons.entries())
    node.addEventListener("click", () => selectFinding(index));
  const jumpToSpan = (span: Span): void => {
    selectFinding(report.findings.length);
    timeline.moveTo(span);
  };

  const unlistedMessage = `Smaller findings, not listed: ${formatCount(report.unlisted)}`;
  const list = createElement(
    "nav",
    { "aria-label": "Findings" },
    ...buttons.slice(-1),
    ...buttons.slice(0, -1),
    report.unlisted > 0 && createElement("p", { class: "faint" }, unlistedMessage),
  );
  const notes = createCard("Notes", ...report.remarks.map((remark) => createParagraph(remark)));
  notes.classList.add("wide");
  const panels = createElement(
    "div",
    { class: "panels" },
    profile.node,
    createLostOverTimeChart(report, waitColours, isServed ? jumpToSpan : null),
    createLostByRankChart(report, waitColours),
    createCommunicationMatrix(report),
    ...report.tables.map(({ title, head, rows }) => createCard(title, createTable(head, rows))),
    notes,
  );
  document.body.append(
    createHeader(report.trace, report.summary),
    createElement(
      "main",
      {},
      createSummary(report),
      list,
      createElement("div", { class: "content" }, stage, panels),
    ),
  );
  selectFinding(0);
}
