// All that one picture of the timeline is made from, and what lies at a point of it.

import type { Catalog, Inspection, PathSegments } from "../data/generated";
import { readable } from "../data/kernels";
import { isSlice, type Level, type Slice, type TrackRow } from "../data/slices";
import { type Band, ROW, rowTop } from "./bands";
import { length, type Times } from "./times";

export interface Scene {
  catalog: Catalog;
  /** A colour for each label. */
  colours: string[];
  bands: Band[];
  view: Times;
  width: number;
  height: number;
  scroll: number;
  /** Each track's rows. They may be from an earlier view. */
  rows: Map<number, TrackRow[]>;
  call: number | null;
  inspection: Inspection | null | undefined;
  range: Times | null;
  /** While there is a search, whatever it does not match is faded. */
  matches: ((slice: Slice) => boolean) | undefined;
  criticalPath: PathSegments | undefined;
  /** When the commands on it end. */
  pathEnds: Set<number>;
}

export const xOf = ({ view, width }: Scene, ns: number) => ((ns - view.from) / length(view)) * width;
export const nsOf = ({ view, width }: Scene, x: number) => view.from + (x / width) * length(view);

export const isVisible = ({ scroll, height }: Pick<Scene, "scroll" | "height">, band: Band) =>
  band.top < scroll + height && band.top + band.height > scroll;

/** How near a click must be, in pixels: slivers would otherwise be hard to hit. */
const REACH = 4;

export type Hit =
  { slice: Slice; track: number } | { level: Level; track: number } | { segment: PathSegments["legs"][number] };

export function hit(scene: Scene, x: number, canvasY: number): Hit | undefined {
  const y = canvasY + scene.scroll;
  const band = scene.bands.find(({ top, height }) => top <= y && y < top + height);
  if (band?.shows === undefined) return;
  if (band.shows === "path") {
    const segment = scene.criticalPath?.legs.find(({ end_ns }) => xOf(scene, end_ns) > x);
    return segment && { segment };
  }
  const rows = scene.rows.get(band.shows) ?? [];
  const row = rows[Math.min(Math.max(Math.floor((y - rowTop(band, 0)) / ROW), 0), rows.length - 1)] ?? [];
  const distance = ([start, end]: Slice | Level) => Math.max(xOf(scene, start) - x, x - xOf(scene, end), 0);
  const [nearest] = row.filter((item) => distance(item) <= REACH).sort((a, b) => distance(a) - distance(b));
  return nearest && (isSlice(nearest) ? { slice: nearest, track: band.shows } : { level: nearest, track: band.shows });
}

/** The name of a slice's event, or of its longest. An iteration has its number in place of a call's. */
export function nameOf(catalog: Catalog, [, , , , , label, call]: Slice): string {
  const { name = "", kind } = catalog.labels[label] ?? {};
  return kind === "iteration" ? `${name} ${call}` : readable(name);
}
