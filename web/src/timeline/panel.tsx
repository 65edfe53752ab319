// Beneath the tracks: the selected range's summary, or how to get about.

import { useContext } from "preact/hooks";
import { link } from "../address";
import { Shown, useAnswer } from "../data/backend";
import type { Catalog, EnqueuedRow, Label, RangeRow } from "../data/generated";
import { isSameKernel, readable } from "../data/kernels";
import type { Question } from "../data/questions";
import * as format from "../format";
import { Await, Meter, Missing, Swatch } from "../parts/blocks";
import { number, Table, text } from "../parts/table";
import { length, type Times } from "./times";

interface Props {
  catalog: Catalog;
  range: Times;
  /** The track of a marked range or an iteration that is selected; and the range's label, or the iteration's number. */
  track: number | null;
  label: number | null;
}

function Enqueued(question: Question<"enqueued">) {
  const total = ({ total_ns, untimed, count }: EnqueuedRow) =>
    untimed === 0
      ? format.time(total_ns)
      : untimed === count
        ? "not timed"
        : `${format.time(total_ns)}, and ${untimed} not timed`;
  return (
    <Await asked={useAnswer("enqueued", question)}>
      {(rows) => (
        <Table<EnqueuedRow>
          rows={rows}
          columns={[
            text("Enqueued in it", (row) => readable(row.name)),
            number("Count", (row) => row.count, format.count),
            { title: "Time on the device", isNumber: true, key: (row) => row.total_ns, show: total },
          ]}
        />
      )}
    </Await>
  );
}

export function RangeSummary({ catalog, range, track: index, label }: Props) {
  const [track, times] = [catalog.tracks[index ?? -1], { from_ns: range.from, to_ns: range.to }];
  const marker = track?.kind === "ranges" ? { process: track.process, thread: track.thread } : undefined;
  const ofAll = useAnswer("range", marker ? null : times);
  const ofOne = useAnswer("process_range", marker ? { ...times, process: marker.process } : null);
  const asked = marker ? ofOne : ofAll;
  const kernels = useContext(Shown)?.report.kernels ?? [];
  const nameOf = (label: Label) =>
    label.kind === "wait" && label.name.startsWith("clEnqueue")
      ? `${label.name}, blocking`
      : (kernels.find((kernel) => isSameKernel(kernel, label))?.display_name ?? readable(label.name));
  const name = marker
    ? `${catalog.labels[label ?? -1]?.name ?? "A range"}, on thread ${marker.thread}: `
    : track?.kind === "iterations" && `Iteration ${label}${track.stride > 1 ? " and its neighbours" : ""}: `;
  return (
    <section aria-label="Range">
      <h3>
        {name}
        {format.time(length(range))} from {format.moment(range.from)}{" "}
        <a class="item" href={link("calls", { ...range })}>
          Its calls
        </a>
        <a class="item" href={link("memory", { at: range.from, until: range.to })}>
          Its change in memory
        </a>
      </h3>
      <Await asked={asked}>
        {(found) => {
          const rows = found.flatMap((row) =>
            catalog.labels.slice(row.label, row.label + 1).map((label) => ({ ...row, ...label })),
          );
          const table = (title: string, isOnDevice: boolean) => (
            <Table<RangeRow & Label>
              rows={rows.filter(({ device, kind }) => kind !== "range" && (device !== null) === isOnDevice)}
              columns={[
                text(title, nameOf),
                number("Count", (row) => row.count, format.count),
                number("Time in range", (row) => row.total_ns, format.time),
                {
                  title: "Of the range",
                  isNumber: true,
                  // Threads and queues work side by side.
                  show: ({ total_ns, kind }) => {
                    const share = total_ns / length(range);
                    return (
                      <Meter share={share} colour={kind} text={share > 1 ? `${share.toFixed(1)} at once` : undefined} />
                    );
                  },
                },
              ]}
            />
          );
          return rows.length === 0 ? (
            <Missing>No call or command falls in this range.</Missing>
          ) : (
            <div class="grid">
              {marker ? <Enqueued {...marker} {...times} /> : table("Command", true)}
              {table(marker ? "Its process's calls" : "Call", false)}
            </div>
          );
        }}
      </Await>
    </section>
  );
}

const KINDS = {
  kernel: "kernel",
  transfer: "transfer",
  command: "marker, or latency on the path",
  enqueue: "enqueue",
  wait: "wait, or blocking enqueue",
  build: "build",
  call: "other call",
  range: "range",
};

const KEYS = {
  "W S": "zoom, or the wheel",
  "A D": "pan, or drag",
  F: "fit the selection",
  "0": "show it all",
  "← →": "step through events",
  R: "summarise the view, or drag with Shift",
  "/ N": "search, next",
};

export function Guide() {
  return (
    <footer class="guide">
      <div class="legend">
        {Object.entries(KINDS).map(([kind, name]) => (
          <span key={kind}>
            <Swatch colour={kind} />
            {name}
          </span>
        ))}
        <span>
          <span class="bad">▼</span> failed or unfinished
        </span>
        <span>▼ not timed</span>
      </div>
      <div class="legend">
        {Object.entries(KEYS).map(([keys, meaning]) => (
          <span key={keys}>
            {keys.split(" ").map((key) => (
              <kbd key={key}>{key}</kbd>
            ))}
            {meaning}
          </span>
        ))}
      </div>
    </footer>
  );
}
