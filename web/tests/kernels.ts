import assert from "node:assert/strict";
import { resolve } from "node:path";
import * as format from "../src/format";
import { browse, demo, go, origins, program, recorded, region, reportOf, serve, shows } from "./support";

browse("kernels are sorted on request, and each has its durations", async (page) => {
  const [commonest] = reportOf(demo()).kernels.sort((a, b) => b.count - a.count);
  assert(commonest);
  await page.goto(`${await serve(demo())}#kernels`);
  await page.getByRole("button", { name: "Count" }).click();
  const first = region(page, "Kernels").locator("tbody tr").first();
  await shows(first, commonest.name, format.time(commonest.figures.median_ns.value));
  await first.getByRole("link").click();
  await shows(page.locator("h1"), commonest.name);

  await page.getByLabel("Histogram of durations").waitFor();
  const bins = await page.getByLabel("Histogram of durations").locator("title").allTextContents();
  assert.equal(
    bins.reduce((sum, bin) => sum + Number.parseInt(bin.replace(",", ""), 10), 0),
    commonest.count,
  );
  await shows(region(page, "Counters"), "clscope record --counters -- PROGRAM");
  await shows(region(page, "Roofline"), "clscope record --counters -- PROGRAM");
  await shows(region(page, "Occupancy"), "A CPU runs one group at a time");

  await page.getByLabel("Durations over time").locator("a[tabindex='0']").first().press("Enter");
  await shows(region(page, "Command"), commonest.name);
});

browse("a mangled name is readable in every view, and is found by either spelling", async (page) => {
  const [mangled, readable] = ["_ZTSN3app5SplitIfEE", "app::Split<float>"];
  const url = await serve(recorded("named", "record", "--", program("named"), mangled));
  for (const view of ["overview", "kernels", "memory", `calls?kernel=${mangled}&name=clEnqueueNDRangeKernel`]) {
    await page.goto(`${url}#${view}`);
    await shows(page.locator("main"), readable);
    // The command line has the name too.
    assert(!(await page.locator("main").innerText()).replace(`named ${mangled}`, "").includes(mangled), view);
  }
  for (const name of [mangled, "app::split"]) {
    await page.goto("about:blank");
    await page.goto(`${url}#timeline?search=${name}&at=0`);
    await shows(region(page, "Command"), readable);
  }
});

for (const [origin, open] of Object.entries(origins)) {
  browse(`the second of two builds of one name stays chosen from view to view, ${origin}`, async (page) => {
    const file = resolve("../tests/programs/known-split.cl");
    const script = '"$0" "$1" split 64 1 1 2 -DMODE=1; "$0" "$1" split 64 1 1 3 -DMODE=2';
    const trace = recorded("namesakes", "record", "--", "sh", "-c", script, program("lines"), file);
    const [url, second] = [await open(trace), reportOf(trace).kernels.find(({ count }) => count === 3)];
    const follow = async (view: string) => {
      await page.goto(`${url}#kernels?kernel=split&build=${second?.build}`);
      await page.locator(".headline").getByRole("link", { name: view }).click();
    };
    await follow("Calls");
    await page.getByLabel("Function").fill("NDRange");
    await shows(page.locator(".toolbar"), "3 rows");
    await follow("Timeline");
    await region(page, "Command").getByRole("link").click();
    await shows(page.locator("h1"), "MODE=2");
    await page.goto(`${url}#timeline?start=0&end=${reportOf(trace).wall_figures.total_ns.value}`);
    await shows(region(page, "Range"), "MODE=1", "MODE=2");
  });
}

browse("the kernels' order goes from view to view, and outlasts a reload", async (page) => {
  const names = reportOf(demo())
    .kernels.map(({ name }) => name)
    .sort();
  await page.goto(`${await serve(demo())}#kernels`);
  await page.getByRole("button", { name: "Kernel", exact: true }).click();
  await go(page, "Source");
  const isSorted = new RegExp(names.join(" .*"));
  await shows(page.locator(".kernel-list"), isSorted);
  await page.locator(".kernel-list a").last().click();
  await page.reload();
  await go(page, "Kernels");
  await shows(region(page, "Kernels"), isSorted);
  await shows(region(page, "Kernels").locator("[aria-current=true]"), names.at(-1) ?? "");
});
