// Builds the page from nodes. A string always becomes text, never markup.

type Child = Node | string | false | null;

export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) if (child) node.append(child);
  return node;
}

/** Creates a paragraph of CSS class `kind`. Text between backticks becomes a code element. */
export function createParagraph(text: string, kind = ""): HTMLElement {
  const parts = text
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? createElement("code", {}, part) : part));
  return createElement("p", { class: kind }, ...parts);
}

export function createButton(text: string, onClick: () => void, label = text): HTMLButtonElement {
  const node = createElement("button", { type: "button", "aria-label": label, title: label }, text);
  node.addEventListener("click", onClick);
  return node;
}

export function createCheckbox(
  text: string,
  isChecked: boolean,
  onChange: (isChecked: boolean) => void,
): HTMLElement {
  const input = createElement("input", { type: "checkbox" });
  input.checked = isChecked;
  input.addEventListener("change", () => onChange(input.checked));
  return createElement("label", {}, input, text);
}

export function createSelect(
  text: string,
  options: string[],
  onChange: (index: number) => void,
): HTMLElement {
  const select = createElement(
    "select",
    {},
    ...options.map((option) => createElement("option", {}, option)),
  );
  select.addEventListener("change", () => onChange(select.selectedIndex));
  return createElement("label", {}, text, select);
}

export function createCard(title: string, ...children: Child[]): HTMLElement {
  return createElement(
    "section",
    { class: "card", "aria-label": title },
    createElement("h2", {}, title),
    ...children,
  );
}

export function createTable(header: string[], rows: Child[][]): HTMLElement {
  const createRow = (cells: Child[], tag: "th" | "td"): HTMLElement =>
    createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, cell)));
  const body = createElement("tbody", {}, ...rows.map((row) => createRow(row, "td")));
  return createElement("table", {}, createElement("thead", {}, createRow(header, "th")), body);
}

/** A bar that is filled to `fraction`. */
export function createBar(fraction: number, colour = "var(--accent)"): HTMLElement {
  const style = `width:${100 * Math.min(1, fraction)}%;background:${colour}`;
  return createElement("span", { class: "bar" }, createElement("span", { style }));
}

export function createSwatch(colour: string, text: string): HTMLElement {
  return createElement(
    "span",
    { class: "key" },
    createElement("i", { style: `background:${colour}` }),
    text,
  );
}

/** Shows the text that `describePoint` returns for the pointer position over `target`. */
export function addTooltip(
  target: HTMLElement,
  describePoint: (x: number, y: number) => string,
): void {
  const tooltip = createElement("div", { class: "tooltip", role: "tooltip", hidden: "" });
  document.body.append(tooltip);
  target.addEventListener("mousemove", (event) => {
    tooltip.textContent = describePoint(event.offsetX, event.offsetY);
    tooltip.hidden = tooltip.textContent === "";
    tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
  });
  target.addEventListener("mouseleave", () => {
    tooltip.hidden = true;
  });
}
