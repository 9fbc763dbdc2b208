// Runs the built program on the reference traces.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const program = process.env.KAPPA ?? "build/bin/kappa";

export const temporaryDirectory = mkdtempSync(join(tmpdir(), "kappa test "));
process.on("exit", () => rmSync(temporaryDirectory, { recursive: true }));

export function getReferenceTrace(name: string): string {
  return join("tests/reference/scorep", name);
}

export function runKappa(...args: string[]): string {
  return execFileSync(program, args, { encoding: "utf8", maxBuffer: 1 << 28 });
}

/** Starts `kappa view` on `trace`, and runs `callback` with its URL. */
export async function withViewServer(
  trace: string,
  callback: (address: string) => Promise<void>,
): Promise<void> {
  const server = spawn(program, ["view", trace], { stdio: ["ignore", "pipe", "ignore"] });
  try {
    const printed = once(createInterface(server.stdout), "line");
    const [address] = await Promise.race([printed, once(server, "exit")]);
    await callback(address);
  } finally {
    server.kill();
  }
}

/** Records a program that stays in await_input() until `end` is called. */
export async function recordWaitingProgram(): Promise<{
  directory: string;
  end: () => Promise<unknown>;
}> {
  const [directory, binary] = [
    join(temporaryDirectory, "live"),
    join(temporaryDirectory, "waiting"),
  ];
  const source = `#include <poll.h>
    #include <unistd.h>
    void await_input(void) { struct pollfd in = {0, POLLIN}; while (poll(&in, 1, 5) < 1) {} }
    int main(void) {
      #pragma omp parallel num_threads(1)
      write(1, "started\\n", 8);
      await_input();
    }`;
  execFileSync("cc", ["-g", "-fopenmp", "-xc", "-", "-o", binary], { input: source });
  const run = spawn(program, ["record", "-o", directory, "--", binary], {
    stdio: ["pipe", "pipe", "ignore"],
  });
  const ended = once(run, "exit");
  await Promise.race([once(run.stdout, "data"), ended]);
  const end = (): Promise<unknown> => {
    run.stdin.end();
    return ended;
  };
  return { directory, end };
}

export const markupText = {
  region: "</script><hr>",
  caller: "=1+1\x1b[m",
  source: "</script><hr> a<<b",
};

/** Copies the late-sender trace, with markup in its region names and its source. */
export function createMarkupTrace(): string {
  const directory = join(temporaryDirectory, "awkward");
  cpSync(getReferenceTrace("late_sender"), directory, { recursive: true });
  const replaceInFile = (file: string, old: string, text: string): void => {
    const path = join(directory, file);
    writeFileSync(path, readFileSync(path, "latin1").replaceAll(old, text), "latin1");
  };
  // Each name is as long as the one that it replaces, so the archive stays valid.
  replaceInFile("traces.def", "MPI_Comm_rank", markupText.region);
  replaceInFile("traces.def", "produce", markupText.caller);
  replaceInFile("late_sender.c", "int value;", `int value; /* ${markupText.source} */`);
  return directory;
}
