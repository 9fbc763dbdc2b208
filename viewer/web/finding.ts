// One finding in full: its chain of causes, its hints and its source.
import { createElement, createParagraph } from "./dom";
import type { Excerpt, Finding, Hint } from "./model";

function createPatchNode(patch: string): HTMLElement {
  const classes: Record<string, string> = { "+": "added", "-": "removed" };
  const lines = patch
    .trimEnd()
    .split("\n")
    .map((line) => createElement("div", { class: classes[line.charAt(0)] ?? "" }, line));
  return createElement(
    "details",
    { open: "" },
    createElement("summary", {}, "Patch, which kappa fix applies"),
    createElement("pre", { class: "code", tabindex: "0" }, ...lines),
  );
}

function createHintNode(hint: Hint): HTMLElement {
  return createElement(
    "div",
    { class: "hint" },
    createParagraph(hint.text),
    hint.gain && createElement("p", { class: "gain" }, hint.gain),
    hint.patch
      ? createPatchNode(hint.patch)
      : hint.blocker && createParagraph(`No patch. ${hint.blocker}`, "faint"),
  );
}

function createExcerptNode(excerpt: Excerpt): HTMLElement {
  const rows = excerpt.lines.flatMap((line, index) => {
    const previousLine = excerpt.lines[index - 1];
    const indent = `margin-left:${6 + Math.min(32, line.text.search(/\S|$/))}ch`;
    const role = line.marks[0]?.role ?? "";
    return [
      previousLine !== undefined &&
        previousLine.number + 1 < line.number &&
        createElement("div", { class: "gap" }),
      createElement(
        "div",
        { class: `line ${role}` },
        createElement("span", { class: "number" }, `${line.number}`),
        line.text,
      ),
      ...line.marks.map((mark) =>
        createElement(
          "div",
          { class: `mark ${mark.role}` },
          createElement("div", { style: indent }, `↑ ${mark.text}`),
        ),
      ),
    ];
  });
  return createElement(
    "figure",
    { class: "source" },
    createElement("figcaption", {}, excerpt.file),
    createElement("pre", { class: "code", tabindex: "0" }, ...rows),
  );
}

export function createFindingNodes(finding: Finding): HTMLElement[] {
  const chain = finding.chain.flatMap((link) => [
    createElement("dt", {}, link.verb),
    createElement("dd", {}, link.text, createElement("small", {}, link.path)),
  ]);
  const missingSourceMessage = "Its source was not found. Say where it is with --source.";
  return [
    createElement(
      "div",
      {},
      createElement("h3", {}, "Why"),
      createElement("dl", { class: "chain" }, ...chain),
      createElement("p", { class: "faint" }, finding.explanation),
      finding.accepted && createElement("p", {}, `Accepted: ${finding.accepted}`),
      finding.hints.length > 0 && createElement("h3", {}, "What to change"),
      ...finding.hints.map(createHintNode),
    ),
    createElement(
      "div",
      {},
      createElement("h3", {}, "Source"),
      finding.excerpts.length === 0 && createElement("p", { class: "faint" }, missingSourceMessage),
      ...finding.excerpts.map(createExcerptNode),
    ),
  ];
}
