import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Page } from "playwright-core";
import { browse, demo, eventually, exported, go, program, recorded, region, serve, shows, work } from "./support";

const MARKUP = `</script><img src=x onerror="document.title='run'"><!-- <script>`;

const KERNEL = `__kernel void split(__global float *out, __global const int *next, int n1, int n2) {
  float a = get_global_id(0) * 1e-6f, b = a + 1.0f; // ${MARKUP}
  for (int i = 0; i < n1; i++) a = a * a * 0.5f + 0.25f;
  for (int i = 0; i < n2; i++) b = b * b * 0.25f + 0.5f;
  if (a > 0) out[get_global_id(0)] = a + b;
}
`;

/** Line 4 does ten times the work of line 3. The command has markup in it too. */
function traceWith(name: string, option: string): string {
  const file = join(work, "split.cl");
  writeFileSync(file, KERNEL);
  return recorded(
    name,
    "record",
    option,
    "--",
    "env",
    `NOTE=${MARKUP}`,
    program("lines"),
    file,
    "split",
    "4096",
    "1000",
    "10000",
    "4",
  );
}

/** Records `lines.c` on this source. `launch` is that program's arguments after the file. */
function traceOf(name: string, source: string, options: string[], ...launch: string[]): string {
  const file = join(work, `${name}.cl`);
  writeFileSync(file, source);
  return recorded(name, "record", ...options, "--", program("lines"), file, ...launch);
}

const COUNTS_ONLY = ["--lines=counts", "--no-savings"];

const currentLine = (page: Page) => page.locator(".listing").first().locator("tr[aria-current=true]");

browse("sampled lines have their heat, and their machine code beside them", async (page) => {
  await page.goto(`${await serve(traceWith("sampled", "--lines"))}#source`);
  await shows(page.locator(".toolbar"), "cpu-samples", "Sampled in the run itself");
  assert.equal(await page.locator(".c-keyword").first().innerText(), "__kernel");
  await page.keyboard.press("h");
  await shows(currentLine(page), /\d\d\.\d%/, "i < n2");
  assert((await page.getByRole("table", { name: "Machine code" }).locator("tr[aria-current=true]").count()) > 0);
});

browse("the flame graph zooms to a frame", async (page) => {
  await page.goto(`${await serve(traceWith("sampled", "--lines"))}#hotspots`);
  await shows(region(page, "CPU time"), "kernels", "split");
  await region(page, "CPU time").getByRole("link", { name: "kernels", exact: true }).click();
  await shows(region(page, "Own time").locator("tbody tr").first(), /:4 kernels › split/);
});

browse("counted lines have exact counts, and their shares are called estimates", async (page) => {
  await page.goto(`${await serve(traceWith("counted", "--lines=counts"))}#source`);
  await shows(page.locator(".listing"), "Share Cycles", "Executions", "1.00k trips", "taken 100%", "write, stride 4 B");
  await page.getByRole("button", { name: "Hottest line" }).click();
  await shows(page.getByRole("complementary", { name: "Line" }), ":4 takes ~", "10,000 at most");
});

browse("savings are listed, and lead to their lines", async (page) => {
  await page.goto(`${await serve(traceWith("counted", "--lines=counts"))}#source`);
  const row = region(page, "Savings").locator("tbody tr", { has: page.getByRole("link", { name: "4", exact: true }) });
  await shows(row, /\d% ± \d|varies too much/, "the loop were gone");
  await row.getByRole("link").click();
  await shows(currentLine(page), "i < n2");
});

browse("a line's remarks keep a rare branch, a broadcast and every access", async (page) => {
  const source = `kernel void k(global float *out, global int *next, int a, int b) {
       int g = get_global_id(0);
       out[g] = next[a] + next[g] + next[g / 2] + next[g ^ 1] + next[g & 7];
       if (g == b) out[g] = 1;
     }`;
  const trace = traceOf("remarks", source, COUNTS_ONLY, "k", "4096", "1", "1", "1");
  await page.goto(`${await serve(trace)}#source?line=3`);
  await shows(currentLine(page), "3 more");
  await shows(
    page.getByRole("complementary", { name: "Line" }),
    "It ran 4,096 times",
    "next[a] has the same address",
    "next[g&7]",
  );
  await shows(page.locator(".listing"), "taken once");
  await page.getByRole("link", { name: "4", exact: true }).click();
  await shows(page.getByRole("complementary", { name: "Line" }), "taken once of 4,096", /no steady stride|not sampled/);
});

