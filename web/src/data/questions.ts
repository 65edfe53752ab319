// All that the page can ask, with the answers. `src/view/questions.rs` is the other end.

import type { Comparison } from "./comparison";
import type { Profile } from "./profile";
import type { KernelId, MemoryListing, Report, Site, Unit } from "./report";

export type Track = { lanes: number; spans: number; displaced: number } & (
  | { kind: "thread" | "ranges"; process: number; thread: number }
  | { kind: "queue"; process: number; queue: number; number: number; device: string; out_of_order: boolean }
  | { kind: "counter"; name: string; unit: Unit; peak: number }
);

export interface Label extends KernelId {
  kind: "call" | "enqueue" | "wait" | "build" | "kernel" | "transfer" | "command" | "range";
}

export interface Catalog {
  end_ns: number;
  processes: { rank: number | null; pid: number; command: string[] }[];
  tracks: Track[];
  labels: Label[];
}

export interface Summary {
  name: string;
  report: Report;
  catalog: Catalog;
  /** Of the parts of the critical path. */
  meanings: Record<string, string>;
}

export const STATES = ["done", "not timed", "unfinished", "failed"] as const;
export const isTroubled = (state: number) => state >= STATES.indexOf("unfinished");

/** One event, or all that begin in a pixel. The label and the call are the longest one's, and the state the worst. */
export type Slice = [
  start: number,
  end: number,
  count: number,
  busy: number,
  state: number,
  label: number,
  call: number,
];
export type Level = [start: number, end: number, value: number];
export type Lane = (Slice | Level)[];
export const isSlice = (item: Slice | Level): item is Slice => item.length > 3;

export interface CallRecord {
  process: number;
  thread: number;
  name: string;
  start_ns: number;
  end_ns: number | null;
  result: number | null;
  error: string | null;
  returned?: unknown;
  args: Record<string, unknown>;
  kernel?: string;
  site?: Site;
  command?: {
    device: string;
    queue: number;
    bytes: number | null;
    status: string;
    error: string | null;
  } & Record<"queued_ns" | "submit_ns" | "start_ns" | "end_ns", number | null>;
}

export interface Anchor {
  call: number;
  name: string;
  queue: number;
  start_ns: number;
  end_ns: number;
}

export interface Inspection {
  call: number;
  process: number;
  record: CallRecord;
  command: Anchor | null;
  waits_for: Anchor[];
}

export interface Durations {
  min_ns: number;
  max_ns: number;
  histogram: number[];
  moments: { count: number; min_ns: number; max_ns: number; start_ns: number; call: number }[];
}

export interface Route {
  legs: { start_ns: number; end_ns: number; part: string }[];
  complete: boolean;
}

export interface Source {
  build: string;
  files: [name: string | null, text: string][];
}

export interface Found {
  track: number;
  start_ns: number;
  end_ns: number;
  call: number;
}

export interface RangeRow {
  label: number;
  count: number;
  total_ns: number;
}

type Times = { from_ns: number; to_ns: number };

interface Exchanges {
  summary: [object, Summary];
  profile: [object, Profile];
  source: [{ build: string }, Source | null];
  slices: [Times & { tracks: number[]; pixel_ns: number }, Lane[][]];
  range: [Times, RangeRow[]];
  find: [{ labels: number[]; troubled: boolean; past: [number, number] | null; backwards: boolean }, Found | null];
  durations: [{ label: number }, Durations];
  call: [{ call: number }, Inspection | null];
  calls: [
    { name: string; kernel: string | null; failed: boolean; from_ns: number; to_ns: number | null; page: number },
    { rows: { call: number; record: CallRecord }[]; more: boolean },
  ];
  memory: [{ at_ns: number | null; until_ns: number | null }, MemoryListing];
  comparison: [object, Comparison | null];
  route: [{ from_ns: number }, Route];
}

export type Topic = keyof Exchanges;
export type Question<T extends Topic> = Exchanges[T][0];
export type Answer<T extends Topic> = Exchanges[T][1];

export interface Backend {
  ask<T extends Topic>(topic: T, question: Question<T>, signal?: AbortSignal): Promise<Answer<T>>;
  /** A sentence for each kind of detail that it lacks. */
  omissions: string[];
}
