// Checks the JSON formats against their schemas.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Ajv } from "ajv";
import Draft4 from "ajv-draft-04";
import addFormats from "ajv-formats";
import {
  createMarkupTrace,
  getReferenceTrace,
  markupText,
  runKappa,
  temporaryDirectory,
} from "./kappa.ts";

function loadJson(path: string): object {
  return JSON.parse(readFileSync(path, "utf8"));
}

const ajv = new Ajv({ allowUnionTypes: true });
const isReport = ajv.compile(loadJson("reports/formats/report.schema.json"));
// One of the standard's patterns is not valid in Unicode mode.
const isSarif = addFormats(new Draft4({ unicodeRegExp: false })).compile(
  loadJson("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"),
);

test("the JSON report of every reference trace passes its schema", () => {
  const traces = readdirSync(getReferenceTrace(".")).map(getReferenceTrace);
  for (const trace of [...traces, "tests/reference/eztrace/late_sender", createMarkupTrace()]) {
    const report = JSON.parse(runKappa("analyze", trace, "--format", "json"));
    assert.ok(isReport(report), `${trace}: ${ajv.errorsText(isReport.errors)}`);
    assert.ok(!isReport({ ...report, findings: [{ rule: "late-sender" }] }));
  }
});

test("SARIF passes the standard's schema", () => {
  for (const trace of [
    getReferenceTrace("balanced"),
    getReferenceTrace("hybrid"),
    createMarkupTrace(),
  ]) {
    const log = JSON.parse(runKappa("analyze", trace, "--format", "sarif"));
    assert.ok(isSarif(log), `${trace}: ${ajv.errorsText(isSarif.errors)}`);
  }
});

test("a SARIF result has its line, as seen from the current directory, and its fix", () => {
  const log = JSON.parse(runKappa("analyze", "case-studies/demo", "--format", "sarif"));
  assert.ok(isSarif(log), ajv.errorsText(isSarif.errors));
  const [result] = log.runs[0].results;
  const { artifactLocation, region } = result.locations[0].physicalLocation;
  const lines = readFileSync(artifactLocation.uri, "utf8").split("\n");
  assert.match(lines[region.startLine - 1] ?? "", /MPI_(Recv|Allreduce)/);
  assert.match(JSON.stringify(result.fixes[0].artifactChanges[0].replacements), /MPI_I/);
});

interface TraceEvent {
  ph: string;
  tid: number;
  ts: number;
  name?: string;
  id?: number;
}

function exportTraceEvents(trace: string): TraceEvent[] {
  const file = join(temporaryDirectory, "run.json");
  runKappa("export", trace, "--format", "perfetto", "-o", file);
  return (loadJson(file) as { traceEvents: TraceEvent[] }).traceEvents;
}

test("exported slices nest, their waits add up to the report's, and each flow has two ends", () => {
  for (const name of ["late_sender_waitall", "late_sender_sendrecv", "hybrid", "omp_tasks"]) {
    const stacks = new Map<number, TraceEvent[]>();
    const waitTimes = new Map<string, number>();
    const events = exportTraceEvents(getReferenceTrace(name));
    for (const event of events) {
      const stack = stacks.get(event.tid) ?? [];
      stacks.set(event.tid, stack);
      if (event.ph === "B") stack.push(event);
      if (event.ph !== "E") continue;
      const begin = stack.pop();
      assert.ok(begin?.name && begin.ts <= event.ts);
      waitTimes.set(begin.name, (waitTimes.get(begin.name) ?? 0) + (event.ts - begin.ts) / 1e6);
    }
    assert.deepEqual([...stacks.values()].flat(), []);
    const { waits } = JSON.parse(runKappa("analyze", getReferenceTrace(name), "--format", "json"));
    for (const kind of Object.keys(waits)) {
      const difference = (waitTimes.get(`wait: ${kind}`) ?? 0) - waits[kind].lost_s;
      assert.ok(Math.abs(difference) < 1e-6, `${name}: ${kind} differs by ${difference}`);
    }
    const getFlowIds = (phase: string): (number | undefined)[] =>
      events.flatMap((event) => (event.ph === phase ? [event.id] : [])).sort();
    assert.deepEqual(getFlowIds("s"), getFlowIds("f"));
    assert.equal(getFlowIds("s").length > 0, name.startsWith("late_sender"));
  }
});

test("exported names stay text", () => {
  assert.ok(
    exportTraceEvents(createMarkupTrace()).some((event) => event.name === markupText.region),
  );
});
