// What a method found on a line besides its cost, in words.

import { weight } from "../data/figures";
import type { Line } from "../data/generated";
import * as format from "../format";

export interface Remark {
  brief: string;
  full: string;
}

/** Shares below this are noise. */
const NOTABLE = 0.05;
/** NVIDIA's reason for the time in which a line is simply executing. */
const NO_STALL = "selected";

const times = (count: number) => (count === 1 ? "once" : `${format.count(count)} times`);

/** A rare way is given by its count, since its share would round to none. */
function often(taken: number, not_taken: number): string {
  const isRare = (count: number) => count > 0 && count < (taken + not_taken) / 100;
  if (isRare(taken)) return `taken ${times(taken)}`;
  return isRare(not_taken) ? `not taken ${times(not_taken)}` : `taken ${format.percent(taken / (taken + not_taken))}`;
}

export function remarks({ share, hardware, branches = [], loops = [], accesses = [] }: Line): Remark[] {
  const all: Remark[] = [];
  const add = (brief: string, full: string) => all.push({ brief, full });
  const diverging = (divergence: number | null) => (divergence ? `, diverges ${format.percent(divergence)}` : "");

  for (const stall of weight(share) >= 0.005 ? (hardware?.stalls ?? []) : []) {
    if (stall.share < NOTABLE || stall.reason === NO_STALL) continue;
    add(
      `${format.percent(stall.share)} ${stall.meaning}`,
      `${format.percent(stall.share)} of its cost: ${stall.meaning} (${stall.reason}).`,
    );
  }
  if (hardware) {
    const { load_wait_share: wait, waits_for, sectors, ideal_sectors: ideal, active_lanes: lanes } = hardware;
    const places = waits_for.map(({ file, line }) => `${format.fileName(file)}:${line}`).join(", ");
    if (places) add(`waits for line ${waits_for[0]?.line}`, `It waits for the loads at ${places}.`);
    if (wait >= NOTABLE)
      add(
        `loads cost ${format.percent(wait)}`,
        `${format.percent(wait)} of the kernel is spent waiting for this line's loads.`,
      );
    if (sectors && ideal && sectors > ideal * 1.1) {
      add(
        `${(sectors / ideal).toFixed(1)}× sectors`,
        `It touches ${format.count(sectors)} sectors of memory where ${format.count(ideal)} would do.`,
      );
    }
    if (lanes !== null && lanes < 30)
      add(`${lanes.toFixed(0)} of 32 lanes`, `On average ${lanes.toFixed(1)} of a warp's 32 lanes are active.`);
  }
  for (const { taken, not_taken, divergence } of branches) {
    if (taken + not_taken === 0) continue;
    add(
      `${often(taken, not_taken)}${diverging(divergence)}`,
      `The branch was taken ${times(taken)} of ${format.count(taken + not_taken)}${diverging(divergence)}.`,
    );
  }
  for (const { mean_trips, max_trips, divergence } of loops) {
    if (mean_trips === null) continue;
    add(
      `${format.large(mean_trips)} trips${diverging(divergence)}`,
      `The loop makes ${format.large(mean_trips)} trips on average, and ${format.count(max_trips)} at most.`,
    );
  }
  for (const { text, writes, stride_bytes, line_use } of accesses) {
    const verb = writes ? "write" : "read";
    if (line_use === null) {
      add(`${verb}, not sampled`, `The addresses of the ${verb} of ${text} were not sampled.`);
      continue;
    }
    if (stride_bytes === 0) {
      add(
        `${verb}, same for neighbours`,
        `The ${verb} of ${text} has the same address for neighbouring work-items, as a rule.`,
      );
      continue;
    }
    const step = stride_bytes === null ? "no steady stride" : `a stride of ${stride_bytes} B`;
    add(
      `${verb}, ${stride_bytes === null ? step : `stride ${stride_bytes} B`}`,
      `The ${verb} of ${text} has ${step}, and uses ${format.percent(line_use)} of the cache lines that it fetches.`,
    );
  }
  return all;
}
