// The timeline's horizontal bands: a heading, the critical path, or a track with its rows.

import type { Catalog, Track } from "../data/generated";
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
  const groupOf = (track?: Track) => (track?.kind === "counter" ? "counters" : track?.process);
  for (const [index, track] of tracks.entries()) {
    if (groupOf(track) !== groupOf(tracks[index - 1])) {
      const process = track.kind === "counter" ? undefined : processes[track.process];
      const title = process ? format.fileName(process.command[0] ?? "process") : "Counters";
      const rank = typeof process?.rank === "number" ? `rank ${process.rank} · ` : "";
      add({ height: HEADING, title, note: process ? `${rank}pid ${process.pid}` : "" });
    }
    add({ height: track.kind === "counter" ? COUNTER : rows(track.lanes), shows: index, ...names(track) });
  }
  return bands;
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
    case "counter":
      return { title: track.name, note: `peak ${format.byUnit[track.unit](track.peak)}` };
  }
}

export function bottom(bands: Band[]): number {
  const last = bands.at(-1);
  return last ? last.top + last.height : RULER;
}

export const rowTop = (band: Band, row: number) => band.top + PADDING + row * ROW;
