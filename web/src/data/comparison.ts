// What `clscope diff --json` prints, as far as the page uses it.

import type { Problem } from "./report";

export interface Change {
  old: number | null;
  new: number | null;
  change: number | null;
  noise: number | null;
  verdict: "worse" | "better" | "same" | "added" | "removed" | "unknown";
}

export interface Figure extends Change {
  name: string;
  unit: "ns" | "bytes" | "count";
}

export interface Row extends Record<"old" | "new", { count: number; total_ns: number | null } | null> {
  name: string;
  typical_ns: Change;
  remarks: string[];
}

export interface LineRow extends Record<"old" | "new", { line: number; text: string } | null> {
  kernel: string;
  time_ns: Change;
  estimated: boolean;
}

export interface Comparison extends Record<"old" | "new", { name: string; problems: Problem[] }> {
  totals: Figure[];
  kernels: Row[];
  transfers: Row[];
  calls: Row[];
  memory: Figure[];
  lines: LineRow[];
  notes: string[];
}
