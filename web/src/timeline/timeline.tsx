import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { amend } from "../address";
import type { ViewProps } from "../app";
import { backend, useAnswer } from "../data/backend";
import type { Inspection, Track } from "../data/generated";
import * as format from "../format";
import { Missing } from "../parts/blocks";
import { CallDetails } from "../parts/call";
import { useKeys } from "../parts/hooks";
import { layOut } from "./bands";
import { Minimap } from "./minimap";
import { Guide, RangeSummary } from "./panel";
import { parseSearch, type Search, TROUBLE } from "./search";
import { Stage } from "./stage";
import { length, ordered, panned, type Times, zoomed } from "./times";
import { timesIn, useView } from "./view";

const NO_RANGE = { start: null, end: null, track: null, label: null };

const extent = ({ record, command }: Inspection) =>
  ordered(record.start_ns, Math.max(record.end_ns ?? record.start_ns, command?.end_ns ?? 0));

export function Timeline({ summary: { catalog }, address }: ViewProps) {
  const [view, show] = useView(address, catalog.end_ns);
  const [call, range, pathFrom] = [address.number("call"), timesIn(address, "start", "end"), address.number("path")];
  const searchText = address.text("search") ?? "";
  const search = useMemo(() => parseSearch(searchText, catalog.labels), [searchText, catalog]);
  const bands = useMemo(() => layOut(catalog, pathFrom !== null), [pathFrom, catalog]);
  const inspection = useAnswer("call", call === null ? null : { call });
  const criticalPath = useAnswer("route", pathFrom === null ? null : { from_ns: pathFrom });
  const [sought, seek] = useState<{ track: number }>();
  const [notice, setNotice] = useState("");
  /** What the timeline knows of the selection before its details arrive. */
  const [brief, setBrief] = useState("");
  const searchBox = useRef<HTMLInputElement>(null);
  /** The start and the call of what is selected, from which a search goes on. */
  const cursor = useRef<[number, number] | null>(null);
  /** The range that was last selected here, and not by a link. */
  const chosen = useRef<Times>(undefined);

  const selectCall = (call: number | null, start?: number, brief = "", track?: number) => {
    setBrief(brief);
    if (track !== undefined || call === null) seek(track === undefined ? undefined : { track });
    cursor.current = call === null || start === undefined ? null : [start, call];
    amend({ call, at: null, ...NO_RANGE });
  };
  const selectRange = ({ from, to }: Times, track?: number, label?: number) => {
    chosen.current = { from, to };
    amend({ call: null, at: null, start: from, end: to, track, label });
  };
  const showAll = () => show({ from: 0, to: catalog.end_ns });
  const fit = () => {
    const selected = range ?? (inspection.value && extent(inspection.value));
    return selected ? show(zoomed(selected, 1.5)) : showAll();
  };

  /** For a selection that came from a link. A zoom that the address has is kept. */
  const bringIntoView = (times: Times) => {
    if (address.number("to") === null) fit();
    else if (times.to < view.from || times.from > view.to)
      show({ from: times.from - length(view) / 2, to: times.from + length(view) / 2 });
  };

  /** Finds the next match, wrapping at the end. The view moves only if the match is off screen or too small to see. */
  const step = async ({ labels, troubled }: Search, backwards: boolean, past = cursor.current) => {
    if (!past && view.from > 0) past = [Math.round(backwards ? view.to : view.from), 0];
    const find = (past: [number, number] | null) => backend.ask("find", { labels, troubled, past, backwards });
    try {
      const next = (await find(past)) ?? (past && (await find(null)));
      setNotice(next ? "" : "Nothing matches.");
      if (!next) return;
      const times = { from: next.start_ns, to: Math.max(next.end_ns, next.start_ns + 1000) };
      if (length(times) < length(view) / 200 || length(times) > length(view)) show(zoomed(times, 8));
      else if (times.from < view.from || times.to > view.to) show(zoomed(times, length(view) / length(times)));
      seek(next);
      if (catalog.tracks[next.track]?.kind !== "ranges") return selectCall(next.call, next.start_ns);
      cursor.current = [next.start_ns, next.call];
      const ranges = labels.filter((label) => catalog.labels[label]?.kind === "range");
      const names = new Set(ranges.map((label) => catalog.labels[label]?.name));
      selectRange({ from: next.start_ns, to: next.end_ns }, next.track, names.size === 1 ? ranges[0] : undefined);
    } catch (error) {
      setNotice((error as Error).message);
    }
  };

  // A link names a moment to search from, or a call with no view around it.
  const at = address.number("at");
  useEffect(() => {
    if (at !== null) step(search, false, at > 0 ? [at - 1, Number.MAX_SAFE_INTEGER] : null);
  }, [at]);
  useEffect(() => {
    if (!inspection.value || cursor.current?.[1] === call) return;
    cursor.current = [inspection.value.record.start_ns, inspection.value.call];
    const { process, record, command } = inspection.value;
    const isOwn = (track: Track) =>
      command
        ? track.kind === "queue" && track.queue === command.queue
        : track.kind === "thread" && track.process === process && track.thread === record.thread;
    seek({ track: catalog.tracks.findIndex(isOwn) });
    bringIntoView(command ? ordered(command.start_ns, command.end_ns) : extent(inspection.value));
  }, [inspection.value]);
  const track = address.number("track");
  useEffect(() => {
    if (!range) return;
    if (track !== null) seek({ track });
    if (range.from !== chosen.current?.from || range.to !== chosen.current.to) bringIntoView(range);
  }, [range?.from, range?.to, track]);

  const togglePath = () => amend({ path: pathFrom === null ? 0 : null });
  useKeys({
    w: () => show(zoomed(view, 1 / 1.4)),
    s: () => show(zoomed(view, 1.4)),
    a: () => show(panned(view, -0.15)),
    d: () => show(panned(view, 0.15)),
    f: fit,
    0: showAll,
    r: () => selectRange(ordered(view.from, view.to)),
    c: togglePath,
    n: () => step(search, false),
    N: () => step(search, true),
    ArrowRight: () => step(parseSearch("", catalog.labels), false, cursor.current ?? [Math.floor(view.from), 0]),
    ArrowLeft: () => step(parseSearch("", catalog.labels), true, cursor.current ?? [Math.ceil(view.to), 0]),
    "/": () => searchBox.current?.select(),
    Escape: () => selectCall(null),
  });
  const typed = (event: KeyboardEvent) => {
    if (event.key === "Enter") step(search, event.shiftKey);
    if (event.key === "Escape") {
      event.preventDefault();
      searchBox.current?.blur();
    }
  };

  if (catalog.tracks.length === 0)
    return <Missing command="clscope doctor -- PROGRAM">No OpenCL call was recorded.</Missing>;
  const pathEnd = criticalPath.value?.complete === false ? criticalPath.value.legs.at(-1)?.end_ns : undefined;
  return (
    <div class="workbench">
      <div class="toolbar">
        <input
          ref={searchBox}
          type="search"
          aria-label="Search"
          placeholder={`Search by name, is:kernel or ${TROUBLE}`}
          value={searchText}
          onInput={(event) => {
            setNotice("");
            amend({ search: event.currentTarget.value });
          }}
          onKeyDown={typed}
        />
        <button type="button" title="Shift+N" onClick={() => step(search, true)}>
          Previous
        </button>
        <button type="button" title="N" onClick={() => step(search, false)}>
          Next
        </button>
        <span class="soft grow" role="status">
          {notice || criticalPath.error || (pathFrom !== null && !criticalPath.value && "Following the critical path…")}
          {pathEnd && (
            <>
              The path is long, and is shown from {format.time(pathFrom)} to {format.time(pathEnd)}.{" "}
              <a class="item" href={address.with({ path: Math.floor(view.from) })}>
                Show it from here
              </a>
              <a href={address.with({ path: pathEnd, from: null, to: null })}>The next stretch</a>
            </>
          )}
        </span>
        <output class="soft" aria-label="In view">
          {format.time(Math.round(length(view)))}
        </output>
        <button type="button" title="C" aria-pressed={pathFrom !== null} onClick={togglePath}>
          Critical path
        </button>
        <button type="button" title="0" onClick={showAll}>
          Whole run
        </button>
      </div>
      <Minimap catalog={catalog} view={view} show={show} />
      <Stage
        {...{ catalog, bands, view, call, range, show }}
        inspection={inspection.value}
        matches={search.matches}
        criticalPath={criticalPath.value}
        sought={sought}
        onCall={selectCall}
        onRange={selectRange}
      />
      {(range || call !== null) && (
        <aside class="panel">
          {!range && !inspection.value && <h3>{brief}</h3>}
          {range ? (
            <RangeSummary {...{ catalog, range, track }} label={address.number("label")} />
          ) : (
            <CallDetails asked={inspection} />
          )}
        </aside>
      )}
      <Guide />
    </div>
  );
}
