// The whole run, the host above the devices, with a frame around what is in view.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Catalog } from "../data/generated";
import { isSlice, isTroubled } from "../data/slices";
import { useSize } from "../parts/hooks";
import { Brush } from "./brush";
import { drag } from "./drag";
import { length, ordered, type Times } from "./times";
import { useTrackRows } from "./track-rows";

/** How many tracks are drawn, of those with most events. */
const TRACKS_SHOWN = 32;

export function Minimap({ catalog, view, show }: { catalog: Catalog; view: Times; show: (times: Times) => void }) {
  const [element, { width, height }] = useSize();
  const canvas = useRef<HTMLCanvasElement>(null);
  const end = Math.max(catalog.end_ns, 1);
  const busiest = [...catalog.tracks.entries()]
    .filter(([, { kind }]) => kind === "thread" || kind === "queue")
    .sort(([, a], [, b]) => b.spans - a.spans);
  const { rows } = useTrackRows(
    busiest.slice(0, TRACKS_SHOWN).map(([index]) => index),
    { from: 0, to: end },
    width / 2,
  );

  useLayoutEffect(() => {
    const brush = Brush.on(canvas.current, width, height);
    for (const [track, slices] of rows) {
      const top = catalog.tracks[track]?.kind === "thread" ? 5 : height / 2 + 1;
      for (const [start, stop, , , state, label] of slices.flat().filter(isSlice)) {
        const colour = isTroubled(state) ? "bad" : (catalog.labels[label]?.kind ?? "call");
        brush?.fill(
          colour,
          Math.floor((start / end) * width),
          top,
          Math.ceil(((stop - start) / end) * width) || 1,
          height / 2 - 6,
        );
      }
    }
  }, [rows, width, height, document.documentElement.dataset.theme]);

  const press = (down: PointerEvent) => {
    const [ns, at] = [(pixels: number) => (pixels / width) * end, down.offsetX];
    const shifted = (by: number) => show({ from: view.from + by, to: view.to + by });
    const isOnFrame = length(view) < end && Math.abs(ns(at) - (view.from + view.to) / 2) < length(view) / 2 + ns(4);
    drag(down, {
      move: (dx) => (isOnFrame ? shifted(ns(dx)) : show(ordered(ns(at), ns(at + dx)))),
      click: () => shifted(ns(at) - (view.from + view.to) / 2),
    });
  };
  return (
    <div ref={element} class="minimap">
      <canvas ref={canvas} aria-label="Minimap" onPointerDown={press} />
      <div class="window" style={{ left: `${(view.from / end) * 100}%`, width: `${(length(view) / end) * 100}%` }} />
    </div>
  );
}
