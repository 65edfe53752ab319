// Each colour is a variable in `style/theme.css`.

import type { Label } from "../data/generated";

const OF_PARTS: Record<string, string> = {
  kernels: "kernel",
  transfers: "transfer",
  builds: "build",
  compiler: "build",
  calls: "enqueue",
  runtime: "enqueue",
  setup: "call",
  allocation: "memory",
  program: "transfer",
  latency: "command",
  waiting: "wait",
  polling: "wait",
  recording: "range",
};

/** The colour for a part of the wall time, of the critical path or of the CPU time. */
export const colourOfPart = (part: string) => OF_PARTS[part] ?? "idle";

const OF_ITERATIONS: Record<string, string> = { "warm-up": "build", "slow iteration": "wait" };
const KERNEL_SHADES = ["kernel", "kernel-2", "kernel-3"];

/** Kernels take turns at a few shades, so that neighbours can be told apart. */
export function coloursOfLabels(labels: Label[]): string[] {
  let kernels = 0;
  return labels.map(({ kind, name }) => {
    if (kind === "iteration") return OF_ITERATIONS[name] ?? "range";
    return (kind === "kernel" && KERNEL_SHADES[kernels++ % KERNEL_SHADES.length]) || kind;
  });
}
