// Uses both pages in Chromium, as a user would. KAPPA_CHROMIUM names a browser that is not on PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium, type Page } from "playwright-core";
import {
  createMarkupTrace,
  getReferenceTrace,
  markupText,
  recordWaitingProgram,
  runKappa,
  temporaryDirectory,
  withViewServer,
} from "./kappa.ts";

const executablePath =
  process.env.KAPPA_CHROMIUM ??
  execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();

/** Opens a page, and fails if it logs an error or asks for anything but its own origin. */
async function withBrowserPage(
  address: string,
  callback: (page: Page) => Promise<void>,
): Promise<void> {
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    const errors: string[] = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(address).origin) errors.push(request.url());
    });
    await page.goto(address);
    await callback(page);
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
}

function saveHtmlReport(trace: string): string {
  const file = join(temporaryDirectory, "report.html");
  runKappa("analyze", trace, "--format", "html", "-o", file);
  return pathToFileURL(file).href;
}

/** The length of the span in view, in milliseconds. */
async function getVisibleLength(page: Page): Promise<number> {
  const status = await page.getByRole("status").innerText();
  const [, amount, unit] = /\(([\d.]+) (\S+)\)/.exec(status) ?? [];
  return Number(amount) * ({ s: 1e3, ms: 1, us: 1e-3, ns: 1e-6 }[unit ?? ""] ?? Number.NaN);
}

/** Moves the pointer down the timeline until a tooltip matches `expected`. */
async function hoverUntilTooltip(page: Page, expected: RegExp): Promise<void> {
  const canvas = page.locator(".timeline canvas");
  let tips: string[] = [];
  for (let attempt = 0; attempt < 200; attempt++) {
    const box = await canvas.boundingBox();
    assert.ok(box);
    await page.mouse.move(box.x + 0.8 * box.width, box.y + ((30 + 23 * attempt) % box.height));
    tips = await page.locator(".tooltip:visible").allTextContents();
    if (tips.some((tip) => expected.test(tip))) return;
  }
  assert.fail(`no tooltip says ${expected}; the last says ${JSON.stringify(tips)}`);
}

function assertNear(value: number, expected: number): void {
  assert.ok(Math.abs(value / expected - 1) < 0.02, `${value} is not ${expected}`);
}

async function followFindingAndZoom(page: Page): Promise<void> {
  await page.getByRole("button", { name: /^Whole run/ }).click();
  const wholeLength = await getVisibleLength(page);
  assert.equal(await page.locator(".source").count(), 0);

  await page.getByRole("button", { name: /^1\. / }).press("Enter");
  assert.match(await page.locator(".source .waits").first().innerText(), /^24\s+MPI_Recv\(&value/);
  assert.match(await page.locator(".chain").innerText(), /because of\s+work\(\)/);
  const instanceLength = await getVisibleLength(page);
  assert.ok(instanceLength < wholeLength / 2);
  await hoverUntilTooltip(
    page,
    /^rank 1\nmain.*\nconsume.*\nMPI_Recv +3\d\.\d ms\nwaits: late-sender, 3\d\.\d ms$/,
  );

  await page.getByRole("button", { name: "Zoom in" }).click();
  assertNear(await getVisibleLength(page), instanceLength / 2);
  await page.locator(".timeline canvas").press("w");
  assertNear(await getVisibleLength(page), instanceLength / 4);
  await page.locator(".timeline canvas").hover();
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -200);
  await page.keyboard.up("Control");
  await page.waitForTimeout(100);
  assert.ok((await getVisibleLength(page)) < instanceLength / 4.2);

  await page.emulateMedia({ colorScheme: "dark" });
  await page.locator("html[data-theme=dark]").waitFor();
}

test("the saved page leads from a finding to its timeline and source, and zooms", () =>
  withBrowserPage(saveHtmlReport(getReferenceTrace("late_sender")), followFindingAndZoom));

test("the served page does the same, and profiles the selected interval", () =>
  withViewServer(getReferenceTrace("late_sender"), (address) =>
    withBrowserPage(address, async (page) => {
      await followFindingAndZoom(page);
      const profile = page.getByRole("region", { name: "Profile" });
      await page.locator(".timeline canvas").press("0");
      await profile.getByText("MPI_Init").waitFor();

      const box = await page.locator(".timeline canvas").boundingBox();
      assert.ok(box);
      await page.keyboard.down("Shift");
      await page.mouse.move(box.x + 0.8 * box.width, box.y + 40);
      await page.mouse.down();
      await page.mouse.move(box.x + 0.95 * box.width, box.y + 40);
      await page.mouse.up();
      await profile.getByText("MPI_Init").waitFor({ state: "detached" });
      await profile.getByText("MPI_Recv").waitFor();
    }),
  ));

test("a hybrid run shows its threads", () =>
  withBrowserPage(saveHtmlReport(getReferenceTrace("hybrid")), async (page) => {
    await page.getByRole("button", { name: /^1\. / }).click();
    await hoverUntilTooltip(page, /^rank 0, thread 1\n/);
  }));

test("names and source text stay text", () =>
  withBrowserPage(saveHtmlReport(createMarkupTrace()), async (page) => {
    const text = await page.locator("main").innerText();
    for (const expected of [markupText.region, markupText.source, "=1+1\\x1b[m"]) {
      assert.ok(text.includes(expected), expected);
    }
    assert.equal(await page.locator("hr").count(), 0);
  }));

test("a run in progress shows its stacks, and then that it has ended", async () => {
  const recording = await recordWaitingProgram();
  try {
    await withViewServer(recording.directory, (address) =>
      withBrowserPage(address, async (page) => {
        await page.getByRole("cell", { name: /^await_input/ }).waitFor();
        await recording.end();
        await page.getByText("The run has ended").waitFor();
      }),
    );
  } finally {
    await recording.end();
  }
});

test("the server requires its token, serves no file, and refuses a bad request", () =>
  withViewServer(getReferenceTrace("late_sender"), async (address) => {
    const { origin, hostname, search } = new URL(address);
    const getStatus = async (path: string): Promise<number> => (await fetch(origin + path)).status;
    const window = "begin=0&end=1000&cells=10&lanes=1";
    assert.equal(hostname, "127.0.0.1");
    assert.equal(await getStatus("/"), 403);
    assert.equal(await getStatus(`/?token=${"0".repeat(32)}`), 403);
    assert.equal(await getStatus(`/window?${window}&rows=0`), 403);
    assert.equal(await getStatus(`/window${search}&${window}&rows=0`), 200);
    assert.equal(await getStatus(`/window${search}&${window}&rows=2`), 400);
    assert.equal(await getStatus(`/window${search}&begin=nan`), 400);
    assert.equal(await getStatus(`/README.md${search}`), 404);
  }));
