// The tracks' names, the canvas beside them, and what the pointer does there.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { STATES } from "../data/slices";
import * as format from "../format";
import { Failure } from "../parts/blocks";
import { coloursOfLabels } from "../parts/colours";
import { useKeys, useSize } from "../parts/hooks";
import { type Band, ROW, RULER } from "./bands";
import { Brush } from "./brush";
import { drag } from "./drag";
import { paint } from "./paint";
import { type Hit, hit, isVisible, nameOf, nsOf, type Scene } from "./scene";
import { ordered, panned, type Times, zoomed } from "./times";
import { useTrackRows } from "./track-rows";

/** The width of the tracks' names, as in `style/timeline.css`. */
const NAMES_WIDTH = 200;

type Props = Omit<Scene, "colours" | "width" | "height" | "scroll" | "rows" | "pathEnds"> & {
  /** A track to scroll to. */
  sought: { track: number } | undefined;
  show: (view: Times) => void;
  onCall: (call: number | null, start?: number, brief?: string, track?: number) => void;
  /** A marked range has its track and its label; an iteration, its track and its number. */
  onRange: (range: Times, track?: number, label?: number) => void;
};

export function Stage({ sought, show, onCall, onRange, ...given }: Props) {
  const [scroller, size] = useSize();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [scroll, setScroll] = useState(0);
  const [pointer, setPointer] = useState<{ x: number; y: number }>();
  const [dragged, setDragged] = useState<Times>();
  const { bands, view } = given;
  const [width, height] = [Math.max(size.width - NAMES_WIDTH, 0), size.height];
  const visible = bands.flatMap((band) =>
    typeof band.shows === "number" && isVisible({ scroll, height }, band) ? [band.shows] : [],
  );
  const { rows, isStale, error } = useTrackRows(visible, view, width);
  const colours = useMemo(() => coloursOfLabels(given.catalog.labels), [given.catalog]);
  // A run can have thousands of threads, too many to go through at each move of the pointer.
  const names = useMemo(() => <Names bands={bands} />, [bands]);
  const pathEnds = useMemo(() => {
    const commands = given.criticalPath?.legs.filter(({ part }) => part === "kernels" || part === "transfers");
    return new Set(commands?.map(({ end_ns }) => end_ns));
  }, [given.criticalPath]);
  const scene: Scene = { ...given, colours, pathEnds, width, height, scroll, rows, range: dragged ?? given.range };

  useLayoutEffect(() => {
    const brush = Brush.on(canvas.current, width, height);
    if (brush && width > 0) paint(brush, scene);
  });
  useLayoutEffect(() => {
    const band = bands.find(({ shows }) => sought && shows === sought.track);
    if (band && height > 0 && !isVisible({ scroll: scroll + 2 * RULER, height: height - 3 * RULER }, band))
      scroller.current?.scrollTo(0, band.top - height / 2);
    // The panel takes height as it opens, and must not hide what it is about.
  }, [sought, height]);
  useKeys({
    ArrowUp: () => scroller.current?.scrollBy(0, -3 * ROW),
    ArrowDown: () => scroller.current?.scrollBy(0, 3 * ROW),
  });

  const wheel = (event: WheelEvent) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [dx, dy] = [event.deltaX * pixels, event.deltaY * pixels];
    if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) show(panned(view, (dx || dy) / width));
    else show(zoomed(view, Math.exp(dy / 300), event.offsetX / width));
  };
  const press = (down: PointerEvent) => {
    const { offsetX: x, offsetY: y } = down;
    const click = () => {
      const found = y < RULER ? undefined : hit(scene, x, y);
      if (!found || !("slice" in found)) return onCall(null);
      const [from, to, count, , , label, call] = found.slice;
      const kind = scene.catalog.labels[label]?.kind;
      if (kind !== "range" && kind !== "iteration") onCall(call, from, describe(scene, found), found.track);
      else if (count === 1) onRange({ from, to }, found.track, kind === "range" ? label : call);
      if (count > 1) show(zoomed({ from, to }, 8));
    };
    const range = (dx: number) => ordered(nsOf(scene, x), Math.max(nsOf(scene, x + dx), 0));
    const drop = (dx: number) => {
      setDragged(undefined);
      onRange(range(dx));
    };
    const pan = (dx: number, dy: number) => {
      show(panned(view, -dx / width));
      scroller.current?.scrollTo(0, scroll - dy);
    };
    drag(
      down,
      down.shiftKey || y < RULER ? { click, drop, move: (dx) => setDragged(range(dx)) } : { click, move: pan },
    );
  };

  const hovered = pointer && pointer.y >= RULER ? hit(scene, pointer.x, pointer.y) : undefined;
  return (
    <div class="stage" ref={scroller} onScroll={(event) => setScroll(event.currentTarget.scrollTop)}>
      {names}
      <div class="picture" style={{ height: `${height}px` }}>
        <canvas
          ref={canvas}
          aria-label="Timeline"
          aria-busy={isStale}
          class={hovered && "slice" in hovered ? "over" : ""}
          onWheel={wheel}
          onPointerDown={press}
          onPointerMove={({ offsetX: x, offsetY: y, buttons }) => setPointer(buttons ? undefined : { x, y })}
          onPointerLeave={() => setPointer(undefined)}
        />
        {pointer && hovered && (
          <div
            role="tooltip"
            style={{
              top: `${pointer.y + 16}px`,
              ...(pointer.x < width / 2 ? { left: `${pointer.x + 12}px` } : { right: `${width - pointer.x + 12}px` }),
            }}
          >
            {describe(scene, hovered)}
          </div>
        )}
        {error && <Failure message={error} />}
      </div>
    </div>
  );
}

const Names = ({ bands }: { bands: Band[] }) => (
  <ul class="names" aria-label="Tracks">
    {bands.map(({ top, height, title, note, shows }) => (
      <li
        key={top}
        class={shows === undefined ? "heading" : ""}
        style={{ height: `${height}px` }}
        title={`${title}\n${note}`}
      >
        <span>{title}</span>
        <small>{note}</small>
      </li>
    ))}
  </ul>
);

function describe({ catalog }: Scene, found: Hit): string {
  if ("segment" in found)
    return `${found.segment.part} · ${format.time(found.segment.end_ns - found.segment.start_ns)}`;
  if ("level" in found) {
    const track = catalog.tracks[found.track];
    return track?.kind === "counter" ? format.byUnit[track.unit](found.level[2]) : "";
  }
  const [, , count, busy, state] = found.slice;
  const name = nameOf(catalog, found.slice);
  const what = count > 1 ? `${format.count(count)} events, the longest ${name}` : name;
  return [
    what,
    (busy > 0 || state === 0) && format.time(busy),
    state > 0 && `${count > 1 ? "some " : ""}${STATES[state]}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
