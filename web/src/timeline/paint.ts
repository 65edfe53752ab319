// Draws a scene.

import { isSlice, isTroubled, type Slice, STATES, type TrackRow } from "../data/slices";
import * as format from "../format";
import { colourOfPart } from "../parts/colours";
import { multiples, roundStep } from "../parts/plot";
import { paintArrows } from "./arrows";
import { type Band, PADDING, ROW, RULER, rowTop } from "./bands";
import type { Brush } from "./brush";
import { isVisible, nameOf, type Scene, xOf } from "./scene";
import { length } from "./times";

const BAR = ROW - 2;
const TICK_SPACING = 110;

export function paint(brush: Brush, scene: Scene) {
  const step = Math.max(roundStep((length(scene.view) / scene.width) * TICK_SPACING), 1);
  const ticks = multiples(step, scene.view.from, scene.view.to);
  for (const ns of ticks) brush.fill("grid", Math.round(xOf(scene, ns)), 0, 1, scene.height);

  for (const [start, end] of scene.catalog.pauses.filter(
    ([start, end]) => end > scene.view.from && start < scene.view.to,
  )) {
    const [left, width] = extent(scene, start, end);
    brush.fill("soft", left, 0, width, scene.height, 0.15);
    if (width > 50) brush.write("soft", "paused", Math.max(left, 0) + 5, scene.height - ROW / 2);
  }

  brush.context.save();
  brush.context.translate(0, -scene.scroll);
  for (const band of scene.bands.filter((band) => isVisible(scene, band))) paintBand(brush, scene, band);
  paintArrows(brush, scene);
  brush.context.restore();

  brush.fill("surface", 0, 0, scene.width, RULER);
  brush.fill("border", 0, RULER - 1, scene.width, 1);
  for (const ns of ticks) {
    brush.fill("border", Math.round(xOf(scene, ns)), 6, 1, RULER - 6);
    brush.write("soft", tickText(ns, step, scene.view.to), xOf(scene, ns) + 5, RULER / 2);
  }
  if (scene.range) {
    const [left, width] = extent(scene, scene.range.from, scene.range.to);
    brush.fill("accent", left, 0, width, scene.height, 0.12);
    for (const x of [left, left + width - 1]) brush.fill("accent", x, 0, 1, scene.height);
  }
}

/** A tick's label, with as many digits as tell one tick from the next. */
function tickText(ns: number, step: number, last: number): string {
  const power = Math.min(Math.floor(Math.log10(last) / 3), 3);
  const decimals = Math.max(power * 3 - Math.floor(Math.log10(step) + 1e-9), 0);
  const digits = (ns / 1000 ** power).toFixed(decimals).replace(/(?<=\.(?:\d{3})+)(?=\d)/g, " ");
  return `${digits} ${["ns", "µs", "ms", "s"][power]}`;
}

/** The left edge and the width, on whole pixels. Far beyond the canvas, coordinates would lose their precision. */
function extent(scene: Scene, start: number, end: number): [number, number] {
  const x = (ns: number) => Math.round(Math.min(Math.max(xOf(scene, ns), -8), scene.width + 8));
  return [x(start), Math.max(x(end) - x(start), 1)];
}

function paintBand(brush: Brush, scene: Scene, band: Band) {
  if (band.shows === undefined) brush.fill("sunken", 0, band.top, scene.width, band.height);
  brush.fill("grid", 0, band.top + band.height - 1, scene.width, 1);
  if (band.shows === "path") paintCriticalPath(brush, scene, rowTop(band, 0));
  if (typeof band.shows !== "number") return;
  const track = scene.catalog.tracks[band.shows];
  for (const [index, row] of (scene.rows.get(band.shows) ?? []).entries()) {
    if (track?.kind === "counter") paintCounter(brush, scene, band, row, track.peak);
    else paintRow(brush, scene, rowTop(band, index), row.filter(isSlice));
    if (track?.kind === "queue") underlinePath(brush, scene, rowTop(band, index), row.filter(isSlice));
  }
}

