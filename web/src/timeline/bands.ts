// The timeline's horizontal bands: a heading, the critical path, or a track with its rows.

import type { Catalog, ProcessName, Track } from "../data/generated";
import * as format from "../format";

export const RULER = 26;
export const ROW = 22;
export const PADDING = 7;
const HEADING = 26;
const COUNTER = 58;

export interface Band {
  top: number;
  height: number;
  title: string;
  note: string;
  /** A track's index, or the critical path. A heading shows neither. */
  shows?: number | "path";
}

export function layOut({ tracks, processes }: Catalog, withPath: boolean): Band[] {
  const bands: Band[] = [];
  const add = (band: Omit<Band, "top">) => bands.push({ ...band, top: bottom(bands) });
  const rows = (count: number) => count * ROW + 2 * PADDING;
  if (withPath) add({ height: rows(1), title: "Critical path", note: "", shows: "path" });
  const all = [...tracks.entries()];
  // A thread's ranges lie just above it.
  const rank = (track: Track) => [
    track.kind === "iterations" ? -1 : "process" in track ? track.process : processes.length,
    track.kind === "queue" ? 1 : track.kind === "unfinished" ? 2 : 0,
    "thread" in track ? track.thread : 0,
  ];
  all.sort(
    ([, a], [, b]) =>
      rank(a)
        .map((part, index) => part - (rank(b)[index] ?? 0))
        .find(Boolean) ?? 0,
  );
  let group = -1;
  for (const [index, track] of all) {
    const [own = 0] = rank(track);
    if (own !== group) add({ height: HEADING, ...heading(processes[own]) });
    group = own;
    add({ height: track.kind === "counter" ? COUNTER : rows(track.lanes), shows: index, ...names(track) });
  }
  return bands;
}

function heading(process: ProcessName | undefined): Pick<Band, "title" | "note"> {
  if (!process) return { title: "Counters", note: "" };
  const [program = "process", ...words] = process.command;
  const rank = process.rank === null ? "" : `rank ${process.rank} · `;
  return { title: [format.fileName(program), ...words].join(" "), note: `${rank}pid ${process.pid}` };
}

function names(track: Track): Pick<Band, "title" | "note"> {
  const displaced = track.displaced ? `${format.count(track.displaced)} drawn late for lack of rows · ` : "";
  switch (track.kind) {
    case "ranges":
      return { title: "Ranges", note: `${displaced}thread ${track.thread}` };
    case "thread":
      return { title: `Thread ${track.thread}`, note: displaced + format.counted(track.spans, "call") };
    case "queue":
      return {
        title: `Queue ${track.number}${track.out_of_order ? ", out of order" : ""}`,
        note: displaced + track.device,
      };
    case "unfinished":
      return {
        title: "Unfinished",
        note: `${track.count > track.spans ? `the first ${track.spans} of ${format.count(track.count)}, ` : ""}since the enqueue`,
      };
    case "iterations":
      return { title: "Iterations", note: track.stride > 1 ? `${format.count(track.stride)} to a bar` : "" };
    case "counter":
      return { title: track.name, note: `peak ${format.byUnit[track.unit](track.peak)}` };
  }
}

export function bottom(bands: Band[]): number {
  const last = bands.at(-1);
  return last ? last.top + last.height : RULER;
}

export const rowTop = (band: Band, row: number) => band.top + PADDING + row * ROW;
