// Traces that were recorded on an NVIDIA H200.

import assert from "node:assert/strict";
import * as format from "../src/format";
import { browse, clscope, go, origins, region, reportOf, shows, stored } from "./support";

for (const [origin, open] of Object.entries(origins)) {
  browse(`a GPU's kernel has its counters, occupancy and roofline, ${origin}`, async (page) => {
    await page.goto(`${await open(stored("gpu_lines.clscope"))}#kernels`);
    await shows(region(page, "Counters"), "DRAM read 15.4 kB measured on a replay", "Achieved occupancy 58.9%");
    await shows(region(page, "Roofline"), "bound by", /~\d+% of peak/, "4.14 TB/s");
    await shows(region(page, "Occupancy"), "100% in theory", "12 registers");
    assert((await page.getByLabel("Occupancy by group size").locator("circle").count()) > 4);
  });

  browse(`a GPU's lines have their savings, stall reasons, machine code and PTX, ${origin}`, async (page) => {
    await page.goto(`${await open(stored("gpu_lines.clscope"))}#source?line=4`);
    await shows(page.locator(".toolbar"), "Sampled by the GPU on a replay of dispatch 8: 611,347 samples");
    await shows(region(page, "Savings"), "60.0%", "20.8%");
    await shows(page.getByRole("complementary", { name: "Line" }), "6% of its cost: waiting for the previous result");
    await shows(page.getByRole("table", { name: "Machine code" }), "for sm_90a", "FFMA");
    await page.getByRole("button", { name: "PTX" }).click();
    await shows(page.getByRole("table", { name: "PTX" }), "11.0% 4 fma.rn.f32 %f29");
  });

  browse(`OpenMM's time is divided as on the command line, ${origin}`, async (page) => {
    const trace = stored("openmm.clscope");
    await page.goto(await open(trace));
    const text =
      clscope("report", trace)
        .stdout.split(/Where the time went.*/)[1]
        ?.split("\n\n")[0] ?? "";
    const parts = [...text.matchAll(/^ +([a-z ]+?) {2,}(~?[\d.]+ \S+) +(~?[\d.]+%)/gm)];
    assert(parts.length >= 5, text);
    await shows(region(page, "Where the time went"), ...parts.map(([, ...words]) => words.join(" ")));
    await page.getByRole("link", { name: "Show a typical one" }).click();
    await shows(region(page, "Range"), "computeNonbonded [no INCLUDE_ENERGY] 1 ");
    await go(page, "Kernels");
    const [hottest] = reportOf(trace).kernels;
    await shows(region(page, "Kernels"), `${hottest?.name}`, format.time(hottest?.figures.total_ns.value));
  });
}
