// The parts of `clscope report --json` and `clscope memory --json` that are shown. Unknown values are null.

export interface Problem {
  code: string;
  severity: "error" | "warning" | "note";
  message: string;
  evidence: string[];
  fix: string;
}

export interface Site {
  file: string | null;
  line: number | null;
  function: string | null;
  module: string;
}

export interface Place {
  call: string | null;
  first_ns: number | null;
  site: Site | null;
  kernel: string | null;
  build: string | null;
  device: string | null;
  file: string | null;
  line: number | null;
}

export type Unit = "count" | "ns" | "bytes" | "share" | "ratio" | "bytes_per_second";

export interface Finding {
  rule: string;
  message: string;
  saving_ns: number | null;
  evidence: ({ what: string } & Partial<Record<Unit, number>>)[];
  place: Place;
  fix: string;
}

export interface KernelId {
  name: string;
  build: string | null;
  device: string | null;
}

export interface Roofline {
  bound: "memory" | "compute" | "latency" | "launch";
  operations_per_byte: number | null;
  operations_per_second: number | null;
  bytes_per_second: number | null;
  peak_operations_per_second: number | null;
  peak_bytes_per_second: number | null;
  compute_share: number | null;
  memory_share: number | null;
}

export interface Occupancy {
  group_size: number | null;
  occupancy: number | null;
  at_most: number | null;
  limited_by: string | null;
  vector_registers: number | null;
  local_bytes: number | null;
  spill_bytes: number | null;
  other_group_sizes: { group_size: number; at_most: number }[];
  reasons: string[];
}

export interface Kernel extends KernelId {
  count: number;
  untimed: number;
  estimated: boolean;
  error_ns: number | null;
  total_ns: number | null;
  share: number | null;
  min_ns: number | null;
  median_ns: number | null;
  p95_ns: number | null;
  max_ns: number | null;
  sizes: { global: number[]; local: number[] | null; count: number }[];
  occupancy: number | null;
  resources: Occupancy;
  counters: Record<string, number | null>;
  counter_reasons?: Record<string, string>;
  counter_sources?: Record<string, string>;
  roofline?: Roofline | null;
}

export interface Transfer {
  kind: string;
  count: number;
  bytes: number | null;
  total_ns: number | null;
  bytes_per_second: number | null;
}

export interface Leak {
  kind: string;
  count: number;
  bytes: number | null;
  places: Place[];
}

export interface Memory {
  peak_bytes: number | null;
  peak_ns: number | null;
  leaked_bytes: number | null;
  leaks: Leak[] | null;
  allocations: number;
  allocated_bytes: number;
  reasons: string[];
}

export interface MemoryObject {
  process: number;
  name: string;
  kind: string;
  bytes: number | null;
  parent: string | null;
  flags: string | null;
  creator: Place;
  created_ns: number;
  released_ns: number | null;
  leaked: boolean | null;
  uses: number | null;
  kernels: string[];
}

export interface MemoryListing extends Memory {
  end_ns: number;
  curve: { ns: number; live_bytes: number; peak_bytes: number }[];
  selected: number;
  selected_bytes: number | null;
  change: { added_bytes: number; removed_bytes: number } | null;
  objects: MemoryObject[];
}

export interface Report {
  run: {
    command: string[];
    exit_code: number | null;
    killed_by: string | null;
    processes: number;
    host: string;
    imported: { has_calls: boolean; has_timeline: boolean } | null;
  };
  totals: Record<"calls" | "commands" | "dispatches" | "kernel_ns" | "busy_ns" | "untimed", number> & {
    estimated: boolean;
  };
  wall: Record<`${"total" | "kernels" | "transfers" | "builds" | "waiting" | "idle" | "paused"}_ns`, number>;
  devices: { label: string; commands: number }[];
  kernels: Kernel[];
  transfers: Transfer[];
  calls: { name: string; count: number; errors: number; total_ns: number | null }[];
  failed_calls: { name: string; error: string }[];
  memory: Memory;
  critical_path: { parts: Record<string, number> };
  advice: Finding[];
  problems: Problem[];
}

export const isSameKernel = (a: KernelId, b: KernelId) =>
  a.name === b.name && a.build === b.build && a.device === b.device;
