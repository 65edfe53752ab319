import assert from "node:assert/strict";
import { statSync } from "node:fs";
import * as format from "../src/format";
import { browse, demo, exported, program, recorded, region, reportOf, shows } from "./support";

browse("an exported page has the whole timeline, with no server", async (page) => {
  const { url, stderr } = exported(demo());
  assert.equal(stderr, "");
  await page.goto(`${url}#timeline?search=is:kernel&at=0`);
  await shows(region(page, "Command"), "Started");
  await page.keyboard.press("0");
  await page.keyboard.press("r");
  await shows(
    region(page, "Range"),
    ...reportOf(demo()).kernels.map(({ name, count }) => `${name} ${format.count(count)} `),
  );
  assert.equal(await page.getByRole("note").count(), 0);
});

browse("a large export keeps less detail, and says so", async (page) => {
  const trace = recorded("long", "record", "--", program("workload", "../benches"), "calls", "300000");
  const { url, stderr } = exported(trace);
  assert.match(stderr, /more than 200,000 events/);
  assert(statSync(`${trace}.html`).size < 30e6);
  await page.goto(`${url}#timeline?call=250000`);
  await shows(
    page.getByRole("note"),
    "are merged",
    `Only the first 20,000 of ${format.count(reportOf(trace).totals.figures.calls.value)} calls`,
  );
  await shows(page.locator("main"), "This file does not keep that call's arguments.");
});
