import assert from "node:assert/strict";
import * as format from "../src/format";
import { browse, demo, go, program, recorded, region, reportOf, scenario, serve, shows } from "./support";

browse("the overview has the report's figures, and advice leads to its evidence", async (page) => {
  const { wall_figures: wall, advice } = reportOf(demo());
  await page.goto(await serve(demo()));
  await shows(
    page.locator("main"),
    "2,016 dispatches",
    `Wall time ${format.time(wall.total_ns.value)}`,
    "exit status 0",
  );
  await shows(region(page, "Where the time went"), `kernels ${format.time(wall.kernels_ns.value)}`);

  const finding = advice.slice(0, 5).find(({ place }) => place.call && !place.kernel);
  assert(finding?.place.call);
  await region(page, "Advice").getByRole("article").filter({ hasText: finding.rule }).getByRole("link").first().click();
  await shows(region(page, "Call"), finding.place.call, format.moment(finding.place.first_ns));
});

browse("under --time-every, totals are marked as estimates and medians as sampled", async (page) => {
  const trace = recorded("every-eighth", "record", "--time-every", "8", "--", program("launches"), "400");
  const { total_ns, median_ns } = reportOf(trace).kernels[0]?.figures ?? assert.fail();
  assert(total_ns.basis === "estimated");
  const total = `~${format.time(total_ns.value)} ±${format.share(total_ns.error)}`;
  await page.goto(await serve(trace));
  await shows(page.locator("main"), `Kernel time ${total}`, "Devices busy ~");
  await shows(region(page, "Where the time went"), "kernels ~");
  assert.equal(await region(page, "Critical path").count(), 0);
  await go(page, "Kernels");
  await shows(region(page, "Kernels"), total);
  await shows(page.getByTitle("Measured on a sample").nth(1), format.time(median_ns.value));
});

browse("an unknown figure is a dash that gives its reason", async (page) => {
  await page.goto(await serve(recorded("aborted", "record", "--", program("launches"), "3", "read", "abort")));
  await shows(page.getByTitle("Unknown. The program was cut short"), "–");
});

browse("a problem leads to the calls that failed", async (page) => {
  await page.goto(await serve(scenario("mistakes", "misspelt_kernel")));
  await page.getByRole("link", { name: "See the calls" }).click();
  await shows(page.locator("tbody"), "clCreateKernel", "CL_INVALID_KERNEL_NAME");
  assert.equal(await page.locator("tbody tr").count(), 1);
});

browse("each view of an empty trace says why it is empty", async (page) => {
  await page.goto(await serve(recorded("empty", "record", "--", "true")));
  const reasons = {
    Timeline: "No OpenCL call was recorded. clscope doctor",
    Kernels: "No kernel was launched",
    Source: "No kernel was launched",
    Hotspots: "no timed command with a stack",
    Memory: "The program created no memory objects.",
    Calls: "No call matches.",
    Compare: "clscope view NEW --against OLD",
    Overview: "0 dispatches",
  };
  for (const [view, reason] of Object.entries(reasons)) {
    await go(page, view);
    await shows(page.locator("main"), reason);
  }
});

browse("keys change the view and the theme", async (page) => {
  await page.goto(await serve(demo()));
  await shows(page.locator("main"), "Wall time");
  await page.keyboard.press("6");
  await shows(page.locator("main"), "Allocated in all");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(246, 247, 249)");
  await page.keyboard.press("t");
  assert.equal(await background(), "rgb(15, 18, 24)");
  await page.reload();
  await shows(page.locator("main"), "Allocated in all");
  assert.equal(await background(), "rgb(15, 18, 24)");
});
