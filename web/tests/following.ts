import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { browse, CLSCOPE, clscope, eventually, go, program, region, serve, shows, work } from "./support";

const recordTo = (trace: string, ...words: string[]) =>
  clscope("record", "-o", trace, "--", program("launches"), ...words);

browse("a trace that is recorded over is shown anew, and compared with the one before", async (page) => {
  const trace = join(work, "again.clscope");
  recordTo(trace, "20");
  await page.goto(await serve(trace));
  await shows(page.locator("main"), "20 dispatches");
  recordTo(trace, "70");
  await shows(page.locator("main"), "70 dispatches");
  await page.getByRole("link", { name: "Compare it with the one before" }).click();
  await shows(page.locator("h1"), "The recording before → again.clscope");
  await shows(region(page, "Totals"), "Dispatches 20 70");
  await go(page, "Calls");
  await page.getByLabel("Function").fill("clEnqueueND*Kernel");
  await shows(page.locator(".toolbar"), "70 rows");

  recordTo(trace, "3", "read", "abort");
  await shows(page.locator(".toolbar"), "3 rows");
  await go(page, "Compare");
  await shows(page.locator("main section").first(), "Errors of the new run", "SIGABRT");
  assert.equal(await region(page, "Totals").locator(".good").count(), 0);

  renameSync(trace, `${trace}.moved`);
  await shows(page.getByRole("alert").first(), "cannot be read any more");
});

browse("record --view shows the program as it runs, and serves until it is interrupted", async (page) => {
  const trace = join(work, "live.clscope");
  recordTo(trace, "5");
  const script = '"$0" 10; read go; "$0" 30; exit 7';
  const words = ["record", "--view", "-q", "-o", trace, "--", "sh", "-c", script, program("launches")];
  const recorder = spawn(CLSCOPE, words, { env: { ...process.env, SSH_CONNECTION: "set" } });
  try {
    const lines: string[] = [];
    createInterface(recorder.stderr).on("line", (line) => lines.push(line));
    await eventually(() => assert(lines.length > 0));
    await page.goto(lines[0]?.match(/http\S+/)?.[0] ?? "");
    await shows(page.locator("#app"), "recording live.clscope", "10 dispatches");
    recorder.stdin.end("\n");
    await shows(page.locator("main"), "40 dispatches", "exit status 7");
    await go(page, "Compare");
    await shows(region(page, "Totals"), "Dispatches 5 40");
    await page.goto("about:blank");
    await eventually(() => assert.match(lines.join("\n"), /The viewer goes on/));
    recorder.kill("SIGINT");
    assert.deepEqual(await once(recorder, "exit"), [7, null]);
  } finally {
    recorder.kill("SIGKILL");
  }
});