browse("an included file has a listing of its own", async (page) => {
  writeFileSync(join(work, "twice.h"), "float twice(float x) {\n  return x * 2.5f;\n}\n");
  const source =
    '#include "twice.h"\nkernel void k(global float *out, global int *next, int a, int b) { out[0] = twice(a); }';
  const trace = traceOf("included", source, ["--lines=counts"], "k", "64", "1", "1", "1", `-I${work}`);
  await page.goto(`${await serve(trace)}#source`);
  await shows(page.getByRole("table", { name: "twice.h" }), "64 2 return x * 2.5f;");
});

browse("a line's macros can be read, and so can the lines that are left out", async (page) => {
  const source = `#define SCALED(x) \\
       ((x) * FACTOR)
     float twice(float x) { return x * 2; } /* This comment ends
       on a line that is left out. */
     kernel void k(global float *out, global int *next, int a, int b) {
       out[0] = SCALED(twice(a)); /* The end. */
     }`;
  const trace = traceOf("macros", source, COUNTS_ONLY, "k", "64", "1", "1", "1", "-DFACTOR=7");
  await page.goto(`${await serve(trace)}#source?line=6`);
  await shows(region(page, "Macros"), "#define SCALED(x) \\ ((x) * FACTOR)", "-DFACTOR=7 build option");
  assert.deepEqual(await currentLine(page).locator(".c-comment").allInnerTexts(), ["/* The end. */"]);
  await page.getByRole("button", { name: "Whole source" }).click();
  await shows(page.locator("main"), "on a line that is left out");
});

browse("Intel's machine code is beside its lines, although they have no costs", async (page) => {
  const driver = resolve("../target/intel-gpu/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so");
  const simulation = ["NEOReadDebugKeys=1", "SetCommandStreamReceiver=1", "ProductFamilyOverride=tgllp", "LOCAL=64"];
  const variables = [`OCL_ICD_VENDORS=${driver}`, ...simulation].flatMap((variable) => ["--env", variable]);
  const kernel = [resolve("../crates/doctor/src/known_answers/kernels.cl"), "known", "64", "3", "1", "1"];
  const trace = recorded("intel", "record", "--lines", ...variables, "--", program("lines"), ...kernel);
  await page.goto(`${await serve(trace)}#source?line=13`);
  await shows(currentLine(page), "native_sqrt");
  await shows(page.getByRole("table", { name: "Machine code" }), "for Xe-LP", "math.sqt", "waits for line 6");
  await shows(page.getByRole("complementary", { name: "Line" }), /Instructions for Xe-LP: .*special/);
});

browse("without line costs there is still the source, and the command that gets them", async (page) => {
  await page.goto(`${await serve(demo())}#source`);
  await shows(page.locator("main"), "clscope record --lines -- PROGRAM", "get_global_id");
});

browse("a run with --lines in which no kernel has lines gives the cause, and not that command", async (page) => {
  writeFileSync(join(work, "kernel.cl"), "kernel void loops(global int *data, int rounds) { data[0] = rounds; }");
  execFileSync(program("binaries"), ["only_save"], { cwd: work });
  const trace = recorded("binary", "record", "--lines", "--", program("binaries"), "only_load");
  await page.goto(`${await serve(trace)}#source`);
  await shows(page.locator("main"), "loaded from a binary");
  assert.doesNotMatch(await page.locator("main").innerText(), /record --lines --/);
});

browse("in 3,000 lines the selected one is in view, after a reload and after scrolling away", async (page) => {
  const steps = "  a = a * 0.5f + n1;\n".repeat(3000);
  const source = `kernel void long_one(global float *out, global int *next, int n1, int n2) {
  float a = n2;\n${steps}  for (int i = 0; i < n1; i++) a = a * a * 0.5f + 0.25f;\n  out[0] = a;\n}\n`;
  const url = await serve(
    traceOf("long-source", source, ["--lines", "--no-savings"], "long_one", "1", "20000000", "0", "2"),
  );
  const current = currentLine(page);
  const isInView = (line: number) =>
    eventually(async () => {
      const box = await current.boundingBox();
      assert(box && box.y > 100 && box.y < 800, JSON.stringify(box));
      assert.equal(await current.locator(".line-number").innerText(), `${line}`);
    });
  await page.goto(`${url}#source?line=1500`);
  await isInView(1500);
  await page.keyboard.press("h");
  await isInView(3003);
  await page
    .locator(".side-by-side .scroll")
    .first()
    .evaluate((pane) => pane.scrollTo(0, 0));
  await page.keyboard.press("h");
  await isInView(3003);
  await page.reload();
  await isInView(3003);
});

browse("markup in a trace stays text, served or exported", async (page) => {
  const trace = traceWith("counted", "--lines=counts");
  for (const url of [await serve(trace), exported(trace).url]) {
    await page.goto(url);
    for (const view of ["Overview", "Source"]) {
      await go(page, view);
      await shows(page.locator("main"), MARKUP);
      assert.equal(await page.locator("img").count(), 0);
    }
  }
});
