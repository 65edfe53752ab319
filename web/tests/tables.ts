import assert from "node:assert/strict";
import type { Comparison } from "../src/data/generated";
import * as format from "../src/format";
import { browse, clscope, demo, eventually, go, origins, region, reportOf, scenario, serve, shows } from "./support";

for (const [origin, open] of Object.entries(origins)) {
  browse(`memory has its leaks, a moment's objects and a difference, ${origin}`, async (page) => {
    const trace = scenario("lives", "buffers");
    const { peak_ns, objects } = JSON.parse(clscope("memory", trace, "--json").stdout);
    const url = await open(trace);
    await page.goto(`${url}#memory`);
    await shows(region(page, "Leaks"), "buffer", /lives\.c:\d+/);
    await shows(region(page, "All objects"), "5 objects", "leaked");
    await page.getByRole("link", { name: "Leaked" }).click();
    await shows(region(page, "All objects").locator("tbody tr").first(), "leaked");

    await page.getByRole("link", { name: "Peak" }).click();
    await shows(region(page, /^Live at/), "3 objects, 111 kB");
    await page.goto(`${url}#memory?at=${peak_ns}&until=${objects[0].released_ns}`);
    await shows(region(page, /^From/), "0 B added, 100 kB removed");
    await page.getByLabel("Live memory over time").click({ position: { x: 10, y: 50 } });
    await shows(region(page, "Live at 0 ns"), "There are none.");
  });

  browse(`calls are filtered and paged, ${origin}`, async (page) => {
    const listed = clscope("calls", demo(), "--json", "--name", "*NDRange*").stdout.trim().split("\n");
    const began = (index: number) => format.moment(JSON.parse(listed[index] ?? "").start_ns);
    await page.goto(`${await open(demo())}#calls`);
    await page.getByLabel("Function").fill("ndrange");
    const rows = page.locator("tbody tr");
    await shows(rows.first(), began(0), "clEnqueueNDRangeKernel");
    await page.getByRole("button", { name: "Next" }).click();
    await shows(rows.first(), began(100));

    await page.goto(page.url().replace("page=1", "page=20"));
    await eventually(async () => assert.equal(await rows.count(), 16));
    assert(await page.getByRole("button", { name: "Next" }).isDisabled());
    await rows.last().getByRole("link").click();
    await shows(region(page, "Call"), began(2015));
  });
}

browse("two traces are compared side by side", async (page) => {
  const old = scenario("paths", "across_queues");
  await page.goto(`${await serve(demo(), "--against", old)}#compare`);
  const walls = [old, demo()].map((trace) => format.time(reportOf(trace).wall_figures.total_ns.value));
  await shows(region(page, "Totals"), `Wall time ${walls.join(" ")}`, "Dispatches 2 2,016 ▲ 1.01k×");
  await shows(region(page, "Kernels"), /spin [\d.]+ \S+ – only in old/, "only in new");
  await shows(region(page, "Totals"), "Noise");
  await shows(region(page, "Transfers"), "Bytes", / → [\d.]+ MB/);
  const { calls }: Comparison = JSON.parse(clscope("diff", old, demo(), "--json").stdout);
  const rows = calls.slice(0, 10).map(({ name, typical_ns: each }) => [name, ...[each.old, each.new].map(format.time)]);
  await shows(region(page, "Calls"), ...rows.map((row) => row.join(" ")));
});

browse("a comparison names an iteration's figures as the command line does", async (page) => {
  const trace = scenario("awkward", "slow_step");
  const table = clscope("diff", trace, trace)
    .stdout.split("\n\n")
    .find((part) => part.startsWith("Iterations"));
  const rows =
    table
      ?.split("\n")
      .slice(2)
      .map((line) => line.trim().split(/ {2,}/).slice(0, 3).join(" ")) ?? [];
  assert.equal(rows.length, 5);
  await page.goto(`${await serve(trace, "--against", trace)}#compare`);
  await shows(region(page, "An iteration"), ...rows);
});

browse("Back finds the calls where they were left", async (page) => {
  await page.goto(`${await serve(demo())}#calls`);
  const row = page.locator("tbody tr").nth(80);
  await row.scrollIntoViewIfNeeded();
  const place = await row.boundingBox();
  await go(page, "Memory");
  await shows(page.locator("main"), "Allocated in all");
  await page.goBack();
  await eventually(async () => assert.deepEqual(await row.boundingBox(), place));
});