/** Marks the commands that end a segment of the critical path. */
function underlinePath(brush: Brush, scene: Scene, top: number, slices: Slice[]) {
  for (const [start, end] of slices.filter(([, end, count]) => count === 1 && scene.pathEnds.has(end))) {
    const [left, width] = extent(scene, start, end);
    brush.fill("accent", left, top + ROW - 1, width, 3);
  }
}

function paintBar(
  brush: Brush,
  colour: string,
  text: string,
  [left, width]: [number, number],
  top: number,
  opacity = 1,
) {
  brush.fill(colour, left, top + 1, width > 3 ? width - 1 : width, BAR, opacity);
  const start = Math.max(left, 0) + 5;
  if (width > 30)
    brush.write(opacity < 0.5 ? "soft" : "on-colour", text, start, top + ROW / 2 + 0.5, left + width - start - 4);
}

/** Where room is short, the prefix that most functions share is the first thing to go. */
const caption = (name: string, ns: number, width: number) =>
  width > 190 ? `${name}  ${format.time(ns)}` : name.replace(/^cl(Enqueue)?(?=[A-Z])/, "");

function paintRow(brush: Brush, scene: Scene, top: number, slices: Slice[]) {
  for (const slice of slices) {
    const [start, end, count, busy, state, label] = slice;
    const name =
      nameOf(scene.catalog, slice) + (count === 1 && STATES[state] === "unfinished" ? ", unfinished after" : "");
    const place = extent(scene, start, end);
    const density = count > 1 ? 0.6 + (0.4 * busy) / (end - start || 1) : 1;
    const text = count > 1 ? format.counted(count, "event") : caption(name, busy, place[1]);
    paintBar(
      brush,
      scene.colours[label] ?? "call",
      text,
      place,
      top,
      scene.matches?.(slice) === false ? (count > 1 ? 0.45 : 0.2) : density,
    );
  }
  // Markers are drawn last, so that no neighbour hides them. Each has a shape of its own as well as a colour.
  for (const [start, end, count, , state, label, call] of slices) {
    if (state === 0 && (call !== scene.call || scene.catalog.labels[label]?.kind === "iteration")) continue;
    const [left, width] = extent(scene, start, end);
    if (isTroubled(state))
      brush.stroke(
        "bad",
        `M${left} ${top + 1}h${width}v${BAR}h${-width}z`,
        2,
        STATES[state] === "failed" ? [] : [4, 2],
      );
    if (state > 0) brush.shape(isTroubled(state) ? "bad" : "soft", `M${left - 5} ${top - 5}h10l-5 8z`);
    if (call === scene.call && count === 1)
      brush.stroke("text", `M${left - 1} ${top}h${width + 1}v${ROW}h${-width - 1}z`, 2);
  }
}

function paintCounter(brush: Brush, scene: Scene, band: Band, row: TrackRow, peak: number) {
  const floor = band.top + band.height - 1;
  for (const [start, end, value] of row.filter(([, , value]) => value > 0)) {
    const [left, width] = extent(scene, start, end);
    const height = Math.max(Math.round((value / peak) * (band.height - PADDING)), 1);
    brush.fill("memory-fill", left, floor - height, width, height);
    brush.fill("memory", left, floor - height, width, 1.5);
  }
}

function paintCriticalPath(brush: Brush, scene: Scene, top: number) {
  let painted = -Infinity;
  for (const { start_ns, end_ns, part } of scene.criticalPath?.legs ?? []) {
    if (end_ns < scene.view.from || start_ns > scene.view.to) continue;
    const [left, width] = extent(scene, start_ns, end_ns);
    // Of the segments that share a pixel, the one that crosses its middle is drawn.
    if (Math.round(xOf(scene, end_ns)) === left && left < painted + 2) continue;
    paintBar(brush, colourOfPart(part), part, [left, width], top);
    painted = left + width;
  }
}
