// Where each track lies, from the top.

import type { Catalog, Track } from "../data/questions";
import * as format from "../format";

export const RULER = 26;
export const LANE = 22;
export const PADDING = 7;
const HEADING = 26;
const COUNTER = 58;

export interface Row {
  top: number;
  height: number;
  title: string;
  note: string;
  /** A track's index. Headings have none. */
  shows?: number | "path";
}

export function layOut({ tracks, processes }: Catalog, withPath: boolean): Row[] {
  const rows: Row[] = [];
  const add = (row: Omit<Row, "top">) => rows.push({ ...row, top: bottom(rows) });
  const lanes = (count: number) => count * LANE + 2 * PADDING;
  if (withPath) add({ height: lanes(1), title: "Critical path", note: "", shows: "path" });
  const groupOf = (track?: Track) => (track?.kind === "counter" ? "counters" : track?.process);
  for (const [index, track] of tracks.entries()) {
    if (groupOf(track) !== groupOf(tracks[index - 1])) {
      const process = track.kind === "counter" ? undefined : processes[track.process];
      const title = process ? format.fileName(process.command[0] ?? "process") : "Counters";
      const rank = typeof process?.rank === "number" ? `rank ${process.rank} · ` : "";
      add({ height: HEADING, title, note: process ? `${rank}pid ${process.pid}` : "" });
    }
    add({ height: track.kind === "counter" ? COUNTER : lanes(track.lanes), shows: index, ...names(track) });
  }
  return rows;
}

function names(track: Track): Pick<Row, "title" | "note"> {
  const displaced = track.displaced ? `${format.count(track.displaced)} drawn late for lack of lanes · ` : "";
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
    case "counter":
      return { title: track.name, note: `peak ${format.byUnit[track.unit](track.peak)}` };
  }
}

export function bottom(rows: Row[]): number {
  const last = rows.at(-1);
  return last ? last.top + last.height : RULER;
}

export const laneTop = (row: Row, lane: number) => row.top + PADDING + lane * LANE;
