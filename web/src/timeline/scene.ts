// All that one picture of the timeline is made from, and what lies at a point of it.

import {
  type Catalog,
  type Inspection,
  isSlice,
  type Lane,
  type Level,
  type Route,
  type Slice,
} from "../data/questions";
import { LANE, laneTop, type Row } from "./rows";
import { length, type Times } from "./times";

export interface Scene {
  catalog: Catalog;
  /** By label. */
  colours: string[];
  rows: Row[];
  view: Times;
  width: number;
  height: number;
  scroll: number;
  /** By track. They may be from an earlier view. */
  lanes: Map<number, Lane[]>;
  call: number | null;
  inspection: Inspection | null | undefined;
  range: Times | null;
  /** While there is a search, whatever it does not match is faded. */
  matches: ((slice: Slice) => boolean) | undefined;
  route: Route | undefined;
}

export const xOf = ({ view, width }: Scene, ns: number) => ((ns - view.from) / length(view)) * width;
export const nsOf = ({ view, width }: Scene, x: number) => view.from + (x / width) * length(view);

export const isInSight = ({ scroll, height }: Pick<Scene, "scroll" | "height">, row: Row) =>
  row.top < scroll + height && row.top + row.height > scroll;

/** In pixels: slivers would otherwise be hard to hit. */
const REACH = 4;

export type Hit = { slice: Slice } | { level: Level; track: number } | { leg: Route["legs"][number] };

export function hit(scene: Scene, x: number, canvasY: number): Hit | undefined {
  const y = canvasY + scene.scroll;
  const row = scene.rows.find(({ top, height }) => top <= y && y < top + height);
  if (row?.shows === undefined) return;
  if (row.shows === "path") {
    const leg = scene.route?.legs.find(({ end_ns }) => xOf(scene, end_ns) > x);
    return leg && { leg };
  }
  const lanes = scene.lanes.get(row.shows) ?? [];
  const lane = lanes[Math.min(Math.max(Math.floor((y - laneTop(row, 0)) / LANE), 0), lanes.length - 1)] ?? [];
  const distance = ([start, end]: Slice | Level) => Math.max(xOf(scene, start) - x, x - xOf(scene, end), 0);
  const [nearest] = lane.filter((item) => distance(item) <= REACH).sort((a, b) => distance(a) - distance(b));
  return nearest && (isSlice(nearest) ? { slice: nearest } : { level: nearest, track: row.shows });
}
