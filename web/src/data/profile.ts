// What `--lines` stored, as in `clscope lines --json`.

import type { KernelId, Problem } from "./report";

export interface Line {
  file: string;
  line: number;
  text: string;
  share: number | null;
  cycles: number | null;
  samples: number;
  executions: number | null;
  hardware?: {
    stalls: { reason: string; meaning: string; share: number }[];
    load_wait_share: number;
    waits_for: { file: string; line: number }[];
    active_lanes: number | null;
    sectors: number | null;
    ideal_sectors: number | null;
  };
  branches?: { taken: number; not_taken: number; divergence: number | null }[];
  loops?: { mean_trips: number | null; max_trips: number; divergence: number | null }[];
  accesses?: { text: string; writes: boolean; stride_bytes: number | null; line_use: number | null }[];
}

export interface Instruction {
  symbol?: string;
  address: number;
  text: string;
  file: string | null;
  line: number | null;
  samples: number;
  share?: number;
}

export interface KernelLines extends KernelId {
  method: "cpu-samples" | "gpu-samples" | "counts" | null;
  estimated: boolean;
  dispatch: number | null;
  replay: { replay_ns: number; output_matches: boolean | null } | null;
  dispatches: number;
  samples: number;
  lines: Line[];
  unplaced: { symbol: string; share: number | null }[];
  instructions?: Instruction[];
  problems: Problem[];
}

export interface Hotspot {
  part: string;
  stack: string[];
  cpu_ns: number;
}

export interface Profile {
  kernels: KernelLines[];
  hotspots: Hotspot[];
  problems: Problem[];
}
