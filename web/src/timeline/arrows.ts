// Arrows from the selected call to its command, and to either from the commands in its wait list.

import type { Anchor, Track } from "../data/generated";
import { isSlice } from "../data/slices";
import { ROW, rowTop } from "./bands";
import type { Brush } from "./brush";
import { type Scene, xOf } from "./scene";

const HEAD = 6;

interface Point {
  x: number;
  y: number;
}

export function paintArrows(brush: Brush, scene: Scene) {
  if (!scene.inspection) return;
  const { call, process, record, command, waits_for } = scene.inspection;
  const onQueue = ({ queue, call }: Anchor, ns: number) =>
    locate(scene, (track) => track.kind === "queue" && track.queue === queue, call, ns);
  const onThread = (ns: number) =>
    locate(
      scene,
      (track) => track.kind === "thread" && track.process === process && track.thread === record.thread,
      call,
      ns,
    );

  const target = command ? onQueue(command, command.start_ns) : onThread(record.end_ns ?? record.start_ns);
  if (command) arrow(brush, onThread(record.start_ns), target, []);
  for (const awaited of waits_for) arrow(brush, onQueue(awaited, awaited.end_ns), target, [4, 3]);
}

/** An end that is out of sight is taken to be in its track's first row, just past the edge. */
function locate(scene: Scene, isTrack: (track: Track) => boolean, call: number, ns: number): Point | undefined {
  const track = scene.catalog.tracks.findIndex(isTrack);
  const band = scene.bands.find(({ shows }) => shows === track);
  const row = scene.rows.get(track)?.findIndex((row) => row.some((item) => isSlice(item) && item[6] === call));
  const x = Math.min(Math.max(xOf(scene, ns), -200), scene.width + 200);
  return band && { x, y: rowTop(band, Math.max(row ?? 0, 0)) + ROW / 2 };
}

/** An arrow meets each bar at its upper or lower edge, and arches along a single row. */
function arrow(brush: Brush, from: Point | undefined, to: Point | undefined, dashes: number[]) {
  if (!from || !to) return;
  const [leaving, arriving] = [to.y > from.y ? 1 : -1, to.y < from.y ? -1 : 1];
  const [tail, tip] = [from.y + (leaving * ROW) / 2, to.y - (arriving * ROW) / 2];
  const [neck, bend] = [tip - arriving * HEAD, Math.max(Math.abs(tip - tail) / 2, 10)];
  const curve = `M${from.x} ${tail}C${from.x} ${tail + leaving * bend} ${to.x} ${neck - arriving * bend} ${to.x} ${neck}`;
  brush.stroke("text", curve, 1.25, dashes);
  brush.shape("text", `M${to.x} ${tip}L${to.x - 4} ${neck}h8z`);
}
