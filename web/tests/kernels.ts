import assert from "node:assert/strict";
import { resolve } from "node:path";
import type { Summary } from "../src/data/generated";
import type { Kernel } from "../src/data/kernels";
import * as format from "../src/format";
import { alter, browse, demo, origins, program, recorded, region, reportOf, serve, shows } from "./support";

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

const estimated = (value: number) => ({ basis: "estimated", error: null, value }) as const;

const ON_A_GPU: Partial<Kernel> = {
  counters: {
    dram_read_bytes: 64e6,
    dram_bytes_per_second: 2.1e12,
    l2_hit_rate: 0.42,
    cycles: 51_000,
    page_faults: null,
  },
  counter_reasons: { page_faults: "Only CPUs count these." },
  counter_sources: {
    dram_read_bytes: "replay",
    dram_bytes_per_second: "replay",
    l2_hit_rate: "replay",
    cycles: "live",
  },
  roofline: {
    bound: "memory",
    peak_operations_per_second: 60e12,
    peak_bytes_per_second: 3e12,
    figures: {
      operations_per_byte: estimated(0.5),
      operations_per_second: estimated(1.05e12),
      bytes_per_second: estimated(2.1e12),
      compute_share: estimated(0.0175),
      memory_share: estimated(0.7),
    },
  },
  resources: {
    group_size: 32,
    occupancy: 0.5,
    at_most: 0.5,
    limited_by: "group-size",
    vector_registers: 32,
    local_bytes: 0,
    spill_bytes: 0,
    scalar_registers: null,
    private_bytes: null,
    wave_size: null,
    other_group_sizes: [64, 256, 768, 1024].map((group_size) => ({
      occupancy: null,
      group_size,
      at_most: group_size === 768 ? 0.75 : 1,
    })),
    reasons: [],
  },
};

browse("counters, occupancy and the roofline are shown where a kernel has them", async (page) => {
  await alter<Summary>(page, "summary", ({ report }) => Object.assign(report.kernels[0] ?? {}, ON_A_GPU));
  await page.goto(`${await serve(demo())}#kernels`);
  await shows(
    region(page, "Counters"),
    "DRAM read 64.0 MB measured on a replay",
    "L2 hit rate 42.0%",
    "Page faults: unknown. Only CPUs count these.",
  );
  await shows(region(page, "Roofline"), "bound by memory", "~70% of peak bandwidth", "3.00 TB/s");
  await shows(region(page, "Occupancy"), "50% in theory · limited by group size · 32 registers");
  assert.equal(await page.getByLabel("Occupancy by group size").locator("circle").count(), 5);
  await region(page, "Counters").scrollIntoViewIfNeeded();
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
  });
}
