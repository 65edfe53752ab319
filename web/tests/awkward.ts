// Traces on which a view could state what is not so.

import { resolve } from "node:path";
import {
  browse,
  clscope,
  demo,
  go,
  origins,
  program,
  recorded,
  region,
  reportOf,
  scenario,
  serve,
  shows,
} from "./support";

for (const [origin, open] of Object.entries(origins)) {
  browse(`a hang lasts until the program's end, ${origin}`, async (page) => {
    const trace = scenario("awkward", "hang");
    const [url, end] = [await open(trace), reportOf(trace).wall_figures.total_ns.value ?? 0];
    await page.goto(`${url}#timeline?start=${end - 1e9}&end=${end - 5e8}`);
    await shows(page.getByLabel("Tracks"), "Unfinished");
    await shows(region(page, "Range"), "clFinish 1 500 ms 100.0%");
    await go(page, "Overview");
    await shows(region(page, "Where the time went"), "unfinished commands may have been running");
    await go(page, "Kernels");
    await shows(region(page, "Kernels"), "endless – – 1 – – – –");
    await page.goto(`${url}#calls?failed=1`);
    await shows(page.locator("tbody"), "its command did not finish endless", "did not return");
    await shows(page.locator(".toolbar"), "2 rows");
  });

  browse(`a 64-bit argument keeps every digit, ${origin}`, async (page) => {
    await page.goto(`${await open(scenario("awkward", "wide"))}#calls?name=SetKernelArg&kernel=wide`);
    await shows(page.locator("tbody"), "9007199254740993", "9007199254740995");
  });

  browse(`what a program never releases is live to its end, ${origin}`, async (page) => {
    const trace = scenario("awkward", "leaking");
    const [url, { end_ns }] = [await open(trace), JSON.parse(clscope("memory", trace, "--json").stdout)];
    await page.goto(`${url}#memory?at=${end_ns}&until=0`);
    await shows(region(page, /^From 0 ns/), "11 objects, 10.3 kB added, 0 B removed");
    await page.getByRole("link", { name: "Peak" }).click();
    await shows(
      region(page, /^Live at/),
      "11 objects, 10.3 kB",
      origin === "served" ? "leaked" : "the details of none",
    );
  });

  browse(`a slow iteration is a click away, ${origin}`, async (page) => {
    await page.goto(await open(scenario("awkward", "slow_step")));
    await shows(region(page, "Iterations"), "40 iterations", "the program's own code");
    await page.getByRole("link", { name: "iteration 25" }).click();
    await shows(page.getByLabel("Tracks"), "Iterations");
    await shows(region(page, "Range"), /Iteration 25: \d\d\d ms/, "clEnqueueReadBuffer, blocking");
  });

  browse(`device time has a flame graph, ${origin}`, async (page) => {
    await page.goto(`${await open(scenario("awkward", "slow_step"))}#hotspots`);
    await shows(region(page, "Device time"), /slow_step \(awkward\.c:\d+\)/, "clEnqueueReadBuffer");
  });

  browse(`a sampled trace says why it has no critical path, ${origin}`, async (page) => {
    const trace = recorded("every-eighth", "record", "--time-every", "8", "--", program("launches"), "400");
    await page.goto(`${await open(trace)}#timeline?path=0`);
    await shows(page.locator(".toolbar"), "There is no critical path.");
  });
}

browse("a launch has its own arguments by name, and its stack with the source", async (page) => {
  await page.goto(`${await serve(scenario("awkward", "wide"))}#timeline?search=is:kernel&at=0`);
  await shows(region(page, "The kernel's arguments"), "out mem#1 seed 9007199254740993");
  await shows(region(page, "Stack"), /wide \(awkward\.c:\d+\) launch\(1\);/);
  await page.keyboard.press("n");
  await shows(region(page, "The kernel's arguments"), "seed 9007199254740995");
});

browse("a kernel stays chosen between views, and an unknown one is not replaced", async (page) => {
  const [url, kernel] = [await serve(demo()), reportOf(demo()).kernels[1]?.name ?? ""];
  await page.goto(`${url}#kernels?kernel=${kernel}`);
  await go(page, "Source");
  await shows(page.locator(".kernel-list [aria-current=true]"), kernel);
  await page.goto(`${url}#kernels?kernel=absent`);
  await shows(page.locator("main"), "This trace has no launch of absent.");
});

browse("what tune found is beside its kernel", async (page) => {
  const kernel = [resolve("../tests/programs/known-split.cl"), "split", "256", "30", "10", "2"];
  const trace = recorded("tuned", "record", "--capture", "split", "--", program("lines"), ...kernel);
  await page.goto(`${await serve(trace)}#kernels`);
  await shows(region(page, "Tuning"), "has not been tuned");
  const { tried, dispatch } = JSON.parse(clscope("tune", trace, "--budget", "2", "--json").stdout);
  await shows(
    region(page, "Tuning"),
    new RegExp(`${tried} variants? of dispatch ${dispatch}`),
    /times as fast|Nothing was clearly faster/,
  );
});
